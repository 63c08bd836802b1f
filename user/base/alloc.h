/*
 * Allocation that ends the program when memory runs out. A size that comes from a target or a
 * recording must be checked against a limit before it gets here.
 */
#pragma once

#include <stddef.h>

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t limit) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* NULL gives NULL. */
char *xstrdup(const char *text);

/* For a library's allocation that failed. */
void out_of_memory(void) __attribute__((noreturn));
