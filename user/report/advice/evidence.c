#include "report/advice/evidence.h"

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "report/advice/signs.h"
#include "report/analysis/idle.h"
#include "report/analysis/kernel_work.h"

struct entry_key {
    uint32_t clue, thread;
    struct place place;
};

struct entry {
    struct entry_key key;
    double value;
};

struct evidence {
    const struct tally *tally;
    const struct profile *profile;
    uint8_t *signs; /* by function */
    struct entry *entries;
    double totals[CLUE_COUNT];
    bool *pages_in; /* by function: whether its own instructions had major faults */
    double *wanted; /* by interval */
};

/* What one trace shows, before its samples are told apart. */
struct trace_reading {
    struct place payer, python_caller, parallel_loop;
    enum function_kind payer_kind;
    unsigned signs, signs_beneath; /* of all frames, and of those that the payer called */
    unsigned leaf_signs;
    /* The payer calls Python or an extension, whose use of CPython is not its own. */
    bool calls_out;
    bool in_pool_body;
    const char *kernel_work;
};

static struct place place_of(const struct profile *profile, uint32_t frame)
{
    const struct frame_row *row = &profile->frames[frame];
    bool has_line = row->source && row->line;
    return (struct place){profile->functions[row->function].merged, has_line ? row->source : 0,
                          has_line ? row->line : 0};
}

static struct trace_reading read_trace(const struct evidence *evidence, const struct trace *trace)
{
    const struct profile *profile = evidence->profile;
    struct trace_reading reading = {.payer_kind = KIND_KERNEL};
    const uint32_t *payer = NULL, *python_caller = NULL;
    for (size_t i = 0; i < trace->depth; i++) {
        const struct frame_row *frame = &profile->frames[trace->frames[i]];
        const struct function_row *function = &profile->functions[frame->function].row;
        enum function_kind kind = function->kind;
        reading.leaf_signs = evidence->signs[frame->function];
        reading.signs |= reading.leaf_signs;
        reading.in_pool_body |= kind == KIND_NUMBA && (reading.signs & SIGN_POOL);
        if (i >= trace->user_depth) {
            reading.signs_beneath |= reading.leaf_signs;
            reading.calls_out |= kind == KIND_PYTHON || function->role == ROLE_NATIVE;
        } else if (frame->user) {
            payer = &trace->frames[i];
            reading.payer_kind = kind;
            if (reading.in_pool_body && !reading.parallel_loop.line)
                reading.parallel_loop = place_of(profile, *payer);
            if (kind == KIND_PYTHON)
                python_caller = payer;
        }
    }
    if (payer)
        reading.payer = place_of(profile, *payer);
    if (python_caller)
        reading.python_caller = place_of(profile, *python_caller);
    reading.kernel_work = kernel_work_of(evidence->tally->kernel_work, trace);
    return reading;
}

static void add(struct evidence *evidence, enum clue clue, struct place place, uint32_t thread,
                double seconds)
{
    struct entry_key key = {clue, thread, place};
    double sum = hmget(evidence->entries, key) + seconds;
    hmput(evidence->entries, key, sum);
    evidence->totals[clue] += seconds;
}

static bool pool_is_idle(const struct trace *trace, const struct trace_reading *reading)
{
    return trace->category == CATEGORY_NUMBA &&
           (trace->idle_worker || ((reading->signs & SIGN_POOL) && !reading->in_pool_body));
}

/* A sample has at most one of these, so that no two of their findings claim the same time. */
static enum clue cpu_clue(const struct trace *trace, const struct trace_reading *reading, bool sys)
{
    if (trace->category == CATEGORY_COMPILE)
        return reading->signs & SIGN_CACHE_LOAD ? CLUE_CACHE_LOAD : CLUE_COMPILE;
    if (trace->importing)
        return CLUE_IMPORT;
    if (pool_is_idle(trace, reading))
        return CLUE_POOL_IDLE;
    if (sys && strcmp(reading->kernel_work, KERNEL_WORK_PAGE_FAULT) == 0)
        return CLUE_PAGE_FAULT;
    if (reading->payer_kind == KIND_NUMBA && (reading->signs_beneath & SIGN_ALLOCATOR))
        return CLUE_ALLOCATION;
    if (sys)
        return strstr(reading->kernel_work, "system call") ? CLUE_SYSTEM_CALL : CLUE_COUNT;
    if (trace->category == CATEGORY_DISPATCH)
        return CLUE_DISPATCH;
    if (reading->leaf_signs & SIGN_MATHS_LIBRARY)
        return CLUE_MATHS_LIBRARY;
    if (reading->payer_kind != KIND_PYTHON)
        return CLUE_COUNT;
    if ((reading->signs_beneath & SIGN_NUMPY_SET_UP) || (reading->leaf_signs & SIGN_NUMPY_CALL))
        return CLUE_NUMPY_SET_UP;
    return trace->category == CATEGORY_INTERPRETER && !reading->calls_out ? CLUE_PYTHON
                                                                          : CLUE_COUNT;
}

static void add_cpu(struct evidence *evidence, const struct trace *trace,
                    const struct trace_reading *reading, const struct sample_row *sample)
{
    double seconds = tally_seconds(evidence->tally, sample->count);
    enum clue clue = cpu_clue(trace, reading, sample->kind == SAMPLE_SYS);
    if (clue != CLUE_COUNT)
        add(evidence, clue, clue == CLUE_DISPATCH ? reading->python_caller : reading->payer,
            sample->thread, seconds);
    if (!trace->importing && sample->kind == SAMPLE_USER &&
        (trace->category == CATEGORY_INTERPRETER || trace->category == CATEGORY_DISPATCH))
        add(evidence, CLUE_INTERPRETER, reading->payer, sample->thread, seconds);
    if (clue == CLUE_ALLOCATION && (reading->signs_beneath & SIGN_ALLOCATES))
        add(evidence, CLUE_NEW_MEMORY, reading->payer, sample->thread, seconds);
    if (trace->category == CATEGORY_NUMBA)
        add(evidence, CLUE_BODY, reading->python_caller, sample->thread, seconds);
    if (reading->in_pool_body && !trace->idle_worker)
        add(evidence, CLUE_PARALLEL, reading->parallel_loop, sample->thread, seconds);
}

/* The innermost function outside the kernel that was really called, not inlined; or 0. */
static uint32_t running_function(const struct profile *profile, const struct sample_row *sample)
{
    struct stack stack = profile->stacks[sample->stack];
    for (uint32_t i = stack.depth; i-- > 0;) {
        uint32_t frame = profile->locations[profile->stack_locations[stack.first + i]].first_frame;
        if (frame_function(profile, frame)->kind != KIND_KERNEL)
            return profile->frames[frame].function;
    }
    return 0;
}

/*
 * A wait has no kernel frames to say that it is in a page fault. But the functions that make system
 * calls touch no memory to speak of, so one that has major faults waits for those.
 */
static bool *find_paging_in(const struct profile *profile)
{
    bool *pages_in = xcalloc(arrlenu(profile->functions), sizeof(*pages_in));
    array_each (sample, profile->samples)
        if (sample->row.kind == SAMPLE_MAJOR_FAULT)
            pages_in[running_function(profile, &sample->row)] = true;
    pages_in[0] = false;
    return pages_in;
}

static void add_wait(struct evidence *evidence, const struct trace *trace,
                     const struct trace_reading *reading, const struct sample_row *sample)
{
    double seconds = (double)sample->ns / NS_PER_S;
    if (pool_is_idle(trace, reading) && sample->kind != SAMPLE_WAIT_CPU)
        add(evidence, CLUE_POOL_IDLE, reading->payer, sample->thread, seconds);
    if (wait_is_idle(evidence->profile, evidence->tally->parked, trace, sample))
        return;
    bool page_in = sample->kind == SAMPLE_WAIT_DISK &&
                   evidence->pages_in[running_function(evidence->profile, sample)];
    add(evidence, page_in ? CLUE_PAGE_IN : CLUE_WAIT + sample_kinds[sample->kind].cause,
        reading->payer, sample->thread, seconds);
}

static void add_trace(const struct trace *trace, void *context)
{
    struct evidence *evidence = context;
    struct trace_reading reading = read_trace(evidence, trace);
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        double *wanted = &evidence->wanted[trace->samples[i]->interval];
        if (sample_is_cpu(sample->kind))
            *wanted += tally_seconds(evidence->tally, sample->count);
        else if (sample->kind == SAMPLE_WAIT_CPU)
            *wanted += (double)sample->ns / NS_PER_S;
        if (sample->kind == SAMPLE_USER || sample->kind == SAMPLE_SYS)
            add_cpu(evidence, trace, &reading, sample);
        else if (sample_is_wait(sample->kind))
            add_wait(evidence, trace, &reading, sample);
    }
}

struct evidence *evidence_gather(const struct tally *tally, const struct query *query)
{
    struct evidence *evidence = xcalloc(1, sizeof(*evidence));
    const struct profile *profile = evidence->profile = tally->profile;
    evidence->tally = tally;
    evidence->pages_in = find_paging_in(profile);
    evidence->wanted = xcalloc(arrlenu(profile->intervals), sizeof(*evidence->wanted));
    evidence->signs = xcalloc(arrlenu(profile->functions), sizeof(*evidence->signs));
    for (size_t i = 0; i < arrlenu(profile->functions); i++)
        evidence->signs[i] = signs_of(&profile->functions[i].row);
    /* The options that change a view do not change the verdict. */
    struct query plain = *query;
    plain.interpreter_frames = plain.no_skid_correction = false;
    traces_visit(profile, &plain, add_trace, evidence);
    return evidence;
}

void evidence_free(struct evidence *evidence)
{
    if (!evidence)
        return;
    hmfree(evidence->entries);
    free(evidence->signs);
    free(evidence->wanted);
    free(evidence->pages_in);
    free(evidence);
}

double evidence_total(const struct evidence *evidence, enum clue clue)
{
    return evidence->totals[clue];
}

double evidence_cpu_wanted(const struct evidence *evidence, uint32_t interval)
{
    return evidence->wanted[interval];
}

static struct place widen(struct place place, enum extent extent)
{
    return extent == EXTENT_LINE
               ? place
               : (struct place){extent == EXTENT_FUNCTION ? place.function : 0, 0, 0};
}

static bool is_within(const struct entry_key *key, enum clue clue, enum extent extent,
                      struct place place)
{
    struct place a = widen(key->place, extent), b = widen(place, extent);
    return key->clue == clue && memcmp(&a, &b, sizeof(a)) == 0;
}

double evidence_within(const struct evidence *evidence, enum clue clue, enum extent extent,
                       struct place place)
{
    double seconds = 0;
    map_each (entry, evidence->entries)
        if (is_within(&entry->key, clue, extent, place))
            seconds += entry->value;
    return seconds;
}

/* Of the user's places within `outer` of `around`, the one of size `inner` with the most. */
static struct place hottest_place(const struct evidence *evidence, enum clue clue,
                                  enum extent outer, struct place around, enum extent inner)
{
    struct {
        struct place key;
        double value;
    } *sums = NULL, best = {0};
    map_each (entry, evidence->entries) {
        if (!entry->key.place.function || !is_within(&entry->key, clue, outer, around))
            continue;
        struct place place = widen(entry->key.place, inner);
        double sum = hmget(sums, place) + entry->value;
        hmput(sums, place, sum);
        if (sum > best.value) {
            best.key = place;
            best.value = sum;
        }
    }
    hmfree(sums);
    return best.key;
}

struct sighting evidence_strongest(const struct evidence *evidence, enum clue clue,
                                   enum extent extent)
{
    struct place around = hottest_place(evidence, clue, EXTENT_PROGRAM, (struct place){0}, extent);
    if (extent != EXTENT_PROGRAM && !around.function)
        return (struct sighting){0};
    struct sighting sighting = {.place =
                                    hottest_place(evidence, clue, extent, around, EXTENT_LINE)};
    double *threads = xcalloc(arrlenu(evidence->profile->threads), sizeof(*threads));
    map_each (entry, evidence->entries) {
        if (!is_within(&entry->key, clue, extent, around))
            continue;
        sighting.seconds += entry->value;
        threads[entry->key.thread] += entry->value;
        if (threads[entry->key.thread] > sighting.on_one_thread) {
            sighting.on_one_thread = threads[entry->key.thread];
            sighting.thread = entry->key.thread;
        }
    }
    free(threads);
    return sighting;
}

struct pool evidence_pool(const struct evidence *evidence, uint32_t process)
{
    struct pool pool = {0};
    struct {
        int32_t key;
        bool value;
    } *members = NULL;
    map_each (entry, evidence->entries) {
        const struct thread_row *thread = &evidence->profile->threads[entry->key.thread];
        bool works = entry->key.clue == CLUE_PARALLEL;
        if (thread->process != process || (!works && entry->key.clue != CLUE_POOL_IDLE))
            continue;
        /* In some pools, the thread that starts a loop takes no part in it. */
        if (works || !entry->key.place.function)
            hmput(members, thread->tid, true);
        *(works ? &pool.work : &pool.idle) += entry->value;
    }
    pool.threads = hmlenu(members);
    hmfree(members);
    return pool;
}
