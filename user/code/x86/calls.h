/* Recognises x86-64 call instructions from their end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LONGEST_CALL 7

/* Whether these bytes can end with a call, so that the address after them is a return address. */
static inline bool code_ends_with_call(const uint8_t code[LONGEST_CALL])
{
    const uint8_t *end = code + LONGEST_CALL;
    if (end[-5] == 0xe8)
        return true;
    for (int length = 2; length <= LONGEST_CALL; length++) {
        int mode = end[1 - length] >> 6, operand = end[1 - length] & 7;
        int displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && operand == 5) ? 4 : 0;
        int index = mode != 3 && operand == 4;
        if (end[-length] == 0xff && (end[1 - length] >> 3 & 7) == 2 &&
            length == 2 + index + displacement)
            return true;
    }
    return false;
}
