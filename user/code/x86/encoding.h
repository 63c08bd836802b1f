/*
 * The parts of x86-64's encoding that are read without a decoder. An instruction may have a REX
 * prefix before its opcode, and a ModRM byte after it:
 *
 *     REX     0100 W R X B      W: 64-bit operands; R and B: the fourth bits of `reg` and `rm`
 *     ModRM   mode:2 reg:3 rm:3
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    REX = 0x40,
    REX_W = 8,
    REX_R = 4,
    REX_B = 1,
};

#define LONGEST_INSTRUCTION 15

/* The bytes that lead to a further map of opcodes. */
enum {
    ESCAPE = 0x0f,
    VEX2 = 0xc5,
    VEX3 = 0xc4,
    EVEX = 0x62,
};

enum opcode_map {
    MAP_0F = 1,
    MAP_0F38,
    MAP_0F3A,
    MAP_HALF_FLOAT = 5,
    MAP_HALF_FLOAT_38,
};

enum opcode {
    OPCODE_ADD_TO_RM = 0x01,
    OPCODE_SUB_FROM_RM = 0x29,
    OPCODE_PUSH = 0x50, /* plus a register */
    OPCODE_POP = 0x58,  /* likewise */
    OPCODE_PUSH_CONSTANT = 0x68,
    OPCODE_PUSH_BYTE = 0x6a,
    OPCODE_WITH_CONSTANT = 0x81, /* `reg` is an enum arithmetic */
    OPCODE_WITH_BYTE = 0x83,     /* likewise */
    OPCODE_MOV_TO_RM = 0x89,
    OPCODE_MOV_FROM_RM = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_RETURN = 0xc3,
    OPCODE_LEAVE = 0xc9,
    OPCODE_CALL = 0xe8,
    OPCODE_INDIRECT = 0xff, /* `reg` is an enum indirect */
};

enum arithmetic {
    ARITHMETIC_ADD = 0,
    ARITHMETIC_SUB = 5,
    ARITHMETIC_CMP = 7,
};

enum indirect {
    INDIRECT_CALL = 2,
    INDIRECT_PUSH = 6,
};

enum modrm_mode {
    MODRM_MEMORY,
    MODRM_MEMORY_PLUS_BYTE,
    MODRM_MEMORY_PLUS_CONSTANT,
    MODRM_REGISTER,
};

/* The values of `reg` and `rm`. */
enum {
    MODRM_SP = 4,
    MODRM_FP = 5,
    MODRM_INDEXED = 4, /* as `rm` in memory: a SIB byte follows */
    MODRM_IP = 5,      /* as `rm` with MODRM_MEMORY: a distance from the next instruction follows */
};

struct modrm {
    enum modrm_mode mode;
    int reg, rm;
};

static inline struct modrm modrm_of(uint8_t byte)
{
    return (struct modrm){byte >> 6, byte >> 3 & 7, byte & 7};
}

static inline bool modrm_is_relative(struct modrm modrm)
{
    return modrm.mode == MODRM_MEMORY && modrm.rm == MODRM_IP;
}

static inline bool is_rex(uint8_t byte)
{
    return (byte & 0xf0) == REX;
}
