/* Source files inside zip archives, from which Python imports as from directories. */
#pragma once

#include <stddef.h>

/*
 * The member of the archive at `fd`, which stays open, with a NUL after it, for the caller to free.
 * NULL if there is none, or it is damaged, or has more than `limit` bytes.
 */
char *archive_read(int fd, const char *member, size_t limit, size_t *size);
