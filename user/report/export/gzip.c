#include "report/export/gzip.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"

enum {
    CHUNK = 64 * 1024,
    GZIP_WINDOW = MAX_WBITS + 16, /* zlib's way to ask for a gzip header */
};

struct gzip {
    z_stream stream;
    uint8_t pending[CHUNK]; /* deflate() is slow on a few bytes at a time */
    size_t pending_size;
    uint8_t *file;
    size_t capacity;
};

static void *allocate(void *context, unsigned count, unsigned size)
{
    (void)context;
    return xcalloc(count, size);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

struct gzip *gzip_new(void)
{
    struct gzip *gzip = xcalloc(1, sizeof(*gzip));
    gzip->stream = (z_stream){.zalloc = allocate, .zfree = release};
    if (deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    return gzip;
}

static void compress_pending(struct gzip *gzip, int flush)
{
    z_stream *stream = &gzip->stream;
    stream->next_in = gzip->pending;
    stream->avail_in = (unsigned)gzip->pending_size;
    do {
        if (gzip->capacity - stream->total_out < CHUNK) {
            gzip->capacity = 2 * gzip->capacity + CHUNK;
            gzip->file = xrealloc(gzip->file, gzip->capacity);
        }
        stream->next_out = gzip->file + stream->total_out;
        stream->avail_out = CHUNK;
        deflate(stream, flush);
    } while (stream->avail_out == 0);
    gzip->pending_size = 0;
}

void gzip_add(struct gzip *gzip, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t room = CHUNK - gzip->pending_size;
        size_t part = size - at < room ? size - at : room;
        memcpy(gzip->pending + gzip->pending_size, (const uint8_t *)bytes + at, part);
        gzip->pending_size += part;
        at += part;
        if (gzip->pending_size == CHUNK)
            compress_pending(gzip, Z_NO_FLUSH);
    }
}

uint8_t *gzip_finish(struct gzip *gzip, size_t *size)
{
    compress_pending(gzip, Z_FINISH);
    uint8_t *file = gzip->file;
    *size = gzip->stream.total_out;
    deflateEnd(&gzip->stream);
    free(gzip);
    return file;
}
