#include "report/advice/evidence.h"

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "report/reading/kernel_work.h"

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
    unsigned categories; /* that the query keeps; 0 for all */
    struct entry *entries;
    double totals[CLUE_COUNT];
    bool *pages_in; /* by function: whether its own instructions had major faults */
    struct blocked_wait *waits;
    struct cpu_use *uses;
    struct stretch *stretches;
};

/* What one trace shows, before its samples are told apart. */
struct trace_reading {
    struct place payer, python_caller, parallel_loop;
    enum function_kind payer_kind;
    unsigned signs, signs_beneath; /* of all frames, and of those that the payer called */
    unsigned leaf_signs;
    /* The payer calls Python or an extension, whose use of CPython is not its own. */
    bool calls_out;
    bool in_package, in_pool_body;
    const char *kernel_work;
    struct wait_context waiting;
    bool is_kept;
};

/* Only the project's own code can be changed, and only if it has a name to find it by. */
static struct place actionable_place(const struct profile *profile, const struct trace *trace,
                                     size_t place)
{
    uint32_t frame = trace->frames[place];
    struct place found = place_of_frame(profile, frame);
    return trace->standings[place] == STANDING_PROJECT &&
                   (found.line || !function_is_unnamed(frame_function(profile, frame)))
               ? found
               : (struct place){0};
}

static struct trace_reading read_trace(const struct evidence *evidence, const struct trace *trace)
{
    const struct profile *profile = evidence->profile;
    struct trace_reading reading = {.payer_kind = KIND_KERNEL};
    size_t python_depth = 0;
    for (size_t i = 0; i < trace->depth; i++) {
        uint32_t marks = reading.leaf_signs = trace_marks(trace, i);
        reading.signs |= marks;
        reading.in_pool_body |= (reading.signs & SIGN_POOL) && (marks & HAS_NUMBA) &&
                                frame_function(profile, trace->frames[i])->kind == KIND_NUMBA;
        if (i >= trace->user_depth) {
            reading.signs_beneath |= marks;
            reading.calls_out |= (marks & (HAS_PYTHON | HAS_NATIVE)) != 0;
        } else if (trace_can_pay(trace, i)) {
            if (reading.in_pool_body && !reading.parallel_loop.line)
                reading.parallel_loop = actionable_place(profile, trace, i);
            python_depth = marks & HAS_PYTHON ? i + 1 : python_depth;
        }
    }
    if (trace->user_depth) {
        reading.payer = actionable_place(profile, trace, trace->user_depth - 1);
        reading.payer_kind = frame_function(profile, trace->frames[trace->user_depth - 1])->kind;
    }
    if (python_depth)
        reading.python_caller = actionable_place(profile, trace, python_depth - 1);
    reading.in_package = trace_package_start(trace) < trace->depth;
    reading.kernel_work = kernel_work_of(evidence->tally->kernel_work, trace->frames, trace->depth);
    return reading;
}

static void add(struct evidence *evidence, enum clue clue, struct place place, uint32_t thread,
                double seconds)
{
    struct entry_key key = {clue, thread, place};
    struct entry *entry = hmgetp_null(evidence->entries, key);
    if (entry)
        entry->value += seconds;
    else
        hmput(evidence->entries, key, seconds);
    evidence->totals[clue] += seconds;
}

static bool pool_is_idle(const struct trace *trace, const struct trace_reading *reading)
{
    return trace->category == CATEGORY_NUMBA &&
           (trace->idle_worker || ((reading->signs & SIGN_POOL) && !reading->in_pool_body));
}

static enum clue system_call_clue(const char *kernel_work)
{
    static const char *const switching[] = {"futex", "sched_yield", "clock_nanosleep", "nanosleep"};
    for (size_t i = 0; i < COUNT_OF(switching); i++)
        if (starts_with(kernel_work, switching[i]))
            return CLUE_SWITCHING;
    return strstr(kernel_work, "system call") ? CLUE_SYSTEM_CALL : CLUE_COUNT;
}

/* A sample has at most one of these, so that no two of their findings claim the same time. */
static enum clue cpu_clue(const struct trace *trace, const struct trace_reading *reading, bool sys)
{
    if (trace->phase != PHASE_WORK)
        return trace->phase == PHASE_COMPILING ? CLUE_COMPILE : CLUE_COUNT;
    if (pool_is_idle(trace, reading))
        return CLUE_POOL_IDLE;
    if (sys && strcmp(reading->kernel_work, KERNEL_WORK_PAGE_FAULT) == 0)
        return CLUE_PAGE_FAULT;
    if (trace->freeing ||
        (reading->payer_kind == KIND_NUMBA && (reading->signs_beneath & SIGN_ALLOCATOR)))
        return CLUE_ALLOCATION;
    if (sys)
        return system_call_clue(reading->kernel_work);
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
    struct place place = clue == CLUE_DISPATCH ? reading->python_caller : reading->payer;
    /* What a package does within one call is not the caller's to change. */
    if (reading->in_package && clue != CLUE_COMPILE && clue != CLUE_POOL_IDLE)
        place = (struct place){0};
    if (clue != CLUE_COUNT)
        add(evidence, clue, place, sample->thread, seconds);
    if (clue == CLUE_COMPILE && reading->in_package)
        add(evidence, CLUE_PACKAGE_COMPILE, place, sample->thread, seconds);
    if (clue == CLUE_COMPILE && (reading->signs & CACHE_SIGNS))
        add(evidence, CLUE_CACHE_MISS, place, sample->thread, seconds);
    if (clue == CLUE_PYTHON && trace->in_bytecode)
        add(evidence, CLUE_BYTECODE, place, sample->thread, seconds);
    if (trace->phase == PHASE_WORK && sample->kind == SAMPLE_USER &&
        (trace->category == CATEGORY_INTERPRETER || trace->category == CATEGORY_DISPATCH))
        evidence->totals[CLUE_INTERPRETER] += seconds;
    if (clue == CLUE_ALLOCATION && (reading->signs_beneath & SIGN_ALLOCATES))
        add(evidence, CLUE_NEW_MEMORY, reading->payer, sample->thread, seconds);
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

static enum hold hold_of(const struct evidence *evidence, const struct sample_row *sample)
{
    switch (sample_kinds[sample->kind].cause) {
    case WAIT_DISK:
        return evidence->pages_in[running_function(evidence->profile, sample)] ? HOLD_PAGE_IN
                                                                               : HOLD_DISK;
    case WAIT_NETWORK:
        return HOLD_NETWORK;
    case WAIT_SLEEP:
        return HOLD_SLEEP;
    case WAIT_LOCK:
        return HOLD_LOCK;
    default:
        return sample->kind == SAMPLE_WAIT_STOPPED ? HOLD_STOPPED : HOLD_UNCLEAR;
    }
}

static void add_wait(struct evidence *evidence, const struct trace *trace,
                     const struct trace_reading *reading, const struct sample *sample)
{
    const struct sample_row *row = &sample->row;
    double seconds = (double)row->ns / NS_PER_S;
    enum wait_role role = wait_role_of(evidence->tally->wait_roles, &reading->waiting, row);
    if (reading->is_kept && pool_is_idle(trace, reading) && row->kind != SAMPLE_WAIT_CPU)
        add(evidence, CLUE_POOL_IDLE, reading->payer, row->thread, seconds);
    if (row->kind == SAMPLE_WAIT_CPU || row->kind == SAMPLE_WAIT_GIL) {
        if (reading->is_kept && !role_is_idle(role))
            add(evidence, row->kind == SAMPLE_WAIT_CPU ? CLUE_READY : CLUE_GIL, (struct place){0},
                row->thread, seconds);
        return;
    }
    struct blocked_wait wait = {
        .interval = sample->interval,
        .thread = row->thread,
        .place = reading->payer,
        .role = role,
        .hold = hold_of(evidence, row),
        .in_package = reading->in_package,
        .is_endless = row->kind == SAMPLE_WAIT_LOCK,
        .is_old = row->count == 0,
        .is_kept = reading->is_kept,
        .seconds = seconds,
    };
    wait.is_exclusive = wait.hold == HOLD_LOCK &&
                        (reading->waiting.awaited == AWAITED_MUTEX ||
                         (reading->waiting.awaited == AWAITED_PLAIN && role == WAIT_HOLDS));
    if (wait.hold == HOLD_PAGE_IN)
        add(evidence, CLUE_PAGE_IN, reading->payer, row->thread, seconds);
    arrput(evidence->waits, wait);
}

static void add_trace(const struct trace *trace, void *context)
{
    struct evidence *evidence = context;
    struct trace_reading reading = read_trace(evidence, trace);
    reading.waiting = wait_context_of(evidence->tally->wait_roles, trace);
    reading.is_kept = !evidence->categories || (evidence->categories & 1U << trace->category);
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        struct cpu_use use = {
            .interval = trace->samples[i]->interval,
            .thread = sample->thread,
            .ran = sample_is_cpu(sample->kind) ? tally_seconds(evidence->tally, sample->count) : 0,
            .ready = sample->kind == SAMPLE_WAIT_CPU ? (double)sample->ns / NS_PER_S : 0,
        };
        if (use.ran + use.ready > 0)
            arrput(evidence->uses, use);
        if (sample_is_wait(sample->kind))
            add_wait(evidence, trace, &reading, trace->samples[i]);
        if (sample->kind != SAMPLE_USER && sample->kind != SAMPLE_SYS)
            continue;
        /* Dispatch is judged against the body, whichever of them is kept. */
        if (trace->category == CATEGORY_NUMBA)
            add(evidence, CLUE_BODY, reading.python_caller, sample->thread, use.ran);
        if (reading.is_kept)
            add_cpu(evidence, trace, &reading, sample);
    }
}

/* One long call of sorted() is CPython's time too, but no loop of the user's. */
static void tell_built_ins(struct evidence *evidence)
{
    struct {
        struct place key;
        struct interpreting value;
    } *lines = NULL;
    map_each (entry, evidence->entries) {
        struct interpreting line = hmget(lines, entry->key.place);
        line.all += entry->key.clue == CLUE_PYTHON ? entry->value : 0;
        line.in_bytecode += entry->key.clue == CLUE_BYTECODE ? entry->value : 0;
        hmput(lines, entry->key.place, line);
    }
    for (ptrdiff_t i = hmlen(evidence->entries); i-- > 0;) {
        struct entry entry = evidence->entries[i];
        struct interpreting line = hmget(lines, entry.key.place);
        if (entry.key.clue != CLUE_PYTHON || is_a_loop(line))
            continue;
        add(evidence, CLUE_PYTHON, entry.key.place, entry.key.thread, -entry.value);
        if (is_in_built_ins(line))
            add(evidence, CLUE_BUILT_IN, entry.key.place, entry.key.thread, entry.value);
    }
    hmfree(lines);
}

struct evidence *evidence_gather(const struct tally *tally, const struct query *query)
{
    struct evidence *evidence = xcalloc(1, sizeof(*evidence));
    const struct profile *profile = evidence->profile = tally->profile;
    evidence->tally = tally;
    evidence->pages_in = find_paging_in(profile);
    evidence->categories = query->categories;
    /* The options that change a view do not change the verdict. */
    struct query plain = *query;
    plain.interpreter_frames = plain.no_skid_correction = false;
    plain.categories = 0;
    traces_visit_charged(profile, &plain, add_trace, evidence);
    tell_built_ins(evidence);
    evidence->stretches = stretches_make(profile, query, evidence->waits, evidence->uses);
    return evidence;
}

void evidence_free(struct evidence *evidence)
{
    if (!evidence)
        return;
    hmfree(evidence->entries);
    arrfree(evidence->stretches);
    arrfree(evidence->waits);
    arrfree(evidence->uses);
    free(evidence->pages_in);
    free(evidence);
}

double evidence_total(const struct evidence *evidence, enum clue clue)
{
    return evidence->totals[clue];
}

const struct stretch *evidence_stretches(const struct evidence *evidence)
{
    return evidence->stretches;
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

/* Of the project's places within `outer` of `around`, the one of size `inner` with the most. */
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
