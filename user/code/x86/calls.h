/* Recognises, from their end, the x86-64 instructions that call a function or take its address. */
#pragma once

#include "code/x86/encoding.h"

#define LONGEST_CALL 7
#define LONGEST_REFERENCE_START 3

/* Whether these bytes can end with a call, so that the address after them is a return address. */
static inline bool code_ends_with_call(const uint8_t code[LONGEST_CALL])
{
    const uint8_t *end = code + LONGEST_CALL;
    if (end[-5] == OPCODE_CALL)
        return true;
    for (int length = 2; length <= LONGEST_CALL; length++) {
        struct modrm modrm = modrm_of(end[1 - length]);
        bool is_far = modrm.mode == MODRM_MEMORY_PLUS_CONSTANT || modrm_is_relative(modrm);
        int displacement = is_far ? 4 : modrm.mode == MODRM_MEMORY_PLUS_BYTE ? 1 : 0;
        int index = modrm.mode != MODRM_REGISTER && modrm.rm == MODRM_INDEXED;
        if (end[-length] == OPCODE_INDIRECT && modrm.reg == INDIRECT_CALL &&
            length == 2 + index + displacement)
            return true;
    }
    return false;
}

/* Whether these bytes end with a `call`, or a `lea` from the instruction pointer, but for its
 * distance. */
static inline bool code_starts_reference(const uint8_t code[LONGEST_REFERENCE_START])
{
    return code[2] == OPCODE_CALL ||
           ((code[0] & ~REX_R) == (REX | REX_W) && code[1] == OPCODE_LEA &&
            modrm_is_relative(modrm_of(code[2])));
}
