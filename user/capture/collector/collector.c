#include "capture/collector/collector.h"

#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "broker/perf_events.h"
#include "capture/collector/blocked.h"
#include "capture/collector/python_frames.h"
#include "capture/collector/rules.h"
#include "capture/collector/stack_copy.h"
#include "capture/collector/thread_names.h"
#include "capture/collector/unnamed.h"
#include "capture/collector/unwind.h"
#include "capture/collector/usage.h"
#include "capture/collector/waits.h"
#include "process/find_python.h"
#include "process/jit_code.h"
#include "process/locate.h"
#include "process/python.h"

#define PERF_MAP_POLL_NS (20 * NS_PER_MS)

struct generation {
    struct batch *batch;
    struct {
        uint64_t key; /* a hash */
        size_t value; /* its sample in the batch */
    } * by_hash;
};

struct collector {
    struct process_table *processes;
    struct events *events;
    struct sampler_callbacks callbacks;
    struct sampler *sampler; /* NULL in reduced mode, as is the next */
    struct rules *rules;
    struct stack_copies *copies;
    struct python_frames *python;
    struct thread_names *names;
    struct snapshot *snapshot; /* if there is one, it gets every stack */
    struct waits *waits;       /* NULL if not measured, as are the next two */
    struct blocked_meter *blocked;
    struct usage_meter *usage;
    struct batch *wait_stack; /* holds the sites of one wait, on their way to `waits` */
    struct module **met;
    struct collector_options options;
    int threads_link, blocked_clocks;
    struct generation generations[2];
    struct sampler_totals reported;
    uint64_t turned_ns;
    uint64_t perf_maps_read_ns;
    bool has_perf_maps;
};

struct lesson {
    struct rules *rules;
    const struct process *process;
    uint64_t image;
};

static void teach(void *context, uint64_t address, const struct mapping *mapping, struct site site)
{
    const struct lesson *lesson = context;
    rules_teach(lesson->rules, lesson->process, lesson->image, address, mapping, site);
}

static enum stack_cut finish_copy(struct collector *collector, struct process *process,
                                  const struct sample_record *record, const uint64_t *registers,
                                  struct native_frame *frames, size_t *count)
{
    struct lesson lesson = {collector->rules, process, record->image};
    struct unwind_input input = {
        .process = process,
        .time_ns = record->time_ns,
        .known = ~0U,
        .in_system_call = record->in_system_call,
        .first_sp = record->first_sp,
        .stack = stack_copies_reader(collector->copies, record->cpu, record->time_ns),
        /* An old sample's addresses may have changed their meaning since. */
        .met = collector->rules && record->time_ns >= process->mappings.replaced_ns ? teach : NULL,
        .context = &lesson,
    };
    memcpy(&input.registers, registers, sizeof(input.registers));
    enum stack_cut cut = unwind_copy(&input, frames, count);
    uint64_t copied =
        collector->options.reduced ? REDUCED_STACK_BYTES : MAX_COPIED_PAGES * PAGE_BYTES;
    bool past_copy = frames[*count - 1].sp - frames[0].sp >= copied - 2 * PAGE_BYTES;
    return cut == CUT_UNREADABLE && past_copy ? CUT_TOO_DEEP : cut;
}

/* Tells recovery and the recording thread at once, as both may need the process alive. */
static void meet(struct collector *collector, struct process *process, struct site site)
{
    struct module *module = site.module;
    if (!module || crash_cause(&module->unwinding_crash))
        return;
    recovery_meet(collector->options.recovery, process, site);
    if (module->was_met)
        return;
    module->was_met = true;
    if (module->kind == MODULE_JIT_OBJECT)
        module->python = python_use(python_of(process));
    if (module->python)
        arrput(collector->met, module);
}

struct module **collector_take_met(struct collector *collector)
{
    struct module **met = collector->met;
    collector->met = NULL;
    return met;
}

/* Adds the sites of the native and Python frames to the batch. */
static void add_sites(struct collector *collector, struct batch *batch, struct batch_sample *sample,
                      struct process *process, const struct python_stack *stack)
{
    const struct native_frame *frames = stack->frames;
    size_t first = arrlenu(batch->sites);
    for (size_t count = stack->count; count--;) {
        const struct mapping *mapping;
        struct site site =
            process_locate(process, frames[count].address, sample->time_ns, &mapping);
        if (!site.module)
            site.address = frames[count].address;
        arrput(batch->sites, site);
        sample->user_sites++;
    }
    python_frames_merge(collector->python, process, stack, batch, sample);
    for (size_t i = first; i < arrlenu(batch->sites); i++)
        meet(collector, process, batch->sites[i]);
    if (sample->user_sites)
        thread_names_meet(collector->names, sample, batch->sites + first);
}

/* `kept` counts CPU samples only. */
static void count_samples(struct batch_sample *sample, uint64_t count, uint64_t *kept)
{
    if (sample->kind == SAMPLE_MINOR_FAULT)
        count *= MINOR_FAULT_PERIOD;
    else if (sample->kind == SAMPLE_MAJOR_FAULT)
        count *= MAJOR_FAULT_PERIOD;
    else
        *kept += count;
    sample->count += count;
}

static struct batch *empty_wait_stack(struct collector *collector)
{
    if (collector->wait_stack->sites)
        arrdeln(collector->wait_stack->sites, 0, arrlenu(collector->wait_stack->sites));
    return collector->wait_stack;
}

/* The stack of a thread that is off its CPU holds still, so it is read where it is. */
static void unwind_listed(void *context, const struct thread_record *thread, uint64_t time_ns,
                          struct wait_stack *stack)
{
    struct collector *collector = context;
    struct process *process = process_table_get(collector->processes, (int)thread->pid, time_ns);
    struct unwind_input input = {
        .process = process,
        .time_ns = time_ns,
        .registers = thread->registers,
        .known = thread->known,
        .in_system_call = thread->call >= 0,
        .first_sp = thread->first_sp,
        .stack = stack_copies_of_still(collector->copies, process_memory(process)),
    };
    struct native_frame frames[MAX_NATIVE_FRAMES];
    size_t count = 0;
    stack->sample = (struct batch_sample){
        .process = process->identity.serial,
        .pid = (int)thread->pid,
        .tid = (int)thread->tid,
        .cut = thread->known ? unwind_copy(&input, frames, &count) : CUT_NONE,
        .time_ns = time_ns,
    };
    memcpy(stack->sample.thread_name, thread->name, sizeof(thread->name) - 1);
    uint64_t words[MAX_CPYTHON_WORDS];
    struct python_stack python = {frames, count, words, 0};
    struct python_thread sought = {(int)thread->tid, time_ns, !thread->is_off_cpu};
    python.word_count =
        python_frames_read(collector->python, process, sought, frames, count, words);
    add_sites(collector, empty_wait_stack(collector), &stack->sample, process, &python);
    stack->sites = collector->wait_stack->sites;
}

static bool unwind_blocked(void *context, const struct waiter *waiter, struct wait_stack *stack)
{
    struct thread_record thread = {
        .pid = waiter->pid,
        .tid = waiter->tid,
        .is_off_cpu = true,
        .call = waiter->in_system_call ? 0 : -1, /* which one does not matter */
        .first_sp = waiter->first_sp,
        .known = 1U << REGISTER_IP | 1U << REGISTER_SP | 1U << REGISTER_FP,
        .registers.value =
            {[REGISTER_IP] = waiter->ip, [REGISTER_SP] = waiter->sp, [REGISTER_FP] = waiter->fp},
    };
    memcpy(thread.name, waiter->thread_name, sizeof(thread.name));
    if (waiter->has_user_stack)
        unwind_listed(context, &thread, waiter->since_ns, stack);
    return waiter->has_user_stack;
}

static bool has_interpreter(const struct site *sites)
{
    array_each (site, sites)
        if (site->module && site->module->cpython)
            return true;
    return false;
}

static void on_sample(void *context, const struct sample_record *record, const uint64_t *words)
{
    static const enum stack_cut cuts[] = {
        [STACK_NO_RULE] = CUT_NO_RULE,       [STACK_TOO_DEEP] = CUT_TOO_DEEP,
        [STACK_UNREADABLE] = CUT_UNREADABLE, [STACK_NO_ROOM] = CUT_NO_ROOM,
        [STACK_32_BIT] = CUT_32_BIT,
    };
    static const enum sample_kind kinds[] = {
        [EVENT_USER] = SAMPLE_USER,
        [EVENT_SYS] = SAMPLE_SYS,
        [EVENT_MINOR_FAULT] = SAMPLE_MINOR_FAULT,
        [EVENT_MAJOR_FAULT] = SAMPLE_MAJOR_FAULT,
    };
    struct collector *collector = context;
    struct generation *generation = &collector->generations[record->generation & 1];
    bool is_wait = record->event >= EVENT_WAIT;
    if (collector->snapshot && (!snapshot_wants(collector->snapshot, (int)record->tid) ||
                                (!is_wait && record->event > EVENT_SYS)))
        return;
    struct batch *batch =
        is_wait || collector->snapshot ? empty_wait_stack(collector) : generation->batch;
    events_catch_up(collector->events, record->time_ns);
    struct process *process =
        process_table_get(collector->processes, (int)record->pid, record->time_ns);
    process = process_table_sampled(collector->processes, process, record);

    struct batch_sample sample = {
        .process = process->identity.serial,
        .pid = (int)record->pid,
        .tid = (int)record->tid,
        .kind = is_wait ? SAMPLE_WAIT_OTHER : kinds[record->event],
        .cut = cuts[record->stack],
        .time_ns = record->time_ns,
        .may_skid = record->event == EVENT_USER,
        .first_site = arrlenu(batch->sites),
        .kernel_sites = record->kernel_words,
    };
    memcpy(sample.thread_name, record->thread_name, sizeof(sample.thread_name) - 1);

    const uint64_t *native = words + record->kernel_words;
    struct native_frame frames[MAX_NATIVE_FRAMES];
    struct python_stack stack = {(const struct native_frame *)native,
                                 record->native_words * sizeof(*native) / sizeof(*frames),
                                 native + record->native_words, record->interpreter_words};
    if (record->stack == STACK_COPIED) {
        sample.cut = finish_copy(collector, process, record, native, frames, &stack.count);
        stack.frames = frames;
    }
    uint64_t read_later[MAX_CPYTHON_WORDS];
    if (collector->snapshot && !collector->sampler && stack.count) {
        struct python_thread thread = {sample.tid, record->time_ns, true};
        stack.words = read_later;
        stack.word_count = python_frames_read(collector->python, process, thread, stack.frames,
                                              stack.count, read_later);
    }
    add_sites(collector, batch, &sample, process, &stack);
    for (size_t i = record->kernel_words; i--;) /* all but the first are return addresses */
        arrput(batch->sites, ((struct site){NULL, words[i] - (i > 0)}));
    if (collector->snapshot) {
        snapshot_offer(collector->snapshot, &(struct wait_stack){sample, batch->sites, false},
                       is_wait ? record->event - EVENT_WAIT : WAIT_CPU);
        return;
    }
    if (is_wait) {
        /* The kernel walks no Python frames until it has been told of the interpreter. */
        bool is_partial = !record->interpreter_words && has_interpreter(batch->sites);
        waits_started(collector->waits, &(struct wait_stack){sample, batch->sites, is_partial},
                      record->event - EVENT_WAIT);
        return;
    }
    /* One that does not count is kept until the turn, as its repeats may. */
    bool counts = span_holds(span_read(collector->options.marks), record->time_ns);
    if (record->stack == STACK_COPIED) {
        count_samples(&sample, counts, &batch->interval.walked_from_copy);
    } else {
        count_samples(&sample, counts, &batch->interval.walked_in_kernel);
        hmput(generation->by_hash, record->hash, arrlenu(batch->samples));
    }
    arrput(batch->samples, sample);
}

static void on_other(void *context, const void *record)
{
    struct collector *collector = context;
    uint8_t type = *(const uint8_t *)record;
    if (type == RECORD_STACK_PAGE) {
        stack_copies_add(collector->copies, record);
    } else if (type == RECORD_WAIT_END && collector->waits) {
        waits_ended(collector->waits, record);
    } else if (type == RECORD_WAITER_EXIT && collector->waits) {
        waits_thread_exited(collector->waits, &((const struct waiter_exit_record *)record)->waiter);
    } else if (type == RECORD_USAGE && collector->usage) {
        events_catch_up(collector->events, ((const struct usage_record *)record)->time_ns);
        usage_thread_exited(collector->usage, record);
    } else if (type == RECORD_BLOCKED_CLOCK && collector->blocked) {
        events_catch_up(collector->events, ((const struct blocked_clock_record *)record)->time_ns);
        blocked_program_ended(collector->blocked, record);
    }
}

static void on_repeats(void *context, unsigned number, uint64_t hash, uint64_t count)
{
    struct generation *generation = &((struct collector *)context)->generations[number];
    ptrdiff_t found = hmgeti(generation->by_hash, hash);
    if (found < 0) {
        generation->batch->interval.lost += count;
        return;
    }
    count_samples(&generation->batch->samples[generation->by_hash[found].value], count,
                  &generation->batch->interval.walked_in_kernel);
}

struct collector *collector_new(const struct descriptors *maps, struct process_table *processes,
                                struct events *events, const struct collector_options *options,
                                struct error *err)
{
    struct collector *collector = xcalloc(1, sizeof(*collector));
    collector->callbacks = (struct sampler_callbacks){on_sample, on_other, on_repeats, collector};
    collector->processes = processes;
    collector->events = events;
    collector->options = *options;
    collector->threads_link = maps->fds[LINK_THREADS];
    collector->blocked_clocks = maps->fds[MAP_BLOCKED_CLOCKS];
    collector->wait_stack = batch_new();
    if (options->waits)
        collector->waits = waits_new(&(struct waits_source){maps->fds[MAP_WAITERS], options->marks,
                                                            unwind_blocked, collector});
    collector->copies = stack_copies_new();
    collector->python = python_frames_new(maps->count ? maps->fds[MAP_INTERPRETERS] : -1, processes,
                                          options->is_snapshot);
    collector->names = thread_names_new(processes, options->scope->kind != SCOPE_PROCESSES);
    if (options->is_snapshot)
        collector->snapshot = snapshot_new(&(struct snapshot_source){
            {maps->count ? maps->fds[LINK_THREAD_STATES] : -1, options->scope, processes},
            maps->count || options->reduced,
            unwind_listed,
            collector});
    collector->generations[0].batch = batch_new();
    collector->generations[1].batch = batch_new();
    if (!maps->count)
        return collector;
    collector->sampler = sampler_new(maps, &collector->callbacks, err);
    collector->rules = collector->sampler ? rules_new(maps, collector->sampler, err) : NULL;
    if (collector->rules)
        return collector;
    collector_free(collector);
    return NULL;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    for (size_t i = 0; i < COUNT_OF(collector->generations); i++) {
        batch_free(collector->generations[i].batch);
        hmfree(collector->generations[i].by_hash);
    }
    batch_free(collector->wait_stack);
    arrfree(collector->met);
    waits_free(collector->waits);
    blocked_free(collector->blocked);
    usage_free(collector->usage);
    snapshot_free(collector->snapshot);
    thread_names_free(collector->names);
    python_frames_free(collector->python);
    rules_free(collector->rules);
    sampler_free(collector->sampler);
    stack_copies_free(collector->copies);
    free(collector);
}

int collector_fd(const struct collector *collector)
{
    return collector->sampler ? sampler_fd(collector->sampler) : -1;
}

void collector_set_running(struct collector *collector, bool running)
{
    if (collector->sampler)
        sampler_set_running(collector->sampler, running);
    else if (collector->options.reduced && running)
        reduced_start(collector->options.reduced, &collector->callbacks);
    else if (collector->options.reduced)
        reduced_stop(collector->options.reduced);
    if (running && (collector->options.usage || collector->waits))
        collector->usage =
            usage_new(collector->threads_link, collector->processes, collector->options.usage);
    if (running && collector->waits)
        collector->blocked =
            blocked_new(collector->blocked_clocks, collector->processes, collector->usage);
}

static void follow_perf_maps(struct collector *collector)
{
    uint64_t now = monotonic_ns();
    if (now - collector->perf_maps_read_ns < PERF_MAP_POLL_NS / 2)
        return;
    collector->perf_maps_read_ns = now;
    collector->has_perf_maps = false;
    struct process **all = process_table_all(collector->processes);
    array_each (process, all)
        collector->has_perf_maps |= !(*process)->ended_ns && jit_code_follow_perf_map(*process);
    arrfree(all);
}

uint64_t collector_read(struct collector *collector)
{
    events_catch_up(collector->events, monotonic_ns());
    follow_perf_maps(collector);
    if (collector->sampler) {
        rules_withdraw_stale(collector->rules);
        python_frames_follow(collector->python);
        sampler_read(collector->sampler);
        follow_perf_maps(collector);
        rules_withdraw_stale(collector->rules);
    }
    uint64_t for_waits = collector->waits ? waits_poll(collector->waits) : UINT64_MAX;
    if (collector->blocked && span_read(collector->options.marks).start_ns == SPAN_UNMARKED)
        blocked_skip(collector->blocked, monotonic_ns());
    uint64_t for_maps = collector->has_perf_maps ? PERF_MAP_POLL_NS : 10 * PERF_MAP_POLL_NS;
    uint64_t for_names = thread_names_poll(collector->names);
    uint64_t soonest = for_waits < for_maps ? for_waits : for_maps;
    return for_names < soonest ? for_names : soonest;
}

bool collector_advance(struct collector *collector)
{
    events_catch_up(collector->events, monotonic_ns());
    return snapshot_advance(collector->snapshot);
}

struct thread_status *collector_finish_snapshot(struct collector *collector)
{
    return snapshot_finish(collector->snapshot, collector->generations[0].batch);
}

/* A JIT may list its code some time after it has run. CPython's own gets no frame. */
static void locate_again(struct collector *collector, struct batch *batch,
                         struct batch_sample *sample, struct process *process)
{
    for (size_t i = sample->user_sites; i-- > 0;) {
        struct site *site = &batch->sites[sample->first_site + i];
        const struct mapping *mapping;
        if (site->module)
            continue;
        struct site found = process_locate(process, site->address, sample->time_ns, &mapping);
        if (!found.module && mapping)
            found = jit_code_await_name(process, site->address, sample->time_ns);
        if (found.module)
            *site = found;
        meet(collector, process, found);
        if (found.module && found.module->is_cpythons && sample->user_sites > 1) {
            size_t after = (size_t)--sample->user_sites + sample->kernel_sites - i;
            memmove(site, site + 1, after * sizeof(*site));
            sample->may_skid &= i < sample->user_sites;
        }
    }
}

static void drop_empty_samples(struct batch *batch)
{
    size_t kept = 0;
    array_each (sample, batch->samples)
        if (sample->count || sample->ns)
            batch->samples[kept++] = *sample;
    if (batch->samples)
        arrsetlen(batch->samples, kept);
}

static bool has_unnamed_code(const struct batch *batch, const struct batch_sample *sample)
{
    for (size_t i = 0; i < sample->user_sites; i++) {
        const struct module *module = batch->sites[sample->first_site + i].module;
        if (!module || module->kind == MODULE_UNNAMED)
            return true;
    }
    return false;
}

static void complete_samples(struct collector *collector, struct batch *batch)
{
    struct {
        struct process *key;
        bool value;
    } *with_unnamed_code = NULL;
    array_each (sample, batch->samples) {
        struct process *process =
            process_table_get(collector->processes, sample->pid, sample->time_ns);
        sample->process = process->identity.serial;
        locate_again(collector, batch, sample, process);
        if (has_unnamed_code(batch, sample))
            hmput(with_unnamed_code, process, true);
        process_table_introduce(collector->processes, process, sample->thread_name,
                                &batch->new_processes);
    }
    map_each (entry, with_unnamed_code)
        unnamed_add_note(batch, entry->key, collector->options.scope->starts_at_exec);
    hmfree(with_unnamed_code);
    struct process **all = process_table_all(collector->processes);
    array_each (process, all)
        jit_code_name_late(*process, &batch->late_names);
    arrfree(all);
}

struct farewell {
    struct rules *rules;
    struct python_frames *python;
    struct batch *batch;
};

static void forget_process(void *context, struct process *process)
{
    struct farewell *farewell = context;
    if (farewell->rules)
        rules_forget(farewell->rules, process);
    python_frames_forget(farewell->python, process);
    if (process->recorded)
        arrput(farewell->batch->ended_processes, process->identity.serial);
}

static void report_totals(struct collector *collector, struct batch *batch)
{
    struct sampler_totals totals =
        collector->sampler ? sampler_totals(collector->sampler)
                           : (struct sampler_totals){.lost = events_lost(collector->events)};
    if (collector->snapshot) /* it waits for another sample in place of one that is lost */
        totals.lost = 0;
    batch->interval.lost += totals.lost - collector->reported.lost;
    batch->interval.counted_ns = totals.counted_ns - collector->reported.counted_ns;
    batch->interval.cache_misses = totals.cache_misses - collector->reported.cache_misses;
    if (totals.lost > collector->reported.lost)
        batch_add_note(batch, "samples_lost",
                       "Samples were lost because jitline did not read them in time. Lower the "
                       "rate with -F, or give jitline a CPU.");
    if (totals.lost_targets)
        batch_add_note(batch, "too_many_processes",
                       "The targets had more children at once than jitline can follow, and some "
                       "were not sampled. Profile their cgroup instead.");
    if (events_throttles(collector->events))
        batch_add_note(batch, "throttled",
                       "The kernel slowed the sampling, so times are too low, though shares hold. "
                       "Lower -F below kernel.perf_event_max_sample_rate.");
    collector->reported = totals;
}

struct batch *collector_turn(struct collector *collector, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t now = monotonic_ns();
    events_catch_up(collector->events, now);
    int64_t blocked_ns =
        collector->blocked ? blocked_turn(collector->blocked, end_ns, end_ns - start_ns) : -1;
    struct generation *ended =
        &collector->generations[collector->sampler ? sampler_turn(collector->sampler) : 0];
    struct batch *batch = ended->batch;
    batch->interval.blocked_ns = blocked_ns;
    ended->batch = batch_new();
    hmfree(ended->by_hash);

    if (collector->waits)
        waits_flush(collector->waits, batch, end_ns);
    drop_empty_samples(batch);
    complete_samples(collector, batch);
    thread_names_turn(collector->names, batch);
    if (collector->usage)
        usage_flush(collector->usage, batch);
    report_totals(collector, batch);
    python_frames_turn(collector->python, batch);
    /* What ended before the last turn can have no sample in the generation that is under way. */
    struct farewell farewell = {collector->rules, collector->python, batch};
    process_table_sweep(collector->processes, collector->turned_ns, forget_process, &farewell);
    collector->turned_ns = now;
    return batch;
}
