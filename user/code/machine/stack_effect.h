/* What the instructions that a compiler emits do to the stack: x86-64. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum stack_effect_kind {
    EFFECT_NONE,
    EFFECT_GROW, /* by `amount` bytes, which may be negative */
    EFFECT_PUSH_FP,
    EFFECT_SET_FP,     /* fp = sp */
    EFFECT_RESTORE_SP, /* sp = fp + amount */
    EFFECT_UNKNOWN_SP, /* aligns the stack, or grows it by a variable amount */
    EFFECT_RETURN,
};

struct stack_effect {
    enum stack_effect_kind kind;
    int32_t amount;
};

/* Of the instruction that `code` starts with. */
struct stack_effect stack_effect_of(const uint8_t *code, size_t size);
