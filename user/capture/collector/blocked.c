#include "capture/collector/blocked.h"

#include <sys/param.h>

#include "base/containers.h"
#include "capture/collector/bpf_maps.h"

/* How far one clock has been read. */
struct reading {
    int64_t ns;
    uint64_t misses;
};

struct blocked_meter {
    int clocks_fd;
    struct process_table *processes;
    struct usage_meter *usage;
    struct {
        uint32_t key; /* a pid */
        struct reading value;
    } * readings;
};

struct blocked_meter *blocked_new(int clocks_fd, struct process_table *processes,
                                  struct usage_meter *usage)
{
    struct blocked_meter *blocked = xcalloc(1, sizeof(*blocked));
    *blocked = (struct blocked_meter){clocks_fd, processes, usage, NULL};
    return blocked;
}

void blocked_free(struct blocked_meter *blocked)
{
    if (!blocked)
        return;
    hmfree(blocked->readings);
    free(blocked);
}

/*
 * The clock's time since the last reading, or -1. The clock is copied a moment after `now_ns`, so
 * it may seem to be a little ahead or behind: the next reading makes up for that.
 */
static int64_t advance(struct blocked_meter *blocked, uint32_t pid,
                       const struct blocked_clock *clock, uint64_t now_ns, int64_t most)
{
    struct reading last = hmget(blocked->readings, pid);
    int64_t ns = MIN(MAX(blocked_clock_read(clock, now_ns) - last.ns, 0), most);
    hmput(blocked->readings, pid, ((struct reading){last.ns + ns, clock->misses}));
    return clock->misses == last.misses ? ns : -1;
}

void blocked_program_ended(struct blocked_meter *blocked, const struct blocked_clock_record *record)
{
    int64_t ns = advance(blocked, record->pid, &record->clock, record->time_ns, INT64_MAX);
    const struct process *process =
        process_table_find(blocked->processes, (int)record->pid, record->time_ns);
    if (record->is_last)
        (void)hmdel(blocked->readings, record->pid);
    else if (process) /* exec has put the next program in the table by now */
        process = process->earlier;
    if (process)
        usage_add_blocked(blocked->usage, process, ns);
}

struct turn {
    struct blocked_meter *blocked;
    uint64_t now_ns;
    int64_t interval_ns, all_ns;
};

static void read_clock(void *context, const void *key, const void *clock)
{
    struct turn *turn = context;
    uint32_t pid = *(const uint32_t *)key;
    int64_t ns = advance(turn->blocked, pid, clock, turn->now_ns, turn->interval_ns);
    if (pid == ALL_TARGETS) {
        turn->all_ns = ns;
        return;
    }
    usage_add_blocked(turn->blocked->usage,
                      process_table_get(turn->blocked->processes, (int)pid, turn->now_ns), ns);
}

static void skip_clock(void *context, const void *pid, const void *clock)
{
    const struct turn *turn = context;
    struct reading reading = hmget(turn->blocked->readings, *(const uint32_t *)pid);
    reading.ns = blocked_clock_read(clock, turn->now_ns);
    hmput(turn->blocked->readings, *(const uint32_t *)pid, reading);
}

void blocked_skip(struct blocked_meter *blocked, uint64_t now_ns)
{
    bpf_map_each(blocked->clocks_fd, sizeof(uint32_t), sizeof(struct blocked_clock), false,
                 skip_clock, &(struct turn){.blocked = blocked, .now_ns = now_ns});
}

int64_t blocked_turn(struct blocked_meter *blocked, uint64_t now_ns, uint64_t interval_ns)
{
    struct turn turn = {blocked, now_ns, (int64_t)interval_ns, 0};
    bpf_map_each(blocked->clocks_fd, sizeof(uint32_t), sizeof(struct blocked_clock), false,
                 read_clock, &turn);
    return turn.all_ns;
}
