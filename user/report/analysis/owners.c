#include "report/analysis/owners.h"

#include <math.h>

#include "base/clock.h"
#include "base/sort.h"

int owners_compare(const void *left, const void *right)
{
    const struct owner_tally *a = left, *b = right;
    int order = descending(cost_cpu(&a->cost), cost_cpu(&b->cost));
    if (!order)
        order = descending(a->cost.wait_ns - a->idle_wait_ns, b->cost.wait_ns - b->idle_wait_ns);
    return order ? order : descending(b->id, a->id);
}

struct owner_tally *owners_new(size_t count)
{
    struct owner_tally *owners = NULL;
    for (uint32_t id = 0; id < count; id++)
        arrput(owners, (struct owner_tally){.id = id});
    return owners;
}

void owners_add(struct owner_tally *sum, const struct owner_tally *part)
{
    cost_add(&sum->cost, &part->cost);
    sum->idle_worker += part->idle_worker;
    sum->idle_wait_ns += part->idle_wait_ns;
}

void owners_rank(struct owner_tally *owners)
{
    for (size_t i = arrlenu(owners); i-- > 0;)
        if (cost_is_zero(&owners[i].cost))
            arrdelswap(owners, i);
    SORT(owners, owners_compare);
}

/*
 * A thread that is renamed has a row for each name. The last one stands for it, unless only an
 * earlier one has Python's name.
 */
static void merge_threads(struct tally *tally)
{
    struct thread_key {
        uint32_t process;
        int32_t tid;
    };
    struct {
        struct thread_key key;
        size_t value;
    } *last = NULL;
    for (size_t id = arrlenu(tally->threads); id-- > 1;) {
        const struct thread_row *row = &tally->profile->threads[id];
        struct thread_key key = {row->process, row->tid};
        size_t later = hmget(last, key);
        bool stands = !later || (row->python_name && !tally->profile->threads[later].python_name);
        size_t kept = stands ? id : later, merged = stands ? later : id;
        hmput(last, key, kept);
        if (merged) {
            owners_add(&tally->threads[kept], &tally->threads[merged]);
            tally->threads[merged] = (struct owner_tally){0};
        }
    }
    hmfree(last);
}

void owners_sum(struct tally *tally)
{
    const struct profile *profile = tally->profile;
    merge_threads(tally);
    tally->processes = owners_new(arrlenu(profile->processes));
    tally->containers = owners_new(arrlenu(profile->containers));
    array_each (thread, tally->threads) {
        uint32_t process = profile->threads[thread->id].process;
        uint32_t container = profile->processes[process].container;
        owners_add(&tally->processes[process], thread);
        if (container)
            owners_add(&tally->containers[container], thread);
    }
    owners_rank(tally->threads);
    owners_rank(tally->processes);
    owners_rank(tally->containers);
}

uint64_t owners_span_ns(const struct tally *tally)
{
    /* Only where waits are measured is all of a thread's life accounted for. */
    if (!tally->profile->capture.measured_waits)
        return tally->wall_ns;
    double longest = tally_seconds(tally, cost_cpu(&tally->cost)) * NS_PER_S /
                     fmax(tally->profile->capture.cpus, 1);
    array_each (thread, tally->threads)
        longest = fmax(longest, tally_seconds(tally, cost_cpu(&thread->cost)) * NS_PER_S +
                                    (double)thread->cost.wait_ns);
    return longest >= 1 && longest < (double)tally->wall_ns ? (uint64_t)longest : tally->wall_ns;
}
