/* Adds a thread's Python frames to its sample, once user space has found its interpreter. */
#pragma once

#include "bpf/common.h"

#define CPYTHON_READ(walk, address, buffer, size)                                                  \
    (bpf_probe_read_user(buffer, size, (const void *)(address)) == 0)
#define CPYTHON_BOUNDED BOUNDED
#define CPYTHON_SHARED __noinline /* global, so that the verifier checks each once */
#include "cpython_walk.h"

#define REMEMBERED_CODE 2048
#define REMEMBERED_THREADS 256
#define SHORT_THREAD_LIST 8

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2048);
    __type(key, __u32);
    __type(value, struct cpython_process);
} interpreters SEC(".maps");

struct python_scratch {
    struct cpython_walk walk;
    __u64 pthread;
    __u64 threads_passed;
    bool met_new_code;
    __u32 code_met[REMEMBERED_CODE];
    struct {
        __u64 owner;
        __u64 state;
    } threads[REMEMBERED_THREADS]; /* those that lie far down their list */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __uint(value_size, sizeof(struct python_scratch));
} python_scratches SEC(".maps");

struct python_context {
    struct scratch *scratch;
    struct python_scratch *python;
};

static long try_next_thread(__u32 index, struct python_context *context)
{
    struct python_scratch *python = context->python;
    python->threads_passed = index;
    return !cpython_next_thread(&python->walk) ||
           cpython_enter_thread(&python->walk, python->walk.thread, python->pthread);
}

static __always_inline void find_thread_state(struct python_context *context)
{
    struct python_scratch *python = context->python;
    const struct sample_record *record = &context->scratch->record;
    __u64 slot = BOUNDED(record->tid, REMEMBERED_THREADS), owner = record->image + record->tid;
    if (python->threads[slot].owner == owner &&
        cpython_enter_thread(&python->walk, python->threads[slot].state, python->pthread))
        return;
    bpf_loop(MAX_CPYTHON_THREADS, try_next_thread, context, 0);
    if (python->walk.frame && python->threads_passed > SHORT_THREAD_LIST) {
        python->threads[slot].owner = owner;
        python->threads[slot].state = python->walk.thread;
    }
}

static long add_python_frame(__u32 index, struct python_context *context)
{
    struct scratch *scratch = context->scratch;
    struct sample_record *record = &scratch->record;
    struct python_scratch *python = context->python;
    struct cpython_walk *walk = &python->walk;
    if (!cpython_step(walk))
        return 1;
    __u64 at = record->kernel_words + record->native_words + record->interpreter_words;
    if (at + CPYTHON_FRAME_WORDS + 1 > MAX_CPYTHON_WORDS) {
        walk->flags = CPYTHON_TOO_DEEP;
        return 1;
    }

    __u64 *words = &scratch->words[BOUNDED(at, MAX_SAMPLE_WORDS)];
    if (walk->found[CPYTHON_CODE]) {
        __builtin_memcpy(words, walk->found, sizeof(walk->found));
        words += CPYTHON_FRAME_WORDS;
        record->interpreter_words += CPYTHON_FRAME_WORDS;
        record->hash = hash_mix(record->hash, walk->found[CPYTHON_POSITION]);

        __u64 mark = hash_mix(record->image, walk->code_print);
        __u32 *met = &python->code_met[BOUNDED(mark >> 32, REMEMBERED_CODE)];
        if (*met != (__u32)mark)
            python->met_new_code = true;
        *met = mark;
    }
    if (walk->anchor) {
        *words = walk->anchor | CPYTHON_ANCHOR;
        record->interpreter_words++;
        record->hash = hash_mix(record->hash, CPYTHON_ANCHOR);
    }
    return 0;
}

/* Call it after the native frames, or the registers, are in place. */
static __always_inline void add_python_frames(struct scratch *scratch, struct task_struct *task)
{
    struct sample_record *record = &scratch->record;
    const struct cpython_process *process = bpf_map_lookup_elem(&interpreters, &record->pid);
    struct python_scratch *python = array_element(&python_scratches, 0);
    if (!process || !python)
        return;
    struct python_context context = {scratch, python};
    python->walk.process = *process;
    python->pthread = BPF_CORE_READ(task, thread.fsbase);
    python->met_new_code = false;
    cpython_start(&python->walk);
    find_thread_state(&context);

    record->interpreter_words = 1;
    bpf_loop(MAX_CPYTHON_WORDS, add_python_frame, &context, 0);
    __u64 header = python->walk.process.tag | python->walk.flags;
    scratch->words[BOUNDED(record->kernel_words + record->native_words, MAX_SAMPLE_WORDS)] = header;
    record->hash = hash_mix(record->hash, header);
}

/* Whether user space should read this sample's code objects now, before they or the process go. */
static __always_inline bool python_frames_are_urgent(const struct sample_record *record)
{
    if (!record->interpreter_words)
        return false;
    const struct python_scratch *python = array_element(&python_scratches, 0);
    return python && python->met_new_code;
}
