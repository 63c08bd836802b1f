/* Reads targets' source text from files and archives, and keeps as much of it as is cheap. */
#pragma once

#include <sys/stat.h>

#include "broker/client.h"
#include "source/lines.h"

#define LARGEST_SOURCE (16 << 20)

struct text_digest {
    uint64_t low, high;
};

struct text {
    struct text_digest digest;
    uint32_t checksum; /* its CRC-32 */
    char *bytes;
    size_t size;
    struct source_lines lines;
    bool was_used;
};

/* What was at a path. */
struct reading {
    struct text *text;  /* NULL if there was nothing, or too much */
    char *file;         /* the path itself, or the archive that it leads into; NULL if neither is */
    struct stat status; /* of that */
};

struct texts;

struct texts *texts_new(struct broker *broker);
void texts_free(struct texts *texts);

/* What these three return is valid until texts_turn(). Until then, a path is read only once. */
struct reading texts_read(struct texts *texts, int vantage, const char *path);
struct text *texts_add(struct texts *texts, const char *bytes, size_t size);
struct text *texts_find(struct texts *texts, struct text_digest digest);

void texts_turn(struct texts *texts);
