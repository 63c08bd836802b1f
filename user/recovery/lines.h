/* What recovery found for one JIT object: recompiled objects that hold its functions, with lines.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct recovered_image {
    uint8_t *bytes; /* ready for object_from_image() */
    size_t size;
};

/* A live function, and the proven equal of it in one of the images. */
struct recovered_function {
    uint64_t start, size;
    size_t image;
    uint64_t start_in_image;
};

/* Both are CRC-32s. */
struct source_checksum {
    uint32_t path;
    int64_t text; /* of the text that compiles to the live code; -1 if the file's does not */
};

/* Each member is a growing array. */
struct recovered_lines {
    struct recovered_image *images;
    struct recovered_function *functions;
    struct source_checksum *sources;
};
