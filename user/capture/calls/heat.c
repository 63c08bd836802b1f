#include "capture/calls/heat.h"

#include "base/containers.h"

#define LINE_BYTES 64
#define PIECE_BYTES 16
#define LOOP_BYTES 32 /* a loop that reaches into a line may have its samples this far outside */
#define HARMLESS_SHARE 0.02
#define STRAY_SAMPLES 1.5 /* such as one that is taken in a hit */
#define ONLY_CALLER_SHARE 0.95
#define COLD_SAMPLES 0.1

void heat_add_stack(struct heat *heat, uint64_t leaf, double samples)
{
    uint64_t piece = leaf / PIECE_BYTES;
    double sum = hmget(heat->pieces, piece) + samples;
    hmput(heat->pieces, piece, sum);
    heat->samples += samples;
}

void heat_add_function(struct heat *heat, struct function_key key, uint64_t call, double samples,
                       uint64_t first_ns)
{
    struct function_heat function = hmget(heat->functions, key);
    if (function.samples <= 0)
        function.first_ns = first_ns;
    function.samples += samples;
    if (call != function.call && 2 * function.call_samples < function.samples)
        function = (struct function_heat){function.samples, call, 0, function.first_ns};
    function.call_samples += call == function.call ? samples : 0;
    hmput(heat->functions, key, function);
}

double heat_of(struct heat *heat, struct function_key key)
{
    return hmget(heat->functions, key).samples;
}

uint64_t heat_take_first_time(struct heat *heat, struct function_key key)
{
    struct function_heat function = hmget(heat->functions, key);
    uint64_t first_ns = function.first_ns;
    function.first_ns = 0;
    hmput(heat->functions, key, function);
    return first_ns;
}

bool heat_is_harmless(struct heat *heat, struct function_key key, uint64_t prologue_end,
                      uint64_t address)
{
    uint64_t line = address - address % LINE_BYTES;
    bool starts_in_prologue = key.address <= line && address <= prologue_end;
    uint64_t first = (starts_in_prologue ? line : line - LOOP_BYTES) / PIECE_BYTES;
    double samples = 0;
    for (uint64_t piece = first; piece < (line + LINE_BYTES + LOOP_BYTES) / PIECE_BYTES; piece++)
        samples += hmget(heat->pieces, piece);
    return samples <= STRAY_SAMPLES || samples <= HARMLESS_SHARE * heat_of(heat, key);
}

uint64_t heat_find_place(struct heat *heat, struct function_key key, uint64_t prologue_end)
{
    struct function_heat function = hmget(heat->functions, key);
    bool has_one_caller = function.call_samples >= ONLY_CALLER_SHARE * function.samples;
    uint64_t places[] = {key.address, prologue_end, has_one_caller ? function.call : 0};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && heat_is_harmless(heat, key, prologue_end, places[i]))
            return places[i];
    return 0;
}

void heat_age(struct heat *heat)
{
    heat->samples /= 2;
    for (ptrdiff_t i = hmlen(heat->functions) - 1; i >= 0; i--) {
        heat->functions[i].value.call_samples /= 2;
        if ((heat->functions[i].value.samples /= 2) < COLD_SAMPLES)
            (void)hmdel(heat->functions, heat->functions[i].key);
    }
    for (ptrdiff_t i = hmlen(heat->pieces) - 1; i >= 0; i--)
        if ((heat->pieces[i].value /= 2) < COLD_SAMPLES)
            (void)hmdel(heat->pieces, heat->pieces[i].key);
}

void heat_clear(struct heat *heat)
{
    hmfree(heat->functions);
    hmfree(heat->pieces);
}
