#include "profile/deflate.h"

#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/alloc.h"
#include "profile/schema.h"

/* This runs beside the target. Higher levels take twice as long to save a few percent. */
enum {
    DEFLATE_LEVEL = 5
};

uint8_t *deflate_stream(const void *bytes, size_t size, size_t *stored_size)
{
    uLongf length = compressBound(size);
    uint8_t *stored = xcalloc(length, 1);
    if (compress2(stored, &length, bytes, size, DEFLATE_LEVEL) != Z_OK)
        out_of_memory();
    *stored_size = length;
    return stored;
}

uint8_t *deflate_value(const void *bytes, size_t size, size_t *stored_size)
{
    uint8_t *stored = deflate_stream(bytes, size, stored_size);
    *stored_size = MAX(*stored_size, howmany(size, SCHEMA_INFLATION_LIMIT));
    return stored;
}

uint8_t *inflate_value(const void *stored, size_t stored_size, size_t *size)
{
    uLongf length = MIN(stored_size * SCHEMA_INFLATION_LIMIT, SCHEMA_VALUE_LIMIT);
    uint8_t *bytes = xrealloc(NULL, length);
    if (uncompress(bytes, &length, stored, stored_size) != Z_OK) {
        free(bytes);
        return NULL;
    }
    *size = length;
    return bytes;
}
