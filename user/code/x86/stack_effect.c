#include "code/machine/stack_effect.h"

#include <stdbool.h>
#include <string.h>

#include "code/x86/encoding.h"

#define WORD 8

static int32_t immediate(const uint8_t *bytes, bool is_short)
{
    int32_t value;
    memcpy(&value, bytes, sizeof(value));
    return is_short ? (int8_t)bytes[0] : value;
}

/* Arithmetic on the stack pointer. */
static struct stack_effect constant_effect(int arithmetic, int32_t amount)
{
    if (arithmetic == ARITHMETIC_SUB)
        return (struct stack_effect){EFFECT_GROW, amount};
    if (arithmetic == ARITHMETIC_ADD && amount != INT32_MIN)
        return (struct stack_effect){EFFECT_GROW, -amount};
    return (struct stack_effect){arithmetic == ARITHMETIC_CMP ? EFFECT_NONE : EFFECT_UNKNOWN_SP, 0};
}

/* An instruction with 64-bit operands, from its opcode on. */
static struct stack_effect wide_effect(uint8_t rex, const uint8_t *code)
{
    uint8_t opcode = code[0];
    struct modrm modrm = modrm_of(code[1]);
    bool rm_is_sp = modrm.mode == MODRM_REGISTER && modrm.rm == MODRM_SP && !(rex & REX_B);
    bool reg_is_sp = modrm.reg == MODRM_SP && !(rex & REX_R);
    if ((opcode == OPCODE_WITH_CONSTANT || opcode == OPCODE_WITH_BYTE) && rm_is_sp)
        return constant_effect(modrm.reg, immediate(code + 2, opcode == OPCODE_WITH_BYTE));
    if (rex == (REX | REX_W) && opcode == OPCODE_MOV_TO_RM && modrm.mode == MODRM_REGISTER) {
        if (reg_is_sp && modrm.rm == MODRM_FP)
            return (struct stack_effect){EFFECT_SET_FP, 0};
        if (rm_is_sp && modrm.reg == MODRM_FP)
            return (struct stack_effect){EFFECT_RESTORE_SP, 0};
    }
    bool plus_byte = modrm.mode == MODRM_MEMORY_PLUS_BYTE;
    if (rex == (REX | REX_W) && opcode == OPCODE_LEA && reg_is_sp && modrm.rm == MODRM_FP &&
        (plus_byte || modrm.mode == MODRM_MEMORY_PLUS_CONSTANT))
        return (struct stack_effect){EFFECT_RESTORE_SP, immediate(code + 2, plus_byte)};
    bool writes_rm =
        opcode == OPCODE_MOV_TO_RM || opcode == OPCODE_SUB_FROM_RM || opcode == OPCODE_ADD_TO_RM;
    bool writes_reg = opcode == OPCODE_MOV_FROM_RM || opcode == OPCODE_LEA;
    bool writes_sp = (writes_rm && rm_is_sp) || (writes_reg && reg_is_sp);
    return (struct stack_effect){writes_sp ? EFFECT_UNKNOWN_SP : EFFECT_NONE, 0};
}

struct stack_effect stack_effect_of(const uint8_t *code, size_t size)
{
    uint8_t padded[8] = {0};
    memcpy(padded, code, size < sizeof(padded) ? size : sizeof(padded));
    uint8_t rex = is_rex(padded[0]) ? padded[0] : 0;
    code = padded + (rex != 0);
    uint8_t opcode = code[0], without_register = opcode & ~7;

    if (opcode == OPCODE_PUSH + MODRM_FP && !(rex & REX_B))
        return (struct stack_effect){EFFECT_PUSH_FP, WORD};
    if (without_register == OPCODE_PUSH || opcode == OPCODE_PUSH_CONSTANT ||
        opcode == OPCODE_PUSH_BYTE ||
        (opcode == OPCODE_INDIRECT && modrm_of(code[1]).reg == INDIRECT_PUSH))
        return (struct stack_effect){EFFECT_GROW, WORD};
    if (without_register == OPCODE_POP)
        return (struct stack_effect){EFFECT_GROW, -WORD};
    if (opcode == OPCODE_LEAVE)
        return (struct stack_effect){EFFECT_RESTORE_SP, WORD};
    if (opcode == OPCODE_RETURN)
        return (struct stack_effect){EFFECT_RETURN, 0};
    return rex & REX_W ? wide_effect(rex, code) : (struct stack_effect){EFFECT_NONE, 0};
}
