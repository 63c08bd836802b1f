#include "capture/stacks/compile_watch.h"

#include "base/bisect.h"
#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "code/numba/classify.h"
#include "code/numba/dispatchers.h"
#include "process/find_python.h"
#include "process/python.h"

#define POLL_NS (5 * NS_PER_MS)
#define ALERT_NS (60 * NS_PER_S) /* what compiled once often does so again */
#define LEAST_COMPILE_NS (20 * NS_PER_MS)
#define MOST_PROCESSES 16
#define MOST_COMPILES 1024 /* of a process, in an interval */
/* A thread that runs on may leave a frame as it is read, so a compile is not always seen. */
#define MOST_READINGS 4
#define MOST_ABSENCES 20
#define NO_COMPILE (-1)

/* One dispatcher's work on its next signature. */
struct compile {
    uint64_t dispatcher, serial;
    size_t results; /* that it had before */
    struct dispatcher_facts facts;
    uint64_t samples;
    unsigned absences; /* looks in a row that did not see it */
    bool is_callee, is_over, was_loaded;
    bool is_gone; /* as a closure soon is, before its result could be read */
    char *symbol; /* once it is over, unless it failed */
};

struct look {
    uint64_t time_ns;
    ptrdiff_t compile; /* the innermost of the user's */
};

struct watched {
    uint32_t key; /* the process's serial */
    struct python *python;
    struct compile_search search;
    struct compile *compiles;
    struct look *looks;
    bool was_met;
    uint64_t met_ns;
};

struct compile_watch {
    unsigned hz;
    struct watched *processes;
    uint64_t started_ns, polled_ns;
};

struct compile_watch *compile_watch_new(unsigned hz)
{
    struct compile_watch *watch = xcalloc(1, sizeof(*watch));
    watch->hz = hz;
    watch->started_ns = monotonic_ns();
    return watch;
}

static void clear_compile(struct compile *compile)
{
    dispatcher_facts_clear(&compile->facts);
    free(compile->symbol);
}

static void clear_process(struct watched *process)
{
    array_each (compile, process->compiles)
        clear_compile(compile);
    arrfree(process->compiles);
    arrfree(process->looks);
    compile_search_clear(&process->search);
    python_release(process->python);
}

void compile_watch_free(struct compile_watch *watch)
{
    if (!watch)
        return;
    map_each (process, watch->processes)
        clear_process(process);
    hmfree(watch->processes);
    free(watch);
}

static bool is_compiling(const struct batch_sample *sample, const struct site *sites)
{
    for (size_t i = 0; sample_is_cpu(sample->kind) && i < sample->user_sites; i++) {
        const struct module *module = sites[i].module;
        if (module && module->kind == MODULE_PYTHON_CODE &&
            starts_with(module->name, "numba.core.dispatcher.") &&
            ends_with(module->name, ".compile"))
            return true;
    }
    return false;
}

void compile_watch_meet(struct compile_watch *watch, struct process *process,
                        const struct batch_sample *sample, const struct site *sites)
{
    if (!watch || !is_compiling(sample, sites))
        return;
    uint32_t serial = process->identity.serial;
    if (hmgeti(watch->processes, serial) < 0 && hmlen(watch->processes) < MOST_PROCESSES &&
        python_of(process))
        hmputs(watch->processes,
               ((struct watched){serial, .python = python_use(python_of(process))}));
    struct watched *watched = hmgetp_null(watch->processes, serial);
    if (watched) {
        watched->was_met = true;
        watched->met_ns = monotonic_ns();
    }
}

/* Returns NO_COMPILE if it is one of Numba's own functions. */
static ptrdiff_t begin_compile(struct watched *process,
                               const struct cpython_interpreter *interpreter,
                               struct dispatcher_job job, size_t results)
{
    struct compile compile = {job.dispatcher, dispatcher_serial(interpreter, job.dispatcher),
                              results, .facts = dispatcher_describe(interpreter, job)};
    if (!compile.serial || !compile.facts.path || !classify_source_is_user(compile.facts.path) ||
        arrlen(process->compiles) >= MOST_COMPILES) {
        clear_compile(&compile);
        return NO_COMPILE;
    }
    arrput(process->compiles, compile);
    return arrlen(process->compiles) - 1;
}

static ptrdiff_t find_compile(struct watched *process,
                              const struct cpython_interpreter *interpreter,
                              struct dispatcher_job job)
{
    for (ptrdiff_t i = arrlen(process->compiles); i-- > 0;)
        if (process->compiles[i].dispatcher == job.dispatcher && !process->compiles[i].is_over)
            return i;
    uint64_t *results = dispatcher_results(interpreter, job.dispatcher);
    ptrdiff_t index = begin_compile(process, interpreter, job, arrlenu(results));
    arrfree(results);
    return index;
}

/* If it has a new result, it is over. Any further one was made between two looks. */
static void follow(struct watched *process, const struct cpython_interpreter *interpreter,
                   ptrdiff_t index, const struct dispatcher_job *at_work)
{
    struct compile *compile = &process->compiles[index];
    uint64_t *results = dispatcher_results(interpreter, compile->dispatcher);
    bool works = false, has_result = arrlenu(results) > compile->results;
    array_each (job, at_work)
        works |= job->dispatcher == compile->dispatcher;
    compile->is_gone = dispatcher_serial(interpreter, compile->dispatcher) != compile->serial;
    compile->absences = works ? 0 : compile->absences + 1;
    compile->is_over = has_result || compile->is_gone || compile->absences == MOST_ABSENCES;
    if (has_result && !compile->is_gone) {
        compile->symbol =
            dispatcher_result_symbol(interpreter, results[compile->results], &compile->was_loaded);
        if (arrlenu(results) > compile->results + 1)
            begin_compile(process, interpreter, (struct dispatcher_job){compile->dispatcher, 0},
                          compile->results + 1);
    }
    arrfree(results);
}

static void look_at(struct watched *process)
{
    bool is_under_way = false;
    array_each (compile, process->compiles)
        is_under_way |= !compile->is_over;
    if (!process->was_met && !is_under_way)
        return;
    process->was_met = false;
    struct cpython_interpreter interpreter = python_interpreter(process->python);
    struct dispatcher_job *at_work = NULL;
    for (int i = 0; !at_work && i < MOST_READINGS; i++)
        at_work = dispatchers_at_work(&interpreter, &process->search);
    for (ptrdiff_t i = 0; i < arrlen(process->compiles); i++)
        if (!process->compiles[i].is_over)
            follow(process, &interpreter, i, at_work);
    struct look look = {monotonic_ns(), NO_COMPILE};
    for (ptrdiff_t i = arrlen(at_work); i-- > 0;) {
        ptrdiff_t index = find_compile(process, &interpreter, at_work[i]);
        if (index == NO_COMPILE)
            continue;
        process->compiles[index].is_callee = look.compile != NO_COMPILE;
        look.compile = index;
    }
    if (look.compile != NO_COMPILE)
        arrput(process->looks, look);
    arrfree(at_work);
}

uint64_t compile_watch_poll(struct compile_watch *watch)
{
    if (!watch)
        return UINT64_MAX;
    if (!hmlen(watch->processes)) /* a block of code is likely to compile as it starts */
        return monotonic_ns() - watch->started_ns < NS_PER_S ? 2 * POLL_NS : UINT64_MAX;
    if (monotonic_ns() - watch->polled_ns >= POLL_NS / 2) {
        map_each (process, watch->processes)
            look_at(process);
        watch->polled_ns = monotonic_ns();
    }
    return POLL_NS;
}

/* It goes to the compile that was seen nearest in time. */
static void charge(struct watched *process, const struct batch_sample *sample)
{
    const struct look *looks = process->looks;
    size_t count = arrlenu(looks), at = bisect(i, count, looks[i].time_ns < sample->time_ns);
    if (at > 0 && (at == count ||
                   sample->time_ns - looks[at - 1].time_ns < looks[at].time_ns - sample->time_ns))
        at--;
    if (at < count)
        process->compiles[looks[at].compile].samples += sample->count;
}

static enum cache_hitch hitch_of(const struct compile *compile)
{
    const char *path = compile->facts.path, *types = compile->symbol ?: "";
    if (path[0] == '<' && !starts_with(path, "<ipython-"))
        return HITCH_NO_FILE;
    if (strstr(types, "jitclass"))
        return HITCH_JITCLASS;
    return strstr(types, "CPUDispatcher") ? HITCH_FUNCTION_ARGUMENT : HITCH_UNKNOWN;
}

static void add_row(const struct compile_watch *watch, uint32_t serial,
                    const struct compile *compile, struct batch *batch)
{
    struct compilation_row row = {
        .process = serial,
        .name = compile->facts.name,
        .signature = compile->facts.signature,
        .path = compile->facts.path,
        .line = compile->facts.line,
        .ns = compile->samples * NS_PER_S / watch->hz,
        .cache = compile->was_loaded        ? CACHE_HIT
                 : compile->facts.has_cache ? CACHE_MISS
                                            : CACHE_OFF,
        .hitch = hitch_of(compile),
        .is_callee = compile->is_callee,
    };
    /* Without its result, only the time tells a load from a compile. */
    if (compile->symbol || !compile->facts.has_cache || row.ns >= LEAST_COMPILE_NS)
        batch_add_compilation(batch, compile->symbol, row);
}

void compile_watch_turn(struct compile_watch *watch, struct batch *batch)
{
    if (!watch || !hmlen(watch->processes))
        return;
    map_each (process, watch->processes)
        look_at(process);
    array_each (sample, batch->samples) {
        struct watched *process = hmgetp_null(watch->processes, sample->process);
        if (process && is_compiling(sample, batch->sites + sample->first_site))
            charge(process, sample);
    }
    for (ptrdiff_t i = hmlen(watch->processes); i-- > 0;) {
        struct watched *process = &watch->processes[i];
        struct compile *under_way = NULL;
        array_each (compile, process->compiles) {
            if (compile->symbol || compile->is_gone)
                add_row(watch, process->key, compile, batch);
            if (compile->is_over)
                clear_compile(compile);
            else
                arrput(under_way, *compile);
        }
        arrfree(process->compiles);
        arrfree(process->looks);
        process->compiles = under_way;
        if (!under_way &&
            (monotonic_ns() - process->met_ns > ALERT_NS || !python_is_alive(process->python))) {
            clear_process(process);
            (void)hmdel(watch->processes, process->key);
        }
    }
}
