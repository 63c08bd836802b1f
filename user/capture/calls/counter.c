#include "capture/calls/counter.h"

#include "base/clock.h"
#include "base/containers.h"
#include "capture/calls/rota.h"

#define MOST_WATCHES 16 /* on one thread */
#define FEWEST_SAMPLES 3
#define LEAST_SHARE 0.02
#define FORGET_NS (10 * NS_PER_S)

struct call_counter {
    struct rota rota;
    struct writer *writer;
    struct call_namer namer;
    uint64_t period_ns, interval_start_ns;
    struct {
        uint32_t key; /* a serial */
        struct counted_process *value;
    } * processes;
    struct {
        uint64_t key; /* a serial and a tid */
        struct counted_thread *value;
    } * threads;
};

struct call_counter *call_counter_new(struct broker *broker, struct writer *writer,
                                      const struct call_namer *namer, unsigned hz)
{
    struct call_counter counter = {
        {.broker = broker, .writer = writer}, writer, *namer, .period_ns = NS_PER_S / hz};
    return xmemdup(&counter, sizeof(counter));
}

static uint64_t thread_key(uint32_t process, int tid)
{
    return (uint64_t)process << 32 | (uint32_t)tid;
}

static struct counted_thread *get_thread(struct call_counter *counter,
                                         const struct sighted_stack *stack)
{
    struct counted_thread *thread = hmget(counter->threads, thread_key(stack->process, stack->tid));
    if (thread)
        return thread;
    thread = xcalloc(1, sizeof(*thread));
    thread->tid = stack->tid;
    thread->process = hmget(counter->processes, stack->process);
    if (!thread->process) {
        thread->process = xcalloc(1, sizeof(*thread->process));
        hmput(counter->processes, stack->process, thread->process);
    }
    hmput(counter->threads, thread_key(stack->process, stack->tid), thread);
    return thread;
}

/* The functions of a stack that could be counted, each once and the innermost first. */
struct entries {
    struct counted_thread *thread;
    struct sighted_site *all;
    size_t samples;
    uint64_t first_ns; /* of those */
};

static struct function_key key_of(const struct sighted_site *entry)
{
    return (struct function_key){entry->site.address - entry->bias, entry->site.module->id};
}

static ptrdiff_t find_entry(const struct sighted_site *entries, struct function_key key)
{
    array_each (entry, entries)
        if (key_of(entry).address == key.address && key_of(entry).module == key.module)
            return entry - entries;
    return -1;
}

/* The live address of the instruction in `caller` that calls nothing but `entry`, or 0. */
static uint64_t find_call(struct call_counter *counter, const struct sighted_site *caller,
                          struct site entry)
{
    if (caller->site.module != entry.module)
        return 0;
    uint64_t call = counter->namer.find_call(counter->namer.context, caller->site, entry.address);
    return call ? call - caller->bias : 0;
}

static void read_entries(struct call_counter *counter, const struct sightings *sightings,
                         const struct sighted_stack *stack, struct entries *entries)
{
    entries->thread = get_thread(counter, stack);
    struct heat *heat = &entries->thread->process->heat;
    size_t first = stack->first_site, end = first + stack->site_count;
    heat_add_stack(heat, end > first ? key_of(&sightings->sites[end - 1]).address : 0,
                   (double)entries->samples);
    for (size_t i = end; i-- > first;) {
        struct sighted_site entry = sightings->sites[i];
        entry.site.address = counter->namer.find_entry(counter->namer.context, entry.site);
        if (!entry.site.address || find_entry(entries->all, key_of(&entry)) >= 0)
            continue;
        arrput(entries->all, entry);
        uint64_t call = i > first ? find_call(counter, &sightings->sites[i - 1], entry.site) : 0;
        heat_add_function(heat, key_of(&entry), call, (double)entries->samples, entries->first_ns);
    }
}

static void write_rows(struct call_counter *counter, const struct counted_thread *thread,
                       struct call_row **rows)
{
    array_each (row, *rows) {
        row->thread = thread->id;
        row->first_ns = row->ns ? row->first_ns - (int64_t)counter->interval_start_ns : 0;
        row->last_ns = row->ns ? row->last_ns - (int64_t)counter->interval_start_ns : 0;
        if (thread->id)
            writer_add_calls(counter->writer, row);
    }
    arrfree(*rows);
}

static void drop_watch(struct call_counter *counter, struct counted_thread *thread, size_t index)
{
    rota_charge(&counter->rota, thread->process, watch_disarm(&thread->watches[index]));
    write_rows(counter, thread, &thread->watches[index].rows);
    arrdelswap(thread->watches, index);
}

/* Those that have failed make way first, as `main` and its like never stop being hot. */
static bool make_room(struct call_counter *counter, struct counted_thread *thread, double samples)
{
    if (arrlen(thread->watches) < MOST_WATCHES)
        return true;
    struct watch *least = NULL;
    double least_samples = samples / 2;
    array_each (watch, thread->watches) {
        double own = heat_of(&thread->process->heat, watch->key) / (1 << 2 * watch->failures);
        if (own < least_samples) {
            least = watch;
            least_samples = own;
        }
    }
    if (least)
        drop_watch(counter, thread, (size_t)(least - thread->watches));
    return least;
}

static void add_watches(struct call_counter *counter, const struct entries *entries)
{
    struct counted_thread *thread = entries->thread;
    array_each (entry, entries->all) {
        struct function_key key = key_of(entry);
        double samples = heat_of(&thread->process->heat, key);
        bool is_new =
            samples >= FEWEST_SAMPLES && samples >= LEAST_SHARE * thread->process->heat.samples;
        array_each (watch, thread->watches)
            is_new &= watch->key.address != key.address || watch->key.module != key.module;
        if (!is_new)
            continue;
        uint64_t prologue_end = 0;
        uint32_t location =
            counter->namer.locate_entry(counter->namer.context, entry->site, &prologue_end);
        if (!location || !make_room(counter, thread, samples))
            continue;
        struct watch watch = {key, prologue_end - entry->bias, location,
                              .row_started_ns = monotonic_ns()};
        /* It may have run for some time before it counted as hot, and its calls began then. */
        int64_t first_ns = (int64_t)heat_take_first_time(&thread->process->heat, key);
        if (first_ns && (uint64_t)first_ns < counter->rota.moved_ns)
            arrput(watch.rows, ((struct call_row){.location = location,
                                                  first_ns,
                                                  first_ns,
                                                  .ns = counter->period_ns,
                                                  counter->period_ns}));
        arrput(thread->watches, watch);
    }
}

static void add_sighting(struct call_counter *counter, const struct sighting *sighting,
                         const struct entries *entries, bool is_whole)
{
    struct counted_thread *thread = entries->thread;
    struct counted_process *process = thread->process;
    uint64_t switches = thread->switches ? sighting->switches - thread->switches : 0;
    thread->switches = sighting->switches;
    thread->recent_samples++;
    thread->recent_switches += switches;
    thread->seen_ns = process->seen_ns = sighting->time_ns;
    rota_credit(&counter->rota, process, counter->period_ns);
    bool is_armed = false;
    array_each (watch, thread->watches) {
        is_armed |= watch->breakpoint != NULL;
        ptrdiff_t depth = find_entry(entries->all, watch->key);
        struct watched_sample sample = {sighting->time_ns, counter->period_ns, depth >= 0,
                                        depth == 0, thread->is_contested};
        if (is_whole || depth >= 0)
            rota_charge(&counter->rota, process, watch_add_sample(watch, sample));
    }
    if (is_armed)
        rota_charge(&counter->rota, process, (double)switches / SWITCHES_IN_A_HIT);
}

void call_counter_follow(struct call_counter *counter, const struct sightings *sightings)
{
    if (counter->rota.hit_cost_ns < 0)
        return;
    size_t count = arrlenu(sightings->stacks);
    struct entries *entries = xcalloc(count, sizeof(*entries));
    array_each (sighting, sightings->all)
        if (!entries[sighting->stack].samples++)
            entries[sighting->stack].first_ns = sighting->time_ns;
    for (size_t i = 0; i < count; i++)
        read_entries(counter, sightings, &sightings->stacks[i], &entries[i]);
    for (size_t i = 0; i < count; i++)
        add_watches(counter, &entries[i]);
    array_each (sighting, sightings->all)
        add_sighting(counter, sighting, &entries[sighting->stack],
                     sightings->stacks[sighting->stack].is_whole);
    for (size_t i = 0; i < count; i++)
        arrfree(entries[i].all);
    free(entries);
    struct counted_thread **threads = NULL;
    map_each (entry, counter->threads)
        arrput(threads, entry->value);
    rota_move_breakpoints(&counter->rota, threads);
    arrfree(threads);
}

void call_counter_meet_thread(struct call_counter *counter, uint32_t process, int tid, uint32_t id)
{
    struct counted_thread *thread = hmget(counter->threads, thread_key(process, tid));
    if (thread)
        thread->id = id;
}

/* Forgets all that was last seen before `oldest_ns`. */
static void sweep(struct call_counter *counter, uint64_t now, uint64_t oldest_ns)
{
    for (ptrdiff_t i = hmlen(counter->threads) - 1; i >= 0; i--) {
        struct counted_thread *thread = counter->threads[i].value;
        for (size_t j = arrlenu(thread->watches); j-- > 0;) {
            watch_end_interval(&thread->watches[j], now);
            write_rows(counter, thread, &thread->watches[j].rows);
            if (thread->watches[j].timer.last_inside_ns < oldest_ns)
                drop_watch(counter, thread, j);
        }
        if (thread->seen_ns < oldest_ns) {
            arrfree(thread->watches);
            free(thread);
            (void)hmdel(counter->threads, counter->threads[i].key);
        }
    }
    for (ptrdiff_t i = hmlen(counter->processes) - 1; i >= 0; i--) {
        struct counted_process *process = counter->processes[i].value;
        heat_age(&process->heat);
        if (process->seen_ns < oldest_ns) {
            heat_clear(&process->heat);
            free(process);
            (void)hmdel(counter->processes, counter->processes[i].key);
        }
    }
}

void call_counter_write(struct call_counter *counter, uint64_t start_ns)
{
    uint64_t now = monotonic_ns();
    counter->interval_start_ns = start_ns;
    sweep(counter, now, now > FORGET_NS ? now - FORGET_NS : 0);
}

void call_counter_finish(struct call_counter *counter)
{
    if (!counter)
        return;
    sweep(counter, monotonic_ns(), UINT64_MAX);
    hmfree(counter->threads);
    hmfree(counter->processes);
    free(counter);
}
