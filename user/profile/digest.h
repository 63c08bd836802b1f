/* Rows are remembered by a digest, so that their text need not stay in memory. */
#pragma once

#include <stdint.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

struct digest {
    uint64_t low, high;
};

/* An entry of an stb_ds map, whose value is the row's id. */
struct known_row {
    struct digest key;
    uint32_t value;
};

/* Adds `size` bytes to a digest. */
static inline struct digest digest_add(struct digest before, const void *bytes, size_t size)
{
    XXH128_hash_t link[] = {{before.low, before.high}, XXH3_128bits(size ? bytes : "", size)};
    XXH128_hash_t hash = XXH3_128bits(link, sizeof(link));
    return (struct digest){hash.low64, hash.high64};
}

/* Of some numbers. */
#define DIGEST(...)                                                                                \
    digest_add((struct digest){0}, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
