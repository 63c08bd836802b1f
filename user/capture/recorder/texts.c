#include "capture/recorder/texts.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "base/crash_guard.h"
#include "base/slurp.h"
#include "source/archive.h"

#define MOST_KEPT_BYTES (2 << 20)
#define DEEPEST_MEMBER 32

struct texts {
    struct broker *broker;
    struct {
        struct text_digest key;
        struct text *value;
    } * by_digest;
    size_t bytes;
    struct {
        char *key; /* a vantage and a path */
        struct reading value;
    } * readings;
};

struct texts *texts_new(struct broker *broker)
{
    struct texts *texts = xcalloc(1, sizeof(*texts));
    texts->broker = broker;
    return texts;
}

static void free_text(struct text *text)
{
    source_lines_clear(&text->lines);
    free(text->bytes);
    free(text);
}

void texts_turn(struct texts *texts)
{
    map_each (reading, texts->readings)
        free(reading->value.file);
    shfree(texts->readings);
    for (ptrdiff_t i = hmlen(texts->by_digest) - 1; i >= 0; i--) {
        struct text *text = texts->by_digest[i].value;
        if (texts->bytes > MOST_KEPT_BYTES && !text->was_used) {
            texts->bytes -= text->size;
            (void)hmdel(texts->by_digest, text->digest);
            free_text(text);
        } else {
            text->was_used = false;
        }
    }
}

void texts_free(struct texts *texts)
{
    texts_turn(texts);
    map_each (entry, texts->by_digest)
        free_text(entry->value);
    hmfree(texts->by_digest);
    free(texts);
}

struct text *texts_find(struct texts *texts, struct text_digest digest)
{
    struct text *text = hmget(texts->by_digest, digest);
    if (text)
        text->was_used = true;
    return text;
}

struct text *texts_add(struct texts *texts, const char *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    struct text_digest digest = {hash.low64, hash.high64};
    struct text *text = texts_find(texts, digest);
    if (text)
        return text;
    text = xcalloc(1, sizeof(*text));
    *text = (struct text){digest, (uint32_t)crc32_z(0, (const Bytef *)bytes, size),
                          xmemdup(bytes, size), size, .was_used = true};
    text->lines = source_lines_of(text->bytes, size);
    texts->bytes += size;
    hmput(texts->by_digest, digest, text);
    return text;
}

static char *read_member(int fd, const char *member, size_t *size)
{
    struct crash crash = {0};
    CRASH_GUARD(&crash, NULL);
    return archive_read(fd, member, LARGEST_SOURCE, size);
}

/* Where a path goes on below a file, that file is an archive. `*file` is cut to its name. */
static int open_file(struct texts *texts, int vantage, char *file)
{
    int fd = broker_open_from_vantage(texts->broker, vantage, file);
    for (int depth = 0; fd < 0 && errno == ENOTDIR && depth < DEEPEST_MEMBER; depth++) {
        char *slash = strrchr(file, '/');
        if (!slash || slash == file)
            break;
        *slash = '\0';
        fd = broker_open_from_vantage(texts->broker, vantage, file);
    }
    return fd;
}

static struct reading read_path(struct texts *texts, int vantage, const char *path)
{
    struct reading reading = {.file = xstrdup(path)};
    int fd = path[0] == '/' ? open_file(texts, vantage, reading.file) : -1;
    bool is_open = fd >= 0 && fstat(fd, &reading.status) == 0;
    const char *member = path + strlen(reading.file);
    size_t size = 0;
    char *bytes = NULL;
    if (is_open && *member)
        bytes = read_member(fd, member + 1, &size);
    else if (is_open && reading.status.st_size <= LARGEST_SOURCE)
        bytes = slurp_borrowed(fd, LARGEST_SOURCE, &size);
    reading.text = bytes ? texts_add(texts, bytes, size) : NULL;
    if (!is_open) {
        free(reading.file);
        reading.file = NULL;
    }
    if (fd >= 0)
        close(fd);
    free(bytes);
    return reading;
}

struct reading texts_read(struct texts *texts, int vantage, const char *path)
{
    if (!texts->readings)
        sh_new_arena(texts->readings);
    char *key = xasprintf("%d %s", vantage, path);
    if (shgeti(texts->readings, key) < 0) {
        struct reading reading = read_path(texts, vantage, path);
        shput(texts->readings, key, reading);
    }
    struct reading reading = shget(texts->readings, key);
    free(key);
    return reading;
}
