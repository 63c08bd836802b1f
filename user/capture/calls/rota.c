#include "capture/calls/rota.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"

#define BUDGET 0.0015 /* of a process's CPU time */
#define MOST_CREDIT_HITS (4 * MOST_HITS)
#define REGISTERS 4
#define MOST_BREAKPOINTS 128
#define FOLLOW_NS (100 * NS_PER_MS) /* until a breakpoint can next be removed */
#define COST_LASTS_NS (2 * NS_PER_S)

void rota_credit(const struct rota *rota, struct counted_process *process, uint64_t ran_ns)
{
    process->credit_ns = MIN(process->credit_ns + BUDGET * (double)ran_ns,
                             (double)(MOST_CREDIT_HITS * rota->hit_cost_ns));
}

void rota_charge(const struct rota *rota, struct counted_process *process, double hits)
{
    process->credit_ns -= hits * (double)rota->hit_cost_ns;
}

static bool has_breakpoints(struct rota *rota, uint64_t now)
{
    if (rota->hit_cost_ns < 0 || now < rota->cost_read_ns + COST_LASTS_NS)
        return rota->hit_cost_ns > 0;
    struct error err;
    rota->cost_read_ns = now;
    rota->hit_cost_ns = broker_breakpoint_cost(rota->broker, &err);
    if (rota->hit_cost_ns >= 0)
        return true;
    char *message = xasprintf("Calls were not counted: %s. %s", err.message, err.remedy);
    writer_add_note(rota->writer, "calls_not_counted", message);
    free(message);
    return false;
}

struct candidate {
    uint64_t urgency;
    struct counted_thread *thread;
    struct watch *watch;
};

static unsigned count_armed(const struct counted_thread *thread)
{
    unsigned count = 0;
    array_each (watch, thread->watches)
        count += watch->breakpoint != NULL;
    return count;
}

/* A breakpoint makes each context switch dearer, and the kernel's limit on hits does not stop that.
 */
static double switching_hits(const struct counted_thread *thread, uint64_t elapsed_ns)
{
    return (double)thread->recent_switches * FOLLOW_NS / (double)MAX(elapsed_ns, FOLLOW_NS) /
           SWITCHES_IN_A_HIT;
}

static void arm(struct rota *rota, struct candidate *candidates, size_t armed, uint64_t elapsed_ns)
{
    struct {
        struct counted_process *key;
        double value; /* in hits */
    } *promised = NULL;
    for (size_t i = arrlenu(candidates); i-- > 0 && armed < MOST_BREAKPOINTS;) {
        struct counted_thread *thread = candidates[i].thread;
        double hits = hmget(promised, thread->process);
        double switching = switching_hits(thread, elapsed_ns);
        thread->is_contested |= count_armed(thread) == REGISTERS;
        double spare = thread->process->credit_ns / (double)rota->hit_cost_ns - hits;
        if (thread->is_contested || switching > MOST_CREDIT_HITS || spare < 0 ||
            !watch_arm(candidates[i].watch, rota->broker, thread->tid, (uint64_t)rota->hit_cost_ns,
                       spare))
            continue;
        armed++;
        hits += candidates[i].watch->last_hits + switching;
        hmput(promised, thread->process, hits);
    }
    hmfree(promised);
}

void rota_move_breakpoints(struct rota *rota, struct counted_thread **threads)
{
    struct candidate *candidates = NULL;
    size_t armed = 0;
    uint64_t now = monotonic_ns();
    array_each (each, threads) {
        struct counted_thread *thread = *each;
        double switching_ns =
            switching_hits(thread, now - rota->moved_ns) * (double)rota->hit_cost_ns;
        bool is_too_dear = thread->process->credit_ns < 0 && switching_ns > BUDGET * FOLLOW_NS / 2;
        thread->is_contested = false;
        array_each (watch, thread->watches) {
            struct heat *heat = &thread->process->heat;
            if (watch->breakpoint &&
                (is_too_dear ||
                 !heat_is_harmless(heat, watch->key, watch->prologue_end, watch->place)))
                rota_charge(rota, thread->process, watch_disarm(watch));
            struct candidate candidate = {watch_urgency(watch, now), thread, watch};
            if (!candidate.urgency || !thread->recent_samples)
                continue;
            watch->place = heat_find_place(heat, watch->key, watch->prologue_end);
            if (watch->place)
                arrput(candidates, candidate);
        }
        armed += count_armed(thread);
    }
    SORT(candidates, by_first_number);
    if (candidates && has_breakpoints(rota, now))
        arm(rota, candidates, armed, now - rota->moved_ns);
    arrfree(candidates);
    array_each (each, threads)
        (*each)->recent_samples = (*each)->recent_switches = 0;
    rota->moved_ns = now;
}
