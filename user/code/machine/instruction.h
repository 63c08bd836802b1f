/* All that this directory needs to know of a processor's instructions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The one that this build runs on and decodes, as `uname -m` spells it. */
extern const char instruction_architecture[];

enum instruction_kind {
    INSTRUCTION_PLAIN,      /* goes on to the next; so does a call */
    INSTRUCTION_PADDING,    /* does nothing */
    INSTRUCTION_REPEATED,   /* is interrupted in place */
    INSTRUCTION_FUSED_LOAD, /* reads memory, and retires as one with a branch that follows it */
    INSTRUCTION_BRANCH,     /* goes to its target or to the next */
    INSTRUCTION_JUMP,       /* goes to its target */
    INSTRUCTION_EXIT,       /* returns, traps, or jumps we know not where */
};

struct instruction {
    enum instruction_kind kind;
    uint32_t size;
    uint64_t target;
};

struct instruction_decoder;

struct instruction_decoder *instruction_decoder_new(struct error *err);
void instruction_decoder_free(struct instruction_decoder *decoder);

/* Decodes the first instruction in `code`, which is at `address`. */
bool instruction_decode(struct instruction_decoder *decoder, const uint8_t *code, size_t size,
                        uint64_t address, struct instruction *instruction);

/*
 * Gives one value to each field of a function's code that cannot affect a scalar result: the
 * register from which a conversion of an integer takes the rest of its vector.
 */
void instruction_blank_idle_fields(struct instruction_decoder *decoder, uint8_t *code, size_t size);

/* If `code` is a PLT stub, gives the address of the pointer that it jumps through. */
bool instruction_stub_slot(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot);

/* Whether `code`, which is at `address` and of that size, is a direct call of `target`. */
extern const size_t instruction_direct_call_size;
bool instruction_calls(const uint8_t *code, uint64_t address, uint64_t target);
