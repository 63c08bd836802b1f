#include "capture/recorder/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/param.h>

#include "base/containers.h"
#include "capture/calls/counter.h"
#include "capture/recorder/kernel_frames.h"
#include "capture/recorder/locations.h"

#define MOST_WAITING_BATCHES 16

/* One or the other. They share a queue, as a batch frees modules that earlier sightings name. */
struct job {
    struct batch *batch;
    struct sightings sightings;
};

struct process_ids {
    uint32_t process, container;
};

struct recorder {
    struct broker *broker;
    struct writer *writer;
    struct originals *originals;
    struct locations *locations;
    struct recovery *recovery;
    struct kernel_frames *kernel;
    struct call_counter *calls;
    uint64_t started_ns;
    struct {
        uint32_t key; /* a serial */
        struct process_ids value;
    } * processes;
    uint32_t *stack;
    uint32_t nobody[NOBODY_COUNT]; /* their locations, once they are needed */

    pthread_t thread;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct module **met;
    struct job *queue;
    size_t waiting_batches;
    bool finishing, failed;
    struct error error;
};

static uint32_t write_thread(struct recorder *recorder, const struct batch_sample *sample)
{
    uint32_t process = hmget(recorder->processes, sample->process).process;
    struct thread_row thread = {process, sample->tid, sample->thread_name, sample->python_name};
    return writer_add_thread(recorder->writer, &thread);
}

static void write_sample(struct recorder *recorder, const struct batch_sample *sample,
                         const struct site *sites)
{
    struct process_ids ids = hmget(recorder->processes, sample->process);
    struct sample_row row = {
        .thread = write_thread(recorder, sample),
        .kind = sample->kind,
        .cut = sample->cut,
        .count = sample->count,
        .ns = sample->ns,
    };
    call_counter_meet_thread(recorder->calls, sample->process, sample->tid, row.thread);
    arrsetlen(recorder->stack, (size_t)sample->user_sites + sample->kernel_sites + 1);
    uint32_t *stack = recorder->stack;
    size_t depth = 0;
    struct counted_stack counted = {sample->pid, ids.container, sites, sample->user_sites};
    if (sample_is_cpu(sample->kind))
        recovery_count(recorder->recovery, &counted, sample->count);
    else if (sample_is_wait(sample->kind) && sample->kind != SAMPLE_WAIT_CPU)
        recovery_count_wait(recorder->recovery, &counted, sample->ns);
    for (; depth < sample->user_sites; depth++)
        stack[depth] = locations_get(recorder->locations, sites[depth]);
    if (depth && sample->may_skid) {
        struct site cause = locations_correct_skid(recorder->locations, sites[depth - 1]);
        if (cause.address != sites[depth - 1].address) {
            row.raw_leaf = stack[depth - 1];
            stack[depth - 1] = locations_get(recorder->locations, cause);
        }
    }
    if (sample_is_cpu(sample->kind))
        locations_count(recorder->locations, stack, depth, sample->count);

    bool in_interrupt = false;
    for (size_t i = 0; i < sample->kernel_sites; i++, depth++)
        stack[depth] = kernel_frames_get(recorder->kernel, sites[depth].address, &in_interrupt);
    if (!depth) /* the kernel gave no frames, as when kernel.perf_event_max_stack is 0 */
        stack[depth++] = kernel_frames_get(recorder->kernel, 0, &in_interrupt);
    if (in_interrupt && row.kind == SAMPLE_SYS)
        row.kind = SAMPLE_INTERRUPT;
    row.stack = writer_add_stack(recorder->writer, stack, depth);
    writer_add_sample(recorder->writer, &row);
}

static uint32_t location_of_nobody(struct recorder *recorder, enum nobody nobody)
{
    uint32_t *location = &recorder->nobody[nobody];
    if (!*location) {
        struct function_row function = {.name = nobody_name(nobody), .kind = KIND_NATIVE};
        struct frame_row frame = {.function = writer_add_function(recorder->writer, &function)};
        *location = writer_add_location(recorder->writer, &(struct location_row){0});
        writer_set_frames(recorder->writer, *location, &frame, 1);
    }
    return *location;
}

static void write_holding(struct recorder *recorder, struct holding_row row,
                          const struct batch_sample *sample, const struct site *sites)
{
    uint32_t container = hmget(recorder->processes, sample->process).container;
    recovery_count_held(recorder->recovery,
                        &(struct counted_stack){sample->pid, container, sites, sample->user_sites},
                        MAX(row.bytes, row.peak_bytes));
    arrsetlen(recorder->stack, (size_t)sample->user_sites + 1);
    size_t depth = 0;
    for (; depth < sample->user_sites; depth++)
        recorder->stack[depth] = locations_get(recorder->locations, sites[depth]);
    if (row.holder < NOBODY_COUNT)
        recorder->stack[depth++] = location_of_nobody(recorder, row.holder);
    row.thread = write_thread(recorder, sample);
    row.stack = writer_add_stack(recorder->writer, recorder->stack, depth);
    writer_add_holding(recorder->writer, &row);
}

static void write_samples(struct recorder *recorder, const struct batch *batch)
{
    size_t next = 0, first_held = arrlenu(batch->samples) - arrlenu(batch->holdings);
    for (; next < first_held; next++)
        write_sample(recorder, &batch->samples[next],
                     batch->sites + batch->samples[next].first_site);
    uint64_t start_ns = recorder->started_ns + batch->interval.start_ns;
    array_each (footprint, batch->footprints) {
        struct footprint_row row = footprint->row;
        row.process = hmget(recorder->processes, row.process).process;
        row.ns -= MIN(row.ns, start_ns);
        row.peak_ns -= MIN(row.peak_ns, start_ns);
        writer_add_footprint(recorder->writer, &row);
        for (size_t end = next + footprint->holding_count; next < end; next++)
            write_holding(recorder, batch->holdings[next - first_held], &batch->samples[next],
                          batch->sites + batch->samples[next].first_site);
    }
}

static void take_lines(void *locations, const struct module *module,
                       const struct recovered_lines *lines)
{
    locations_add_lines(locations, module, lines);
}

static void add_lines(struct recorder *recorder)
{
    recovery_apply(recorder->recovery, take_lines, recorder->locations);
    locations_flush(recorder->locations);
}

static int write_batch(struct recorder *recorder, const struct batch *batch, struct error *err)
{
    struct writer *writer = recorder->writer;
    writer_add_interval(writer, &batch->interval);
    array_each (process, batch->new_processes) {
        struct container_row container = {process->container, process->cgroup};
        struct process_row row = {process->pid, process->ns_pid, process->command,
                                  container.name ? writer_add_container(writer, &container) : 0,
                                  process->title};
        struct process_ids ids = {writer_add_process(writer, &row), row.container};
        hmput(recorder->processes, process->serial, ids);
    }
    write_samples(recorder, batch);
    call_counter_write(recorder->calls, recorder->started_ns + batch->interval.start_ns);
    array_each (name, batch->late_names)
        locations_rename(recorder->locations, name->unnamed, name->named);
    array_each (usage, batch->usage) {
        struct usage_row row = *usage;
        row.process = hmget(recorder->processes, usage->process).process;
        writer_add_usage(writer, &row);
    }
    array_each (compilation, batch->compilations) {
        struct compilation_row row = *compilation;
        row.process = hmget(recorder->processes, compilation->process).process;
        if (row.process)
            writer_add_compilation(writer, &row);
    }
    array_each (throttling, batch->throttlings) {
        struct container_row container = {throttling->name, throttling->cgroup};
        writer_add_throttling(writer, writer_add_container(writer, &container), throttling->ns);
    }
    array_each (note, batch->notes) {
        uint32_t id = writer_add_note(writer, note->code, note->message);
        if (note->pid)
            writer_add_note_subject(writer, id, note->pid, note->name);
    }

    array_each (serial, batch->ended_processes)
        (void)hmdel(recorder->processes, *serial);
    array_each (module, batch->retired_modules) {
        locations_forget(recorder->locations, *module);
        originals_forget(recorder->originals, *module);
        module_free(*module, recorder->broker);
    }
    add_lines(recorder);
    originals_turn(recorder->originals);
    return writer_commit(writer, err);
}

static int do_job(struct recorder *recorder, struct job *job, struct error *err)
{
    if (!job->batch) {
        call_counter_follow(recorder->calls, &job->sightings);
        sightings_clear(&job->sightings);
        return 0;
    }
    int result = write_batch(recorder, job->batch, err);
    batch_free(job->batch);
    malloc_trim(0);
    return result;
}

static void *run(void *context)
{
    struct recorder *recorder = context;
    pthread_mutex_lock(&recorder->lock);
    while (recorder->met || arrlen(recorder->queue) || !recorder->finishing) {
        if (recorder->met) {
            struct module **met = recorder->met;
            recorder->met = NULL;
            pthread_mutex_unlock(&recorder->lock);
            originals_prepare(recorder->originals, met);
            arrfree(met);
            pthread_mutex_lock(&recorder->lock);
            continue;
        }
        if (!arrlen(recorder->queue)) {
            pthread_cond_wait(&recorder->changed, &recorder->lock);
            continue;
        }
        struct job job = recorder->queue[0];
        arrdel(recorder->queue, 0);
        recorder->waiting_batches -= job.batch != NULL;
        pthread_cond_broadcast(&recorder->changed);
        pthread_mutex_unlock(&recorder->lock);

        struct error err;
        bool failed = do_job(recorder, &job, &err) != 0;

        pthread_mutex_lock(&recorder->lock);
        if (failed && !recorder->failed)
            recorder->error = err;
        recorder->failed |= failed;
    }
    pthread_mutex_unlock(&recorder->lock);
    return NULL;
}

static uint64_t find_entry(void *locations, struct site site)
{
    return locations_find_entry(locations, site);
}

static uint32_t locate_entry(void *locations, struct site entry, uint64_t *prologue_end)
{
    return locations_of_entry(locations, entry, prologue_end);
}

static uint64_t find_call(void *locations, struct site caller, uint64_t entry)
{
    return locations_find_call(locations, caller, entry);
}

struct recorder *recorder_start(const struct recorder_parts *parts, struct error *err)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    recorder->broker = parts->broker;
    recorder->writer = parts->writer;
    recorder->recovery = parts->recovery;
    recorder->originals = parts->originals;
    recorder->started_ns = parts->started_ns;
    recorder->locations = locations_new(parts->broker, parts->originals, parts->writer);
    recorder->kernel = kernel_frames_new(parts->broker, parts->writer);
    struct call_namer namer = {find_entry, locate_entry, find_call, recorder->locations};
    recorder->calls = call_counter_new(parts->broker, parts->writer, &namer, parts->hz);
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_cond_init(&recorder->changed, NULL);
    errno = pthread_create(&recorder->thread, NULL, run, recorder);
    if (!errno)
        return recorder;
    error_set_errno(err, "cannot start the recording thread");
    recorder->finishing = true;
    recorder_free(recorder);
    return NULL;
}

static int outcome(const struct recorder *recorder, struct error *err)
{
    if (recorder->failed && err)
        *err = recorder->error;
    return recorder->failed ? -1 : 0;
}

void recorder_prepare(struct recorder *recorder, struct module **modules)
{
    if (!modules)
        return;
    pthread_mutex_lock(&recorder->lock);
    array_each (module, modules)
        arrput(recorder->met, *module);
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->lock);
    arrfree(modules);
}

void recorder_follow(struct recorder *recorder, struct sightings sightings)
{
    if (!sightings.all)
        return;
    pthread_mutex_lock(&recorder->lock);
    arrput(recorder->queue, (struct job){.sightings = sightings});
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->lock);
}

int recorder_submit(struct recorder *recorder, struct batch *batch, struct error *err)
{
    pthread_mutex_lock(&recorder->lock);
    while (recorder->waiting_batches >= MOST_WAITING_BATCHES)
        pthread_cond_wait(&recorder->changed, &recorder->lock);
    arrput(recorder->queue, (struct job){.batch = batch});
    recorder->waiting_batches++;
    pthread_cond_broadcast(&recorder->changed);
    int result = outcome(recorder, err);
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

int recorder_finish(struct recorder *recorder, struct error *err)
{
    if (!recorder->finishing) {
        pthread_mutex_lock(&recorder->lock);
        recorder->finishing = true;
        pthread_cond_broadcast(&recorder->changed);
        pthread_mutex_unlock(&recorder->lock);
        pthread_join(recorder->thread, NULL);
    }
    call_counter_finish(recorder->calls);
    recorder->calls = NULL;
    return outcome(recorder, err);
}

int recorder_commit_lines(struct recorder *recorder, struct error *err)
{
    add_lines(recorder);
    return writer_commit(recorder->writer, err);
}

void recorder_conclude(struct recorder *recorder, const struct explanation *explanation)
{
    add_lines(recorder);
    if (explanation)
        explanation_write(explanation, recorder->writer);
    recovery_write_notes(recorder->recovery, recorder->writer);
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    recorder_finish(recorder, NULL);
    locations_free(recorder->locations);
    kernel_frames_free(recorder->kernel);
    hmfree(recorder->processes);
    arrfree(recorder->stack);
    arrfree(recorder->queue);
    free(recorder);
}
