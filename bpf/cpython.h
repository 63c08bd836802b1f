/* Adds a thread's Python frames to its sample, once user space has found its interpreter. */
#pragma once

#include "bpf/common.h"
#include "bpf/scope.h"

#define CPYTHON_READ(walk, address, buffer, size)                                                  \
    (bpf_probe_read_user(buffer, size, (const void *)(address)) == 0)
#define CPYTHON_READ_FRAME read_python_frame
#define CPYTHON_BOUNDED BOUNDED
#define CPYTHON_SHARED __noinline /* global, so that the verifier checks each once */
#define CPYTHON_READER struct window
struct cpython_walk;
static __always_inline bool read_python_frame(struct cpython_walk *walk, __u64 frame);
#include "cpython_walk.h"

#define REMEMBERED_CODE 2048
#define REMEMBERED_THREADS 256
#define LONGEST_TEXT_BYTES 4096
#define SHORT_THREAD_LIST 8
#define SHORT_FRAME_BYTES 80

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
    __u64 cursor, frames_end; /* in the sample's words */
    bool has_new_code, left_code_undescribed;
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

/* From 3.11, a caller's frame mostly lies just below its callee's, so one read has several. */
static __always_inline bool read_python_frame(struct cpython_walk *walk, __u64 frame)
{
    struct window *window = &walk->reader;
    __u64 size = walk->process.layout.frame_bytes;
    if (size <= SHORT_FRAME_BYTES) {
        if (!window_holds(window, frame, size) && walk->callee - frame < WINDOW_BYTES / 2)
            window_move(window, frame, frame + size - WINDOW_BYTES, frame + size);
        if (window_holds(window, frame, size)) {
            const __u64 *words = window_at(window, frame);
#pragma unroll
            for (int i = 0; i < SHORT_FRAME_BYTES / 8; i++)
                ((__u64 *)walk->frame_block.bytes)[i] = words[i];
            return true;
        }
    }
    return cpython_read_block(walk, frame, &walk->frame_block, size);
}

static __always_inline __u64 words_used(const struct sample_record *record)
{
    return record->kernel_words + record->native_words + record->interpreter_words;
}

/* A forked child runs Python from its first moment, with its parent's interpreter. */
static __always_inline const struct cpython_process *find_interpreter(struct task_struct *task,
                                                                      __u32 pid)
{
    const struct cpython_process *process = bpf_map_lookup_elem(&interpreters, &pid);
    if (process || !(task->group_leader->flags & PF_FORKNOEXEC))
        return process;
    __u32 parent = visible_process_id(task->real_parent);
    return bpf_map_lookup_elem(&interpreters, &parent);
}

static long try_next_thread(__u32 index, struct python_context *context)
{
    struct python_scratch *python = context->python;
    python->threads_passed = index;
    return !cpython_next_thread(&python->walk) ||
           cpython_enter_thread(&python->walk, python->walk.thread, python->pthread);
}

/*
 * A thread that has entered a subinterpreter has frames in two states, and the newer interpreter's
 * come first. So only a state of the newest interpreter can be remembered.
 */
static __always_inline void find_thread_state(struct python_context *context)
{
    struct python_scratch *python = context->python;
    struct cpython_walk *walk = &python->walk;
    const struct sample_record *record = &context->scratch->record;
    __u64 newest = walk->interpreter, slot = BOUNDED(record->tid, REMEMBERED_THREADS);
    __u64 owner = hash_mix(record->image + record->tid, newest);
    if (python->threads[slot].owner == owner &&
        cpython_enter_thread(walk, python->threads[slot].state, python->pthread))
        return;
    bpf_loop(MAX_CPYTHON_THREADS, try_next_thread, context, 0);
    if (walk->frame && python->threads_passed > SHORT_THREAD_LIST &&
        walk->interpreter == cpython_word(walk, newest + walk->process.layout.interpreter_next)) {
        python->threads[slot].owner = owner;
        python->threads[slot].state = walk->thread;
    }
}

/* Whether the code of this frame is yet to be described. */
static __always_inline bool is_new_code(struct python_context *context, const __u64 *frame,
                                        bool remember)
{
    __u64 print = frame[CPYTHON_POSITION] & ~CPYTHON_INDEX_MASK;
    __u64 mark = hash_mix(hash_mix(context->scratch->record.image, print), frame[CPYTHON_GLOBALS]);
    __u32 *met = &context->python->code_met[BOUNDED(mark >> 32, REMEMBERED_CODE)];
    bool is_new = *met != (__u32)mark;
    if (remember)
        *met = mark;
    return is_new;
}

static long add_python_frame(__u32 index, struct python_context *context)
{
    struct scratch *scratch = context->scratch;
    struct sample_record *record = &scratch->record;
    struct python_scratch *python = context->python;
    struct cpython_walk *walk = &python->walk;
    if (!cpython_step(walk))
        return 1;
    __u64 at = words_used(record);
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
        python->has_new_code |= is_new_code(context, walk->found, false);
    }
    if (walk->anchor) {
        *words = walk->anchor | CPYTHON_ANCHOR;
        record->interpreter_words++;
        record->hash = hash_mix(record->hash, CPYTHON_ANCHOR);
    }
    return 0;
}

/* Adds a text of a description: an empty one if `object` is 0. False if it cannot. */
__noinline int add_python_text(struct scratch *scratch, struct cpython_walk *walk, __u64 object,
                               int is_string)
{
    if (!scratch || !walk)
        return false;
    walk->text = (struct cpython_text){0};
    if (object && !cpython_find_text(walk, object, is_string))
        return false;
    __u64 at = words_used(&scratch->record), size = walk->text.size;
    asm volatile("" : "+r"(at));
    if (size >= LONGEST_TEXT_BYTES || at >= MAX_CPYTHON_WORDS - LONGEST_TEXT_BYTES / sizeof(__u64))
        return false;
    __u64 *words = &scratch->words[at];
    words[0] = walk->text.character_bytes << 32 | size;
    scratch->record.interpreter_words += 1 + (size + sizeof(__u64) - 1) / sizeof(__u64);
    return CPYTHON_READ(walk, walk->text.address, words + 1, BOUNDED(size, LONGEST_TEXT_BYTES));
}

/* Adds a description, or part of one if it returns false. */
__noinline int describe_python_code(struct scratch *scratch, struct cpython_walk *walk, __u64 code,
                                    __u64 globals)
{
    if (!scratch || !walk)
        return false;
    const struct cpython_layout *layout = &walk->process.layout;
    const struct cpython_block *block = &walk->code_block;
    if (!cpython_read_block(walk, code, &walk->code_block, layout->code_bytes))
        return false;
    __u64 *words = &scratch->words[BOUNDED(words_used(&scratch->record), MAX_SAMPLE_WORDS)];
    words[0] = walk->code_print;
    words[1] = (__u32)cpython_field(block, layout->code_first_line);
    scratch->record.interpreter_words += 2;

    /* A frame that is being linked may lead anywhere, but hardly to two objects of one type. */
    __u64 name = cpython_field(block, layout->code_name);
    __u64 file = cpython_field(block, layout->code_file);
    __u64 string_type = cpython_word(walk, name + layout->object_type);
    if (!string_type || cpython_word(walk, file + layout->object_type) != string_type ||
        !add_python_text(scratch, walk, name, true) ||
        !add_python_text(scratch, walk, file, true) ||
        !add_python_text(scratch, walk, cpython_field(block, layout->code_lines), false))
        return false;

    __u64 entry = cpython_find_entries(walk, globals).first_key;
    __u64 key = cpython_word(walk, entry), value = cpython_word(walk, entry + sizeof(__u64));
    if (cpython_word(walk, key + layout->object_type) != string_type ||
        cpython_word(walk, value + layout->object_type) != string_type)
        key = value = 0;
    return add_python_text(scratch, walk, key, true) && add_python_text(scratch, walk, value, true);
}

static long describe_if_new(__u32 index, struct python_context *context)
{
    struct scratch *scratch = context->scratch;
    struct python_scratch *python = context->python;
    if (python->cursor >= python->frames_end)
        return 1;
    const __u64 *frame = &scratch->words[BOUNDED(python->cursor, MAX_SAMPLE_WORDS)];
    if (frame[0] & CPYTHON_ANCHOR) {
        python->cursor++;
        return 0;
    }
    python->cursor += CPYTHON_FRAME_WORDS;
    if (!is_new_code(context, frame, true))
        return 0;

    python->walk.code_print = frame[CPYTHON_POSITION] & ~CPYTHON_INDEX_MASK;
    __u16 before = scratch->record.interpreter_words;
    if (!describe_python_code(scratch, &python->walk, frame[CPYTHON_CODE],
                              frame[CPYTHON_GLOBALS])) {
        scratch->record.interpreter_words = before;
        python->left_code_undescribed = true;
    }
    return 0;
}

/* Call it after the native frames, or the registers, are in place. */
static __always_inline void add_python_frames(struct scratch *scratch, struct task_struct *task)
{
    struct sample_record *record = &scratch->record;
    const struct cpython_process *process = find_interpreter(task, record->pid);
    struct python_scratch *python = array_element(&python_scratches, 0);
    if (!process || !python)
        return;
    struct python_context context = {scratch, python};
    python->walk.process = *process;
    python->pthread = task->thread.fsbase;
    python->has_new_code = python->left_code_undescribed = false;
    python->walk.reader.size = 0;
    cpython_start(&python->walk);
    find_thread_state(&context);

    __u64 first = words_used(record);
    record->interpreter_words = 1;
    bpf_loop(MAX_CPYTHON_WORDS, add_python_frame, &context, 0);
    __u64 header = python->walk.process.tag | python->walk.flags;
    record->hash = hash_mix(record->hash, header);

    python->cursor = first + 1;
    python->frames_end = words_used(record);
    if (python->has_new_code)
        bpf_loop(MAX_CPYTHON_WORDS, describe_if_new, &context, 0);
    scratch->words[BOUNDED(first, MAX_SAMPLE_WORDS)] =
        header | (words_used(record) - python->frames_end) << CPYTHON_DESCRIPTIONS_SHIFT;
}

/* Whether user space should read this sample's code objects now, before they or the process go. */
static __always_inline bool python_frames_are_urgent(const struct sample_record *record)
{
    if (!record->interpreter_words)
        return false;
    const struct python_scratch *python = array_element(&python_scratches, 0);
    return python && python->left_code_undescribed;
}
