/*
 * A directory of recordings, read as one. The agent names each for the time at which it starts, so
 * a range of time is read without looking into the others. A single file is a series of one.
 */
#pragma once

#include "profile/load.h"

struct series;

/* In nanoseconds since the Unix epoch. */
struct span {
    int64_t start_ns, end_ns;
};

#define ALL_TIME ((struct span){0, INT64_MAX})

/* Opens a recording or a directory of them, and parses nothing. Returns a descriptor or -1. */
int profile_open(const char *path, struct error *err);

/* All that is in the file or directory at `fd`. See profile_load_file() for `path`. */
struct profile *profile_load(int fd, const char *path, struct error *err);

/*
 * Opens what is in the directory at `fd` and parses none of it, so the caller may drop its rights
 * afterwards. `fd` and `path`, which may be NULL, stay the caller's and must outlive the series.
 */
struct series *series_open(int fd, const char *path, struct error *err);

/* From the start of the first recording to the last commit of the last. */
int series_span(struct series *series, struct span *span, struct error *err);

/*
 * The recordings that touch `range`, whole. A damaged one among others is left out, with a note.
 */
struct profile *series_load(struct series *series, struct span range, struct error *err);

typedef void series_visitor(const struct profile *part, void *context);

/*
 * Shows each of those recordings of a directory to `visit`, and keeps none. The result has no rows,
 * but says what was recorded, and has the notes that are about all of it.
 */
struct profile *series_visit(struct series *series, struct span range, enum load_extent extent,
                             series_visitor *visit, void *context, struct error *err);

bool series_is_directory(const struct series *series);

/* Whether `path` leads to a file that the series is read from. */
bool series_reads(const struct series *series, const char *path);

/* Accepts NULL. */
void series_close(struct series *series);

/* The name of a recording that starts at this time, such as 20250131T030000.000Z.jitline. */
char *series_file_name(uint64_t start_ns);

/* If `name` starts with such a name, gives its time and returns what follows. Otherwise NULL. */
const char *series_parse_name(const char *name, int64_t *start_ns);
