#include "report/numba/pools.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/analysis/traces.h"

#define LEAST_CROWDING 1.4        /* threads for each CPU */
#define LEAST_NESTED_CROWDING 1.1 /* BLAS makes its callers take turns, so fewer are ready */

enum doing {
    DOING_BODY,
    DOING_LAUNCH,
    DOING_SERIAL,
    DOING_BLAS,
    DOING_IDLE,
    DOING_COUNT,
};

struct thread_key {
    uint32_t process;
    int32_t tid;
};

struct thread_time {
    struct thread_key key;
    double doing[DOING_COUNT];
    double inside, starved;
};

struct place_key {
    struct thread_key thread;
    uint32_t doing, is_projects;
    struct place place;
};

/* Of threads that are in a pool, or of all. */
struct interval_time {
    double wanted, pooled, idle;
};

struct meter {
    const struct profile *profile;
    struct thread_time *threads;
    struct {
        struct place_key key;
        double value;
    } * places;
    struct interval_time *intervals;
    const char *blas_setting;
    double nested;
};

static const char *blas_setting(const struct function_row *function)
{
    static const struct {
        const char *library, *setting;
    } settings[] = {
        {"openblas", "OPENBLAS_NUM_THREADS"},
        {"libmkl", "MKL_NUM_THREADS"},
        {"libblis", "BLIS_NUM_THREADS"},
    };
    for (size_t i = 0; function->object && i < COUNT_OF(settings); i++)
        if (strstr(path_name(function->object), settings[i].library))
            return settings[i].setting;
    return NULL;
}

/* What one trace shows, before its samples are told apart. */
struct reading {
    enum doing doing;
    bool is_launcher, in_body, in_tbb;
    const char *blas_setting;
};

static struct reading read_trace(const struct profile *profile, const struct trace *trace)
{
    struct reading reading = {0};
    bool in_pool = false, has_caller = false;
    for (size_t i = 0; i < trace->depth; i++) {
        const struct function_row *function = frame_function(profile, trace->frames[i]);
        in_pool |= (trace_marks(trace, i) & SIGN_POOL) != 0;
        has_caller |= !in_pool && (function->kind == KIND_NUMBA || function->kind == KIND_PYTHON);
        reading.in_body |= in_pool && function->kind == KIND_NUMBA;
        reading.in_tbb |= function->object && starts_with(path_name(function->object), "libtbb");
        reading.blas_setting = reading.blas_setting ?: blas_setting(function);
    }
    reading.is_launcher = in_pool && has_caller;
    reading.doing = reading.blas_setting && !trace->idle_worker ? DOING_BLAS
                    : trace->idle_worker                        ? DOING_IDLE
                    : reading.in_body                           ? DOING_BODY
                    : reading.is_launcher                       ? DOING_LAUNCH
                    : in_pool                                   ? DOING_IDLE
                                                                : DOING_SERIAL;
    return reading;
}

static void add_trace(const struct trace *trace, void *context)
{
    struct meter *meter = context;
    const struct profile *profile = meter->profile;
    if (trace->phase != PHASE_WORK || trace->interrupt)
        return;
    struct reading reading = read_trace(profile, trace);
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *row = &trace->samples[i]->row;
        struct thread_key key = {profile->threads[row->thread].process,
                                 profile->threads[row->thread].tid};
        if (hmgeti(meter->threads, key) < 0)
            hmputs(meter->threads, ((struct thread_time){.key = key}));
        struct thread_time *thread = hmgetp(meter->threads, key);
        struct interval_time *interval = &meter->intervals[trace->samples[i]->interval];
        double ran = sample_is_cpu(row->kind) ? (double)row->count / profile->capture.hz : 0;
        double waited = sample_is_wait(row->kind) ? (double)row->ns / NS_PER_S : 0;
        interval->wanted += ran + (row->kind == SAMPLE_WAIT_CPU ? waited : 0);
        if (reading.is_launcher && row->kind != SAMPLE_WAIT_CPU)
            thread->inside += ran + waited;
        if (reading.in_tbb && !reading.is_launcher && row->kind == SAMPLE_WAIT_CPU)
            thread->starved += waited;
        if (ran <= 0)
            continue;
        interval->pooled += reading.doing != DOING_SERIAL ? ran : 0;
        interval->idle += reading.doing == DOING_IDLE ? ran : 0;
        thread->doing[reading.doing] += ran;
        bool is_nested = reading.doing == DOING_BLAS && reading.in_body;
        thread->doing[DOING_BODY] += is_nested ? ran : 0;
        meter->nested += is_nested ? ran : 0;
        meter->blas_setting = meter->blas_setting ?: reading.blas_setting;
        struct place_key place = {key, is_nested ? DOING_BODY : reading.doing,
                                  trace_is_projects(trace), trace_payer(profile, trace)};
        double sum = hmget(meter->places, place) + ran;
        hmput(meter->places, place, sum);
    }
}

/* A process or a tid of 0 stands for any. `doings` has a bit for each. */
static struct pool_time time_of(const struct meter *meter, struct thread_key whose, unsigned doings)
{
    struct pool_time time = {0};
    double most = 0;
    map_each (entry, meter->places) {
        const struct place_key *key = &entry->key;
        if (!(doings & 1U << key->doing) ||
            (whose.process && whose.process != key->thread.process) ||
            (whose.tid && whose.tid != key->thread.tid))
            continue;
        time.seconds += entry->value;
        if (key->place.function && key->is_projects >= time.is_projects &&
            (entry->value > most || key->is_projects > time.is_projects)) {
            most = entry->value;
            time.place = key->place;
            time.is_projects = key->is_projects;
        }
    }
    return time;
}

static double share_in_pool(const struct thread_time *thread)
{
    return thread->doing[DOING_BODY] + thread->doing[DOING_LAUNCH];
}

static struct numba_pool measure_numba(const struct meter *meter)
{
    struct numba_pool pool = {0};
    const struct thread_time *busiest = NULL, *launcher = NULL;
    map_each (thread, meter->threads)
        if (share_in_pool(thread) > (busiest ? share_in_pool(busiest) : 0))
            busiest = thread;
    map_each (thread, meter->threads) {
        if (!busiest || thread->key.process != busiest->key.process)
            continue;
        pool.workers += thread->doing[DOING_BODY] > 0;
        pool.starved += thread->starved;
        pool.busiest = fmax(pool.busiest, thread->doing[DOING_BODY]);
        if (thread->inside > (launcher ? launcher->inside : 0))
            launcher = thread;
    }
    if (!launcher)
        return pool;
    pool.body = time_of(meter, (struct thread_key){launcher->key.process, 0}, 1U << DOING_BODY);
    pool.launch = time_of(meter, launcher->key, 1U << DOING_LAUNCH | 1U << DOING_IDLE);
    pool.launch.seconds = launcher->doing[DOING_LAUNCH];
    pool.serial = time_of(meter, launcher->key, 1U << DOING_SERIAL);
    pool.inside = launcher->inside;
    return pool;
}

/* Processes that are pinned to different CPUs have more between them than any one has. */
static double allowed_cpus(const struct meter *meter, const struct query *query, double quota)
{
    const struct profile *profile = meter->profile;
    double most = 0, all = fmax(profile->capture.cpus, 1);
    bool *processes = xcalloc(arrlenu(profile->processes), sizeof(*processes));
    map_each (thread, meter->threads)
        processes[thread->key.process] = true;
    array_each (usage, profile->usages)
        if (processes[usage->row.process] &&
            query_keeps_interval(query, &profile->intervals[usage->interval]))
            most = fmax(most, (double)usage->row.cpus);
    free(processes);
    for (size_t id = 1; id < arrlenu(profile->intervals); id++) {
        double length = (double)(profile->intervals[id].end_ns - profile->intervals[id].start_ns);
        if (length > (double)NS_PER_S / 2 &&
            meter->intervals[id].pooled * NS_PER_S > 1.2 * most * length)
            most = all;
    }
    return fmin(quota > 0 ? quota : all, most > 0 ? most : all);
}

static void count_members(const struct meter *meter, struct crowding *crowding)
{
    struct members {
        size_t numba, blas;
    } *processes = xcalloc(arrlenu(meter->profile->processes), sizeof(*processes));
    double least = crowding->time.seconds / (double)hmlen(meter->threads) / 20;
    map_each (thread, meter->threads) {
        processes[thread->key.process].numba += thread->doing[DOING_BODY] > least;
        processes[thread->key.process].blas += thread->doing[DOING_BLAS] > least;
    }
    for (size_t id = 0; id < arrlenu(meter->profile->processes); id++) {
        crowding->processes += processes[id].numba || processes[id].blas;
        crowding->numba_threads = MAX(crowding->numba_threads, processes[id].numba);
        crowding->blas_threads = MAX(crowding->blas_threads, processes[id].blas);
    }
    free(processes);
}

/* However busy the machine is, a thread can be ready for no longer than the interval. */
static struct crowding measure_crowding(const struct meter *meter, double cpus)
{
    const struct profile *profile = meter->profile;
    struct crowding crowding = {.cpus = cpus, .blas_setting = meter->blas_setting};
    struct pool_time time =
        time_of(meter, (struct thread_key){0}, 1U << DOING_BODY | 1U << DOING_BLAS);
    bool is_nested = meter->nested > time.seconds / 20;
    double least = (is_nested ? LEAST_NESTED_CROWDING : LEAST_CROWDING) * fmax(cpus, 1);
    double wall = 0, wanted = 0, pooled = 0;
    for (size_t id = 1; id < arrlenu(profile->intervals); id++) {
        const struct interval_row *row = &profile->intervals[id];
        double length = (double)(row->end_ns - row->start_ns) / NS_PER_S;
        if (length <= 0 || meter->intervals[id].wanted < least * length)
            continue;
        wall += length;
        wanted += meter->intervals[id].wanted;
        pooled += meter->intervals[id].pooled;
        crowding.idle += meter->intervals[id].idle;
    }
    if (pooled <= 0)
        return (struct crowding){0};
    crowding.threads = wanted / wall;
    crowding.time = time;
    count_members(meter, &crowding);
    crowding.is_nested = is_nested;
    crowding.time.seconds = pooled;
    return crowding;
}

struct pools pools_measure(const struct profile *profile, const struct query *query, double quota)
{
    struct meter meter = {
        .profile = profile,
        .intervals = xcalloc(arrlenu(profile->intervals), sizeof(*meter.intervals)),
    };
    bool is_possible = false;
    array_each (function, profile->functions)
        is_possible |= function->row.kind == KIND_NUMBA || blas_setting(&function->row);
    if (is_possible)
        traces_visit(profile, query, add_trace, &meter);
    struct pools pools = {measure_numba(&meter), .cpus = allowed_cpus(&meter, query, quota)};
    pools.crowding = measure_crowding(&meter, pools.cpus);
    hmfree(meter.threads);
    hmfree(meter.places);
    free(meter.intervals);
    return pools;
}
