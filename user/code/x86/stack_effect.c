#include "code/machine/stack_effect.h"

#include <stdbool.h>
#include <string.h>

#define WORD 8

static int32_t immediate(const uint8_t *bytes, bool is_short)
{
    int32_t value;
    memcpy(&value, bytes, sizeof(value));
    return is_short ? (int8_t)bytes[0] : value;
}

/* An instruction with 64-bit operands, from its opcode on. */
static struct stack_effect wide_effect(uint8_t rex, const uint8_t *code)
{
    uint8_t opcode = code[0], operands = code[1];
    bool target_is_sp = (operands & 0xc7) == 0xc4 && !(rex & 1);
    bool register_is_sp = (operands & 0x38) == 0x20 && !(rex & 4);
    if ((opcode == 0x81 || opcode == 0x83) && target_is_sp) {
        int32_t amount = immediate(code + 2, opcode == 0x83);
        if (operands == 0xec || (operands == 0xc4 && amount != INT32_MIN)) /* sub, add */
            return (struct stack_effect){EFFECT_GROW, operands == 0xec ? amount : -amount};
        return (struct stack_effect){operands == 0xfc ? EFFECT_NONE : EFFECT_UNKNOWN_SP, 0};
    }
    if (rex == 0x48 && opcode == 0x89 && (operands == 0xe5 || operands == 0xec))
        return (struct stack_effect){operands == 0xe5 ? EFFECT_SET_FP : EFFECT_RESTORE_SP, 0};
    if (rex == 0x48 && opcode == 0x8d && (operands == 0x65 || operands == 0xa5))
        return (struct stack_effect){EFFECT_RESTORE_SP, immediate(code + 2, operands == 0x65)};
    bool writes_sp = ((opcode == 0x89 || opcode == 0x29 || opcode == 0x01) && target_is_sp) ||
                     ((opcode == 0x8b || opcode == 0x8d) && register_is_sp);
    return (struct stack_effect){writes_sp ? EFFECT_UNKNOWN_SP : EFFECT_NONE, 0};
}

struct stack_effect stack_effect_of(const uint8_t *code, size_t size)
{
    uint8_t padded[8] = {0};
    memcpy(padded, code, size < sizeof(padded) ? size : sizeof(padded));
    uint8_t rex = (padded[0] & 0xf0) == 0x40 ? padded[0] : 0;
    code = padded + (rex != 0);

    if (code[0] == 0x55 && !(rex & 1))
        return (struct stack_effect){EFFECT_PUSH_FP, WORD};
    if ((code[0] & 0xf8) == 0x50 || code[0] == 0x68 || code[0] == 0x6a ||
        (code[0] == 0xff && (code[1] & 0x38) == 0x30))
        return (struct stack_effect){EFFECT_GROW, WORD};
    if ((code[0] & 0xf8) == 0x58)
        return (struct stack_effect){EFFECT_GROW, -WORD};
    if (code[0] == 0xc9) /* leave */
        return (struct stack_effect){EFFECT_RESTORE_SP, WORD};
    if (code[0] == 0xc3)
        return (struct stack_effect){EFFECT_RETURN, 0};
    return rex & 8 ? wide_effect(rex, code) : (struct stack_effect){EFFECT_NONE, 0};
}
