/* What failed, why, and what to do about it. Modules fill one in; only cli/ prints it. */
#pragma once

struct error {
    char message[1024];
    char remedy[512]; /* empty when there is none to give */
};

/* Sets the message, clears the remedy, and returns -1. `err` may be NULL. */
int error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* As error_set(), with ": " and the text of errno appended. Leaves errno alone. */
int error_set_errno(struct error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds the remedy to an error that is already set, and returns -1. */
int error_remedy(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
