/* How much of a terminal's line some plain text takes. */
#pragma once

#include <stddef.h>

size_t columns_of(const char *text);

/* The bytes at the start of `text` that fit in `limit` columns. */
size_t columns_prefix(const char *text, size_t limit);
