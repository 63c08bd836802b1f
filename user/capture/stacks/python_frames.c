#include "capture/stacks/python_frames.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "capture/stacks/python_code.h"
#include "code/cpython/binary.h"
#include "code/cpython/blocked.h"
#include "code/cpython/order.h"
#include "process/find_python.h"
#include "process/locate.h"
#include "process/mapped_file.h"
#include "process/python.h"
#include "process/threads.h"

#define FOLLOW_NS NS_PER_MS
#define FEWEST_DOUBTFUL 20 /* a few stacks always go wrong as a process starts and ends */

struct python_process {
    int pid;
    uint32_t files_searched;
    struct module *module; /* that holds its interpreter, or NULL */
    uint64_t runtime;
    uint32_t tag; /* of those two, so it is a forked child's too */
    struct python_code *code;
    struct cpython_thread_state *threads; /* as they were at `listed_ns` */
    uint64_t listed_ns;
    uint64_t stacks, stacks_without_frames, stacks_with_gone_code;
    bool was_sampled;
    bool knows_of_jit, uses_jit;
};

struct python_frames {
    int map;
    bool with_library_text;
    struct process_table *table;
    uint64_t followed_ns;
    struct {
        uint32_t key; /* the process's serial */
        struct python_process *value;
    } * processes;
};

struct python_frames *python_frames_new(int map, struct process_table *processes,
                                        bool with_library_text)
{
    struct python_frames *python = xcalloc(1, sizeof(*python));
    python->map = map;
    python->with_library_text = with_library_text;
    python->table = processes;
    return python;
}

static void free_process(struct python_process *state)
{
    python_code_free(state->code);
    module_release(state->module);
    arrfree(state->threads);
    free(state);
}

void python_frames_free(struct python_frames *python)
{
    if (!python)
        return;
    map_each (entry, python->processes)
        free_process(entry->value);
    hmfree(python->processes);
    free(python);
}

void python_frames_forget(struct python_frames *python, const struct process *process)
{
    struct python_process *state = hmget(python->processes, process->identity.serial);
    struct cpython_process told;
    if (!state)
        return;
    if (state->code && bpf_map_lookup_elem(python->map, &state->pid, &told) == 0 &&
        told.serial == process->identity.serial)
        bpf_map_delete_elem(python->map, &state->pid);
    free_process(state);
    (void)hmdel(python->processes, process->identity.serial);
}

static struct python_process *get_process(struct python_frames *python,
                                          const struct process *process)
{
    struct python_process *state = hmget(python->processes, process->identity.serial);
    if (!state) {
        state = xcalloc(1, sizeof(*state));
        state->pid = process->identity.pid;
        hmput(python->processes, process->identity.serial, state);
    }
    return state;
}

/* `bias` is the module's address less the live one. */
static void adopt(const struct python_frames *python, struct python_process *state,
                  const struct process *process, struct module *module, uint64_t bias)
{
    const struct cpython_binary *binary = module->cpython;
    module_release(state->module);
    state->module = module_use(module);
    state->listed_ns = 0;
    state->runtime = binary->runtime - bias;
    state->tag = (uint32_t)cpython_mix(cpython_mix(0, module->id), state->runtime);
    if (binary->problem)
        return;
    if (!state->code)
        state->code = python_code_new(python->with_library_text);
    struct cpython_process told = {state->runtime, state->tag, process->identity.serial,
                                   binary->version.layout};
    if (!process->ended_ns)
        bpf_map_update_elem(python->map, &state->pid, &told, BPF_ANY);
}

/* Only likely names are opened. Any other binary is looked into when a sample meets it. */
static void search_mappings(const struct python_frames *python, struct python_process *state,
                            struct process *process)
{
    array_each (mapping, process->mappings.all) {
        const char *name = mapping->kind == MAPPING_FILE ? path_name(mapping->path) : "";
        if (!starts_with(name, "python") && !starts_with(name, "libpython"))
            continue;
        struct module *module = process_open_mapping(process, mapping);
        if (module && module->cpython) {
            adopt(python, state, process, module, mapping->bias);
            return;
        }
    }
}

void python_frames_follow(struct python_frames *python)
{
    uint64_t started_ns = monotonic_ns();
    if (started_ns < python->followed_ns)
        return;
    struct process **all = process_table_all(python->table);
    /* On a host with thousands of processes, leave time for the rest. */
    python->followed_ns = started_ns + arrlenu(all) * FOLLOW_NS / 100;
    array_each (process, all) {
        if ((*process)->ended_ns)
            continue;
        struct python_process *state = get_process(python, *process);
        uint32_t files = (*process)->mappings.files_added + 1;
        if (!state->module && state->files_searched != files)
            search_mappings(python, state, *process);
        state->files_searched = files;
    }
    arrfree(all);
}

static enum native_part part_of(struct site site)
{
    const struct cpython_binary *binary = site.module ? site.module->cpython : NULL;
    if (!binary)
        return PART_OF_OTHER;
    bool in_loop = site.address >= binary->loop_start && site.address < binary->loop_end;
    return in_loop ? PART_OF_LOOP : PART_OF_INTERPRETER;
}

bool python_frames_are_missing(const struct site *sites, size_t count)
{
    bool runs_code = false;
    for (size_t i = 0; i < count; i++) {
        const struct module *module = sites[i].module;
        if (module && module->kind == MODULE_PYTHON_CODE)
            return false;
        if (module && module->cpython && !module->cpython->problem)
            runs_code |= part_of(sites[i]) == PART_OF_LOOP;
    }
    return runs_code;
}

/* A process may map several interpreters. The one that matters is the one that runs code. */
static void meet_interpreter(const struct python_frames *python, struct python_process *state,
                             const struct process *process, struct site site, uint64_t address)
{
    enum native_part part = part_of(site);
    if (part == PART_OF_OTHER || (state->module && part != PART_OF_LOOP))
        return;
    uint64_t bias = site.address - address;
    if (state->module != site.module || state->runtime != site.module->cpython->runtime - bias)
        adopt(python, state, process, site.module, bias);
}

static struct cpython_interpreter interpreter_of(const struct python_process *state,
                                                 struct process *process)
{
    return (struct cpython_interpreter){&state->module->cpython->version, state->runtime,
                                        process_memory(process)};
}

size_t python_frames_read(struct python_frames *python, struct process *process,
                          struct python_thread thread, const struct native_frame *frames,
                          size_t count, uint64_t words[MAX_CPYTHON_WORDS])
{
    struct python_process *state = get_process(python, process);
    if (!count && !state->module)
        search_mappings(python, state, process);
    bool runs_python = !count && state->module;
    for (size_t i = 0; i < count; i++) {
        const struct mapping *mapping;
        struct site site = process_locate(process, frames[i].address, monotonic_ns(), &mapping);
        meet_interpreter(python, state, process, site, frames[i].address);
        runs_python |= part_of(site) != PART_OF_OTHER;
    }
    if (!runs_python || state->module->cpython->problem)
        return 0;
    struct cpython_interpreter interpreter = interpreter_of(state, process);
    if (state->listed_ns <= thread.since_ns) {
        state->listed_ns = monotonic_ns();
        arrfree(state->threads);
        state->threads = cpython_list_threads(&interpreter);
    }
    struct cpython_blocked_thread sought = {count ? frames[count - 1].sp : 0, 0};
    if (thread.tid == process->identity.pid)
        sought.own_id = process->identity.ns_pid;
    else if (!count)
        sought.own_id = process_thread_own_id(process, thread.tid);
    return (thread.may_run ? cpython_walk_running : cpython_walk_blocked)(
        &interpreter, state->threads, sought, state->tag, words);
}

static bool is_common(const struct python_process *state, uint64_t count)
{
    return count >= FEWEST_DOUBTFUL && count * 20 >= state->stacks;
}

/* In every interval, as each may go to another recording. The writer keeps one of each. */
static void add_notes(const struct python_process *state, struct batch *batch)
{
    const char *path = state->module->name, *problem = state->module->cpython->problem;
    size_t first = arrlenu(batch->notes);
    if (problem)
        batch_add_note(batch, "python_unsupported",
                       "%s %s, so its stacks have no Python frames. jitline reads the releases of "
                       "CPython 3.%d to 3.%d.",
                       path, problem, OLDEST_CPYTHON, NEWEST_CPYTHON);
    if (is_common(state, state->stacks_without_frames))
        batch_add_note(batch, "python_unreadable",
                       "The Python frames of %s could often not be read. It may have been built "
                       "with changed structures; try a plain release.",
                       path);
    if (is_common(state, state->stacks_with_gone_code))
        batch_add_note(batch, "python_code_gone",
                       "Some Python code was freed, or its process ended, before jitline could "
                       "read its name. It is shown as [python].");
    for (size_t i = first; i < arrlenu(batch->notes); i++)
        batch->notes[i].pid = state->pid;
}

void python_frames_turn(struct python_frames *python, struct batch *batch)
{
    map_each (entry, python->processes) {
        if (entry->value->was_sampled)
            add_notes(entry->value, batch);
        if (entry->value->code)
            python_code_turn(entry->value->code);
    }
}

static bool uses_jit(struct python_process *state, struct process *process)
{
    if (!state->knows_of_jit) {
        const struct python *python = python_of(process);
        char *value =
            python ? python_variable(python, process->context->broker, "PYTHON_JIT") : NULL;
        state->uses_jit = value && strcmp(value, "1") == 0;
        state->knows_of_jit = true;
        free(value);
    }
    return state->uses_jit;
}

/*
 * Whether CPython made the code of a native frame. With -X perf, a stub comes before each call of
 * the loop. Its JIT's code is called by the loop, and before 3.15 has no name. `runs` says which
 * frames run Python's, with one more place for those that were cut off.
 */
static bool is_generated(struct python_process *state, struct process *process, struct site site,
                         const bool *runs, size_t index)
{
    if (site.module)
        return site.module->is_cpythons;
    return (index && runs[index - 1]) ||
           ((runs[index] || runs[index + 1]) && uses_jit(state, process));
}

/* Replaces the batch's last `native->count` sites. Returns false if any code was gone. */
static bool interleave(struct python_process *state, const struct python_sample *sample,
                       const struct native_stack *native, const struct placed_frame *frames,
                       size_t count, struct batch *batch)
{
    struct site sites[MAX_NATIVE_FRAMES];
    size_t first = arrlenu(batch->sites) - native->count;
    if (native->count) {
        memcpy(sites, batch->sites + first, native->count * sizeof(*sites));
        arrsetlen(batch->sites, first);
    }

    bool all_found = true, runs[MAX_NATIVE_FRAMES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        runs[frames[i].runner] = true;
    for (size_t i = 0; i < native->count; i++) /* it may not have linked its frame yet */
        runs[i] |= native->parts[i] == PART_OF_LOOP;
    for (size_t depth = 0; depth <= native->count; depth++) {
        size_t index = native->count - depth;
        if (depth && !is_generated(state, sample->process, sites[depth - 1], runs, index))
            arrput(batch->sites, sites[depth - 1]);
        for (; count && frames[count - 1].runner >= native->count - depth; count--) {
            struct site site;
            enum python_site result =
                python_code_locate(state->code, sample, frames[count - 1].words, &site);
            if (result != PYTHON_SITE_HIDDEN)
                arrput(batch->sites, site);
            all_found &= result != PYTHON_SITE_GONE;
        }
    }
    return all_found;
}

static void add_frames(const struct python_frames *all, struct python_process *state,
                       struct process *process, const struct python_stack *stack,
                       const struct native_stack *native, struct batch *batch,
                       struct batch_sample *sample)
{
    struct placed_frame frames[MAX_CPYTHON_FRAMES];
    bool has_anchors = state->module->cpython->version.layout.code_instructions;
    size_t count =
        cpython_place_frames(stack->words, stack->word_count, has_anchors, native, frames);
    /* During a switch of greenlets, the thread's state still leads to the frames of another. */
    const struct module *root =
        native->count ? batch->sites[arrlenu(batch->sites) - native->count].module : NULL;
    while (count && frames[count - 1].runner == native->count && native->is_whole && root &&
           cfi_switches_stacks(root->cfi))
        count--;
    size_t loops = 0;
    for (size_t i = 0; i < native->count; i++)
        loops += native->parts[i] == PART_OF_LOOP;
    state->stacks++;
    state->stacks_without_frames += loops && !count;

    if (!sample->cut && stack->words[0] & CPYTHON_TOO_DEEP)
        sample->cut = CUT_TOO_DEEP;
    if (!count)
        return;
    if (!sample->cut && stack->words[0] & CPYTHON_UNREADABLE)
        sample->cut = CUT_UNREADABLE;
    size_t before = arrlenu(batch->sites);
    struct python_sample python = {process, all->table, interpreter_of(state, process),
                                   stack->words, stack->word_count};
    state->stacks_with_gone_code += !interleave(state, &python, native, frames, count, batch);
    sample->user_sites = (uint16_t)(sample->user_sites + arrlenu(batch->sites) - before);
}

void python_frames_merge(struct python_frames *python, struct process *process,
                         const struct python_stack *stack, struct batch *batch,
                         struct batch_sample *sample)
{
    if ((!stack->count && !stack->word_count) || stack->count > MAX_NATIVE_FRAMES)
        return;
    struct python_process *state = get_process(python, process);
    enum native_part parts[MAX_NATIVE_FRAMES];
    for (size_t i = 0; i < stack->count; i++) {
        struct site site = batch->sites[arrlenu(batch->sites) - 1 - i];
        meet_interpreter(python, state, process, site, stack->frames[i].address);
        /* The frame pointer of the JIT's code leads past the loop that called it. */
        bool may_be_jit = !site.module && state->module && uses_jit(state, process);
        parts[i] = may_be_jit ? PART_OF_INTERPRETER : part_of(site);
    }
    if (!state->module)
        return;
    state->was_sampled = true;
    struct native_stack native = {stack->frames, parts, stack->count, sample->cut == CUT_NONE};
    if (!state->module->cpython->problem && stack->word_count &&
        (uint32_t)stack->words[0] == state->tag)
        add_frames(python, state, process, stack, &native, batch, sample);
}
