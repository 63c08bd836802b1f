#include "report/analysis/wait_places.h"

#include "base/sort.h"

struct place_key {
    uint32_t function, source, line;
    uint32_t callers[MOST_WAIT_CALLERS];
    uint8_t cause, role, stopped, for_events;
};

struct waiter_key {
    uint32_t place, process;
    int32_t tid;
};

struct wait_index {
    struct tally *tally;
    struct {
        struct place_key key;
        uint32_t value; /* in the tally's waits */
    } * places;
    struct {
        struct waiter_key key;
        uint64_t value;
    } * waiters;
};

struct wait_index *wait_index_new(struct tally *tally)
{
    return xmemdup(&(struct wait_index){.tally = tally}, sizeof(struct wait_index));
}

/*
 * Native programs wait for everything in a few functions, so it is the callers that tell. Without
 * source to show, the place is the innermost function that has a name.
 */
static void find_callers(const struct profile *profile, const struct trace *trace,
                         struct wait_place *place)
{
    if (trace->user_depth && (trace_marks(trace, trace->user_depth - 1) & (HAS_PYTHON | HAS_NUMBA)))
        return;
    bool is_placed = trace->user_depth && profile->sources[place->source].text;
    size_t count = 0;
    for (size_t i = is_placed ? trace->user_depth - 1 : trace->depth;
         i-- > 0 && count < MOST_WAIT_CALLERS;) {
        const struct function *function =
            &profile->functions[profile->frames[trace->frames[i]].function];
        if (function->row.role == ROLE_SUPPORT || function_is_unnamed(&function->row) ||
            strcmp(function->row.name, "_start") == 0)
            continue;
        if (is_placed) {
            place->callers[count++] = function->merged;
        } else {
            place->function = function->merged;
            place->source = place->line = 0;
            is_placed = true;
        }
    }
}

void wait_index_add(struct wait_index *index, const struct trace *trace, struct wait_place place,
                    const struct sample_row *sample)
{
    struct tally *tally = index->tally;
    find_callers(tally->profile, trace, &place);
    struct place_key key = {place.function,
                            place.source,
                            place.line,
                            .cause = place.cause,
                            .role = place.role,
                            .stopped = place.stopped,
                            .for_events = place.for_events};
    memcpy(key.callers, place.callers, sizeof(key.callers));
    if (hmgeti(index->places, key) < 0) {
        hmput(index->places, key, (uint32_t)arrlen(tally->waits));
        arrput(tally->waits, place);
    }
    const struct thread_row *thread = &tally->profile->threads[sample->thread];
    struct waiter_key waiter = {hmget(index->places, key), thread->process, thread->tid};
    struct wait_place *sum = &tally->waits[waiter.place];
    sum->threads += hmgeti(index->waiters, waiter) < 0;
    uint64_t waited = hmget(index->waiters, waiter) + sample->ns;
    hmput(index->waiters, waiter, waited);
    sum->ns += sample->ns;
    if (waited > sum->longest_ns) {
        sum->longest_ns = waited;
        sum->thread = sample->thread;
    }
}

/* A wait for another thread comes after the waits of that thread. */
static int compare_places(const void *left, const void *right)
{
    const struct wait_place *a = left, *b = right;
    int order = (a->role == WAIT_HANDOFF) - (b->role == WAIT_HANDOFF);
    order = order ?: descending(a->ns, b->ns);
    return order ?: descending(b->thread, a->thread) ?: descending(b->line, a->line);
}

void wait_index_finish(struct wait_index *index)
{
    SORT(index->tally->waits, compare_places);
    hmfree(index->places);
    hmfree(index->waiters);
    free(index);
}
