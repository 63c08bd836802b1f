/*
 * The machine code that a recording holds, with the samples on each instruction and its loops.
 *
 *     struct assembly *assembly = assembly_build(profile, query);
 *     array_each (routine, assembly->routines)
 *         if (assembly_decode(assembly, routine, &err) == 0)
 *             array_each (instruction, routine->instructions) ...
 *     assembly_free(assembly);
 *
 * Lists are stb_ds arrays. Plain numbers count CPU samples: see tally_percent() for shares.
 */
#pragma once

#include "code/machine/operation.h"
#include "report/analysis/cost.h"
#include "report/analysis/query.h"

enum {
    NO_LOOP = -1
};

struct asm_instruction {
    uint32_t offset;            /* from the routine's start; so are the text's jumps within it */
    struct operation operation; /* its text, and whether it loads, divides, calls... */
    uint32_t function;          /* merged: the innermost of the user's, as the tally charges */
    uint32_t source, line;      /* in that function; 0 if unknown */
    uint32_t inlined;           /* the library function inlined there that it is part of, or 0 */
    struct cost cost;           /* its own, with the page faults and system calls that it caused */
    uint64_t in_callees;        /* of a call, counting recursion once */
    uint32_t callee;            /* a function that samples saw it call, or 0 */
    int32_t loop;               /* the innermost, in the routine's loops; or NO_LOOP */
    bool is_target;             /* of a jump */
};

/* Apart from `total`, `first` and `last`, these leave out the loops inside it. */
struct asm_loop {
    int32_t parent;       /* an earlier loop, or NO_LOOP */
    uint32_t depth;       /* 1 for an outermost one */
    uint32_t first, last; /* in the routine's instructions; not all between need be in the loop */
    uint32_t instructions;
    uint64_t samples;  /* with callees */
    uint64_t total;    /* with callees and inner loops */
    uint64_t on_loads; /* user samples on loads that are not `local` */
    uint32_t divisions, roots, calls;
    uint32_t vector_instructions, scalar_float_instructions;
    uint16_t vector_bits; /* the widest; 0 for a scalar loop */
    uint8_t element_bits; /* 0 if the instructions do not say, or differ */
    bool element_is_float;
};

/* One compiled function. Copies with the same bytes, as in forked workers, are one routine. */
struct asm_routine {
    uint32_t code;     /* in the profile's codes */
    uint32_t function; /* merged; others may be inlined into it */
    uint64_t samples;  /* its instructions' own, and those in callees that are not the user's */

    /* Filled in by assembly_decode(). */
    struct asm_instruction *instructions; /* in order of address */
    struct asm_loop *loops;
    uint64_t on_loads; /* user samples on loads that are not `local` */
};

struct assembly {
    struct asm_routine *routines; /* those with samples, the most first */
    struct assembly_state *state;
};

/* Counts the samples. Decodes nothing yet, so it is cheap. */
struct assembly *assembly_build(const struct profile *profile, const struct query *query);

/* Fails only if the disassembler does not load. A second call does nothing. */
int assembly_decode(struct assembly *assembly, struct asm_routine *routine, struct error *err);

/* Accepts NULL. */
void assembly_free(struct assembly *assembly);

/* Such as "scalar, 1 division, 2 calls" or "SIMD, 256 bits (4 x float64)", for the caller to free.
 */
char *asm_loop_describe(const struct asm_loop *loop);
