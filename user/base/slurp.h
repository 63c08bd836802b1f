/*
 * Reads a whole file, even one that gives no size, as in /proc. The bytes are for the caller to
 * free. They are cut at `limit`, and followed by a NUL that `*size` does not count; `size` may be
 * NULL. Failure gives NULL and sets errno, which a descriptor of -1 leaves as it was.
 */
#pragma once

#include <stddef.h>

/* Reads from where `fd` stands, and closes it. */
char *slurp(int fd, size_t limit, size_t *size);

/* `path` is as for openat(). */
char *slurp_at(int directory, const char *path, size_t limit, size_t *size);

/* Reads from the start, and leaves `fd` open and where it stood. Fails for a pipe. */
char *slurp_borrowed(int fd, size_t limit, size_t *size);
