#include "report/holders/holders.h"

#include "base/containers.h"

/* On a plateau, a later step has had more of its figures checked. */
#define SAME_PEAK 0.995

/* What each holder of one process holds now. */
struct standing_row {
    uint32_t key; /* its number */
    struct holding_row value;
};

struct holder_key {
    uint32_t thread, stack, tenure;
};

struct replay {
    struct holders *holders;
    const struct held_process *process;
    struct standing_row *rows;
    struct {
        struct holder_key key;
        size_t value;
    } * places;
    uint32_t step;
};

static struct holder *get_holder(struct replay *replay, const struct holding_row *row)
{
    struct holder_key key = {row->thread, row->stack, row->tenure};
    if (hmgeti(replay->places, key) < 0) {
        struct holder holder = {
            .sample = {{.thread = row->thread, .stack = row->stack, .kind = SAMPLE_HELD},
                       arrlast(replay->process->steps)->interval},
            .process = replay->process,
            .tenure = row->tenure,
        };
        hmput(replay->places, key, arrlenu(replay->holders->all));
        arrput(replay->holders->all, holder);
    }
    return &replay->holders->all[hmget(replay->places, key)];
}

static void add_change(struct replay *replay, const struct holding_row *row, double sign)
{
    if (!row->bytes && !row->allocated_bytes)
        return;
    struct holder *holder = get_holder(replay, row);
    if (!holder->changes || arrlast(holder->changes).step != replay->step)
        arrput(holder->changes, ((struct held_change){.step = replay->step}));
    struct held_change *change = &arrlast(holder->changes);
    change->bytes += sign * (double)row->bytes;
    change->allocated_bytes += sign * (double)row->allocated_bytes;
}

/* Only the rows of the latest footprint have a peak that differs from what they hold. */
static void take_rows(struct standing_row **rows, const struct footprint *footprint)
{
    if (footprint->row.is_whole)
        hmfree(*rows);
    array_each (original, footprint->holdings) {
        struct holding_row row = *original;
        row.peak_bytes = row.bytes;
        if (row.bytes || row.allocated_bytes)
            hmput(*rows, row.holder, row);
        else if (*rows)
            (void)hmdel(*rows, row.holder);
    }
}

static void take_step(struct replay *replay, const struct footprint *footprint)
{
    bool is_afresh = footprint->row.is_whole || !replay->step;
    for (int sign = -1; sign <= 1; sign += 2) {
        if (sign > 0)
            take_rows(&replay->rows, footprint);
        if (is_afresh && (sign > 0 || replay->step))
            map_each (entry, replay->rows)
                add_change(replay, &entry->value, sign);
        for (size_t i = 0; !is_afresh && i < arrlenu(footprint->holdings); i++) {
            struct holding_row row = hmget(replay->rows, footprint->holdings[i].holder);
            add_change(replay, &row, sign);
        }
    }
}

/* Sampling may count more than the kernel does. All then give way, so that they add up. */
static uint64_t scaled(uint64_t part, uint64_t whole, uint64_t overcount)
{
    return overcount ? (uint64_t)((double)part * (double)whole / (double)(whole + overcount))
                     : part;
}

static void take_peak(struct replay *replay, const struct footprint *footprint)
{
    struct standing_row *at_peak = NULL;
    map_each (entry, replay->rows)
        hmput(at_peak, entry->key, entry->value);
    array_each (row, footprint->holdings)
        hmput(at_peak, row->holder, *row);
    map_each (entry, at_peak)
        if (entry->value.peak_bytes)
            get_holder(replay, &entry->value)->sample.row.ns += scaled(
                entry->value.peak_bytes, footprint->row.peak_bytes, footprint->row.peak_overcount);
    hmfree(at_peak);
}

static void take_end(struct replay *replay, const struct footprint *footprint)
{
    map_each (entry, replay->rows)
        get_holder(replay, &entry->value)->sample.row.count +=
            scaled(entry->value.bytes, footprint->row.bytes, footprint->row.overcount);
}

static void replay_process(struct holders *holders, const struct held_process *process,
                           const struct footprint **earlier)
{
    struct replay replay = {holders, process, NULL, NULL, 0};
    array_each (footprint, earlier)
        take_rows(&replay.rows, *footprint);
    for (; replay.step < arrlenu(process->steps); replay.step++) {
        const struct footprint *footprint = process->steps[replay.step];
        take_step(&replay, footprint);
        if (footprint == process->peak)
            take_peak(&replay, footprint);
    }
    if (process->keeps)
        take_end(&replay, arrlast(process->steps));
    hmfree(replay.rows);
    hmfree(replay.places);
}

static const struct footprint *find_peak(const struct footprint **steps)
{
    uint64_t highest = 0;
    const struct footprint *peak = NULL;
    array_each (step, steps) {
        highest = (*step)->row.peak_bytes > highest ? (*step)->row.peak_bytes : highest;
        if ((double)(*step)->row.peak_bytes >= SAME_PEAK * (double)highest)
            peak = *step;
    }
    return peak;
}

/* On a host, what has ended keeps nothing. A command's processes each count at their own end. */
static bool keeps(const struct profile *profile, const struct footprint *last,
                  uint32_t last_interval)
{
    return !profile->capture.wide || last->row.fate == FATE_KILLED ||
           (last->row.fate == FATE_LIVES && last->interval == last_interval);
}

struct holders holders_find(const struct profile *profile, const bool *intervals)
{
    struct holders holders = {0};
    size_t count = profile->footprints ? arrlenu(profile->processes) : 0;
    struct history {
        const struct footprint **earlier, **steps;
    } *histories = xcalloc(count, sizeof(*histories));
    uint32_t last_interval = 0;
    array_each (footprint, profile->footprints) {
        struct history *history = &histories[footprint->row.process];
        if (intervals[footprint->interval]) {
            arrput(history->steps, footprint);
            last_interval = footprint->interval;
        } else if (!history->steps) {
            arrput(history->earlier, footprint);
        }
    }
    for (uint32_t id = 0; id < count; id++) {
        const struct footprint **steps = histories[id].steps;
        if (steps)
            arrput(holders.processes,
                   ((struct held_process){id, steps, find_peak(steps),
                                          keeps(profile, arrlast(steps), last_interval)}));
    }
    array_each (process, holders.processes)
        replay_process(&holders, process, histories[process->id].earlier);
    for (size_t id = 0; id < count; id++)
        arrfree(histories[id].earlier);
    free(histories);
    return holders;
}

void holders_clear(struct holders *holders)
{
    array_each (holder, holders->all)
        arrfree(holder->changes);
    array_each (process, holders->processes)
        arrfree(process->steps);
    arrfree(holders->all);
    arrfree(holders->processes);
}

static void make_whole(struct footprint *footprint, struct standing_row **earlier)
{
    array_each (row, footprint->holdings)
        (void)hmdel(*earlier, row->holder);
    for (ptrdiff_t i = 0; !footprint->row.is_whole && i < hmlen(*earlier); i++)
        arrput(footprint->holdings, (*earlier)[i].value);
    footprint->row.is_whole = true;
    hmfree(*earlier);
}

void footprints_cut(struct profile *profile, const bool *intervals)
{
    struct standing_row **earlier =
        xcalloc(arrlenu(profile->processes), sizeof(struct standing_row *));
    struct footprint *kept = NULL;
    array_each (footprint, profile->footprints) {
        struct standing_row **rows = &earlier[footprint->row.process];
        if (!intervals[footprint->interval]) {
            take_rows(rows, footprint);
            arrfree(footprint->holdings);
            continue;
        }
        if (*rows)
            make_whole(footprint, rows);
        arrput(kept, *footprint);
    }
    for (size_t id = 0; id < arrlenu(profile->processes); id++)
        hmfree(earlier[id]);
    free(earlier);
    arrfree(profile->footprints);
    profile->footprints = kept;
}
