#include "report/advice/measures.h"

#include <math.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/numba/causes.h"

/* Decoding a routine is not worth it below this share of CPU time. */
#define LEAST_DECODED_PERCENT 2.0

enum use {
    USE_MEMORY,
    USE_ARITHMETIC,
    USE_UNCLEAR
};

#define NEARBY 4 /* instructions */

/* Such as [r10 + r15]. A walk in order has the element's size, or a constant, in the address. */
static bool adds_a_stride(const struct memory_operand *memory)
{
    return memory->base && memory->scale == 1 && !memory->displacement;
}

/*
 * Such as imul rcx, r10 beside [r11 + rcx*8], or add r10, rsi beside [r10]. A walk in order
 * multiplies outside its loop, and steps by a constant.
 */
static bool makes_a_stride(const struct operation *other, const struct memory_operand *memory)
{
    if (other->product)
        return other->product == memory->base || other->product == memory->index;
    return other->sum && other->sum == memory->base && !memory->index && !memory->displacement;
}

static bool is_strided(const struct asm_routine *routine, const struct asm_instruction *instruction)
{
    const struct memory_operand *memory = &instruction->operation.memory;
    ptrdiff_t position = instruction - routine->instructions;
    for (ptrdiff_t i = position - NEARBY; i <= position + NEARBY; i++) {
        if (i >= 0 && i < arrlen(routine->instructions) &&
            routine->instructions[i].loop == instruction->loop &&
            makes_a_stride(&routine->instructions[i].operation, memory))
            return true;
    }
    return adds_a_stride(memory);
}

static enum use use_of(const struct asm_routine *routine, const struct asm_instruction *instruction)
{
    const struct operation *operation = &instruction->operation;
    if (operation->local || !(operation->loads || operation->stores))
        return USE_ARITHMETIC;
    /* These are slow even when their operand is in the cache. */
    if (operation->divides || operation->takes_root || operation->calls || operation->atomic ||
        (operation->scalar_float && !is_strided(routine, instruction)))
        return USE_UNCLEAR;
    return USE_MEMORY;
}

/* Where the samples fell is weak evidence, and not worth giving for others' code. */
static bool is_users(const struct tally *tally, uint32_t function)
{
    const struct function_row *row = &tally->profile->functions[function].row;
    bool found = row->kind == KIND_NUMBA;
    array_each (line, tally->lines)
        found |= line->function == function && line->is_projects && !function_is_unnamed(row);
    return found;
}

/* By machine loop: whether it is known to be slow for want of SIMD, however much it loads. */
static bool *find_curable(const struct hot_loops *loops, const struct asm_routine *routine)
{
    bool *curable = xcalloc(arrlenu(routine->loops), sizeof(*curable));
    array_each (loop, loops->all) {
        if (loop->routine != routine || !hot_loop_is_worth_explaining(loops, loop))
            continue;
        struct cause *causes = causes_of(loops, loop);
        array_each (cause, causes)
            curable[loop->shape - routine->loops] |= cause->is_proved;
        causes_free(causes);
    }
    return curable;
}

static void measure_routine(struct measures *measures, const struct asm_routine *routine)
{
    bool *curable = find_curable(measures->loops, routine);
    struct sighting memory = {0};
    uint64_t most = 0;
    double all = 0;
    array_each (instruction, routine->instructions) {
        double seconds = tally_seconds(measures->tally, instruction->cost.user);
        enum use use = use_of(routine, instruction);
        if (use == USE_MEMORY && instruction->loop != NO_LOOP && curable[instruction->loop])
            use = USE_UNCLEAR;
        all += seconds;
        measures->on_arithmetic += use == USE_ARITHMETIC ? seconds : 0;
        memory.seconds += use == USE_MEMORY ? seconds : 0;
        if (use == USE_MEMORY && instruction->cost.user > most) {
            most = instruction->cost.user;
            memory.place =
                (struct place){instruction->function, instruction->source, instruction->line};
        }
    }
    free(curable);
    measures->on_memory += memory.seconds;
    if (memory.seconds > measures->memory.seconds) {
        measures->memory = memory;
        measures->around_memory = all;
    }
}

static void measure_code(struct measures *measures, const struct query *query)
{
    measures->loops = hot_loops_find(measures->tally->profile, query);
    struct assembly *assembly = measures->loops->assembly;
    struct error err;
    if (!assembly)
        return;
    array_each (routine, assembly->routines) {
        if (tally_percent(measures->tally, routine->samples) < LEAST_DECODED_PERCENT)
            break;
        if (is_users(measures->tally, routine->function) &&
            assembly_decode(assembly, routine, &err) == 0)
            measure_routine(measures, routine);
    }
}

void measures_take(struct measures *measures, const struct tally *tally, const struct query *query)
{
    *measures = (struct measures){
        .tally = tally,
        .evidence = evidence_gather(tally, query),
        .usage = usage_tally_build(tally->profile, query),
        .wall = (double)tally->span_ns / NS_PER_S,
        .cpu = tally_seconds(tally, cost_cpu(&tally->cost)),
    };
    const struct stretch *stretches = evidence_stretches(measures->evidence);
    measures->cpus = fmax(tally->profile->capture.cpus, 1);
    measures->ready = evidence_total(measures->evidence, CLUE_READY);
    measures->blocked = blocking_find(tally->profile, stretches, !query->categories);
    measures->deadlock = deadlock_find(tally->profile, stretches);
    double wanted = measures->cpu + measures->ready;
    double active = fmin(measures->wall - measures->blocked.total, wanted);
    double running = wanted > 0 ? active * measures->cpu / wanted : 0;
    /* Threads that wait for a CPU may be waiting for one another, which no idle machine cures. */
    running = fmax(running, fmin(active, measures->cpu / measures->cpus));
    if (arrlen(tally->threads) > 0)
        running = fmax(running, tally_seconds(tally, cost_cpu(&tally->threads[0].cost)));
    measures->own_wall = measures->blocked.total + running;
    measure_code(measures, query);
}

void measures_clear(struct measures *measures)
{
    arrfree(measures->blocked.holders);
    arrfree(measures->deadlock.waits);
    hot_loops_free(measures->loops);
    evidence_free(measures->evidence);
    usage_tally_free(measures->usage);
}
