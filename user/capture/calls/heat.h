/*
 * What a process has run lately: which functions are worth a breakpoint, and where one does no
 * harm.
 *
 * A processor may stop caching the decoded instructions of a cache line that has a breakpoint. A
 * loop in that line can then take twice as long, though it never meets the breakpoint.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Addresses here are live ones. */
struct function_key {
    uint64_t address;
    uint64_t module;
};

struct function_heat {
    double samples;
    uint64_t call; /* the instruction that most of them were called from, or 0 */
    double call_samples;
    uint64_t first_ns; /* of its first sample; 0 once that has been taken */
};

/* A zeroed struct has seen nothing. */
struct heat {
    double samples;
    struct {
        struct function_key key;
        struct function_heat value;
    } * functions;
    struct {
        uint64_t key; /* an address, divided by the size of a piece */
        double value;
    } * pieces;
};

/* Each stack is added once, and then each of its functions. `leaf` and `call` are 0 if unknown. */
void heat_add_stack(struct heat *heat, uint64_t leaf, double samples);
void heat_add_function(struct heat *heat, struct function_key key, uint64_t call, double samples,
                       uint64_t first_ns);

double heat_of(struct heat *heat, struct function_key key);

/* When the function was first seen, for the first to ask; else 0. */
uint64_t heat_take_first_time(struct heat *heat, struct function_key key);

/* Whether a breakpoint at `address` would leave the function's time as it is. */
bool heat_is_harmless(struct heat *heat, struct function_key key, uint64_t prologue_end,
                      uint64_t address);

/*
 * A harmless instruction that runs once in each call, or 0. It is the function's first, or
 * `prologue_end`, or the one that calls it.
 */
uint64_t heat_find_place(struct heat *heat, struct function_key key, uint64_t prologue_end);

/* Halves all. */
void heat_age(struct heat *heat);
void heat_clear(struct heat *heat);
