#include "report/analysis/usage.h"

#include "base/containers.h"

static const struct usage_sum unknown = {-1, -1, -1, -1, -1};

static struct usage_sum *sums_new(size_t count)
{
    struct usage_sum *sums = xcalloc(count, sizeof(*sums));
    for (size_t i = 0; i < count; i++)
        sums[i] = unknown;
    return sums;
}

static void add(int64_t *sum, int64_t part)
{
    if (part >= 0 && __builtin_add_overflow(*sum < 0 ? 0 : *sum, part, sum))
        *sum = INT64_MAX;
}

static void add_row(struct usage_sum *sum, const struct usage_row *row)
{
    int64_t peak = row->peak_rss_bytes > row->rss_bytes ? row->peak_rss_bytes : row->rss_bytes;
    if (peak > sum->peak_rss_bytes)
        sum->peak_rss_bytes = peak;
    add(&sum->read_bytes, row->read_bytes);
    add(&sum->written_bytes, row->written_bytes);
}

static void add_throttling(struct usage_tally *usage, const struct throttling *row)
{
    int64_t ns = (int64_t)(row->throttled_ns & INT64_MAX);
    int64_t *sum = &usage->containers[row->container].throttled_ns;
    add(&usage->total.throttled_ns, ns);
    add(&usage->intervals[row->interval].throttled_ns, ns);
    add(sum, ns);
    if (*sum > 0 && *sum > usage->containers[usage->most_throttled].throttled_ns)
        usage->most_throttled = row->container;
}

struct usage_tally *usage_tally_build(const struct profile *profile, const struct query *query)
{
    struct usage_tally *usage = xcalloc(1, sizeof(*usage));
    usage->total = unknown;
    usage->intervals = sums_new(arrlenu(profile->intervals));
    usage->processes = sums_new(arrlenu(profile->processes));
    usage->containers = sums_new(arrlenu(profile->containers));

    bool all = !query->pids && !query->threads && !query->containers;
    bool *processes = xcalloc(arrlenu(profile->processes), sizeof(*processes));
    bool *containers = xcalloc(arrlenu(profile->containers), sizeof(*containers));
    for (uint32_t id = 1; id < arrlenu(profile->threads); id++) {
        uint32_t process = profile->threads[id].process;
        if (query_keeps_thread(query, profile, id))
            processes[process] = containers[profile->processes[process].container] = true;
    }
    array_each (each, profile->usages) {
        const struct usage_row *row = &each->row;
        if (!(all || processes[row->process]) ||
            !query_keeps_interval(query, &profile->intervals[each->interval]))
            continue;
        add_row(&usage->total, row);
        add_row(&usage->intervals[each->interval], row);
        add_row(&usage->processes[row->process], row);
        add_row(&usage->containers[profile->processes[row->process].container], row);
        add(&usage->intervals[each->interval].rss_bytes, row->rss_bytes);
    }
    array_each (row, profile->throttlings)
        if ((all || containers[row->container]) &&
            query_keeps_interval(query, &profile->intervals[row->interval]))
            add_throttling(usage, row);
    free(processes);
    free(containers);
    return usage;
}

void usage_tally_free(struct usage_tally *usage)
{
    if (!usage)
        return;
    free(usage->intervals);
    free(usage->processes);
    free(usage->containers);
    free(usage);
}
