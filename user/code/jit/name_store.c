#include "code/jit/name_store.h"

#include <string.h>
#include <zlib.h>

#include "base/containers.h"

#define BLOCK_BYTES 16384 /* reading a name inflates this much */

void name_store_clear(struct name_store *store)
{
    array_each (block, store->blocks)
        arrfree(*block);
    arrfree(store->blocks);
    arrfree(store->open);
}

static void close_block(struct name_store *store)
{
    uint8_t deflated[2 * BLOCK_BYTES], *block = NULL;
    uLongf size = sizeof(deflated);
    if (compress2(deflated, &size, (const Bytef *)store->open, arrlenu(store->open), Z_BEST_SPEED))
        abort(); /* out of memory */
    memcpy(arraddnptr(block, size), deflated, size);
    arrput(store->blocks, block);
    arrfree(store->open);
}

size_t name_store_size(const struct name_store *store)
{
    return arrlenu(store->blocks) * BLOCK_BYTES + arrlenu(store->open);
}

size_t name_store_add(struct name_store *store, const char *name, size_t length)
{
    if (arrlenu(store->open) + length >= BLOCK_BYTES)
        close_block(store);
    size_t place = name_store_size(store);
    memcpy(arraddnptr(store->open, length + 1), name, length);
    arrlast(store->open) = '\0';
    return place;
}

char *name_store_get(const struct name_store *store, size_t place)
{
    size_t block = place / BLOCK_BYTES;
    if (block == arrlenu(store->blocks))
        return xstrdup(store->open + place % BLOCK_BYTES);
    char names[BLOCK_BYTES];
    uLongf size = sizeof(names);
    if (uncompress((Bytef *)names, &size, store->blocks[block], arrlenu(store->blocks[block])))
        abort();
    return xstrdup(names + place % BLOCK_BYTES);
}
