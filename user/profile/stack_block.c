#include "profile/stack_block.h"

#include <zlib.h>

#include "base/containers.h"
#include "profile/schema.h"

static void add_number(uint8_t **block, uint32_t number)
{
    for (; number >= 0x80; number >>= 7)
        arrput(*block, (uint8_t)(number | 0x80));
    arrput(*block, (uint8_t)number);
}

void stack_block_add(uint8_t **block, const uint32_t *locations, size_t count)
{
    add_number(block, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        add_number(block, locations[i]);
}

bool stack_block_unpack(const uint8_t *data, size_t size, uint32_t **numbers)
{
    uLongf block_size = SCHEMA_STACK_BLOCK_LIMIT;
    uint8_t *block = xrealloc(NULL, block_size);
    bool sound = uncompress(block, &block_size, data, size) == Z_OK;
    uint32_t number = 0, shift = 0;
    for (size_t i = 0; sound && i < block_size; i++) {
        number |= (uint32_t)(block[i] & 0x7f) << shift;
        if (block[i] & 0x80) {
            shift += 7;
            sound = shift < 32;
        } else {
            arrput(*numbers, number);
            number = shift = 0;
        }
    }
    free(block);
    return sound && shift == 0;
}
