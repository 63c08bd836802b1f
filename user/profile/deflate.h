/* The zlib streams in a recording. Each result is for the caller to free. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint8_t *deflate_stream(const void *bytes, size_t size, size_t *stored_size);

/*
 * A value for a column whose name ends in _zlib. A small file must not stand for a huge one, so a
 * stream that holds more than SCHEMA_INFLATION_LIMIT times its size is padded with zeros.
 */
uint8_t *deflate_value(const void *bytes, size_t size, size_t *stored_size);

/* NULL if it is damaged, or holds more than its size allows. */
uint8_t *inflate_value(const void *stored, size_t stored_size, size_t *size);
