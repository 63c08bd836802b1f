#include "report/analysis/wait_roles.h"

#include "base/clock.h"
#include "base/containers.h"

#define PARKED_SHARE 0.98

/* The innermost line of a stack that has source text, or else the whole stack. */
struct spot {
    struct place place;
    uint32_t stack, process;
};

struct gathering {
    struct spot key;
    int32_t value; /* the thread that waits there, or SEVERAL_THREADS */
};

#define SEVERAL_THREADS (-1)

struct wait_roles {
    const struct profile *profile;
    struct source_texts *texts;
    struct wait_sites *sites;
    bool *parked; /* by thread: it did next to nothing but wait */
    struct gathering *gatherings;
};

static bool *find_parked(const struct profile *profile)
{
    size_t count = arrlenu(profile->threads);
    struct cost *costs = xcalloc(count, sizeof(*costs));
    array_each (sample, profile->samples)
        cost_add_sample(&costs[sample->row.thread], &sample->row);
    bool *parked = xcalloc(count, sizeof(*parked));
    for (size_t i = 0; i < count; i++) {
        double cpu_ns = (double)cost_cpu(&costs[i]) * NS_PER_S / profile->capture.hz;
        /* Waits for a CPU or the GIL are other threads' doing. */
        double waited_ns = (double)(cost_blocked_ns(&costs[i]) - costs[i].waits[WAIT_GIL]);
        parked[i] = waited_ns > PARKED_SHARE * (cpu_ns + waited_ns);
    }
    free(costs);
    return parked;
}

static struct spot spot_of(const struct profile *profile, const struct sample_row *sample)
{
    struct spot spot = {.process = profile->threads[sample->thread].process};
    struct stack stack = profile->stacks[sample->stack];
    for (uint32_t i = stack.depth; i-- > 0 && !spot.place.line;) {
        uint32_t frame = profile->locations[profile->stack_locations[stack.first + i]].first_frame;
        if (profile->sources[profile->frames[frame].source].text)
            spot.place = place_of_frame(profile, frame);
    }
    spot.stack = spot.place.line ? 0 : sample->stack;
    return spot;
}

static bool is_lock(enum sample_kind kind)
{
    return sample_is_wait(kind) && sample_kinds[kind].cause == WAIT_LOCK;
}

static struct gathering *find_gatherings(const struct profile *profile)
{
    struct gathering *gatherings = NULL;
    array_each (sample, profile->samples) {
        if (!is_lock(sample->row.kind))
            continue;
        struct spot spot = spot_of(profile, &sample->row);
        int32_t tid = profile->threads[sample->row.thread].tid, known = hmget(gatherings, spot);
        hmput(gatherings, spot, known && known != tid ? SEVERAL_THREADS : tid);
    }
    return gatherings;
}

/* Whether several threads of the process wait on a lock at the same spot. */
static bool is_pool(struct wait_roles *roles, const struct sample_row *sample)
{
    struct spot spot = spot_of(roles->profile, sample);
    return hmget(roles->gatherings, spot) == SEVERAL_THREADS;
}

struct wait_roles *wait_roles_new(const struct profile *profile, struct source_texts *texts)
{
    struct wait_roles roles = {profile, texts, wait_sites_new(profile), find_parked(profile),
                               find_gatherings(profile)};
    return xmemdup(&roles, sizeof(roles));
}

void wait_roles_free(struct wait_roles *roles)
{
    wait_sites_free(roles->sites);
    hmfree(roles->gatherings);
    free(roles->parked);
    free(roles);
}

/* A program's own executable is the project's even if the user has only ever run it. */
static bool is_readable(const struct profile *profile, uint32_t frame)
{
    enum function_kind kind = frame_function(profile, frame)->kind;
    return kind == KIND_PYTHON || kind == KIND_NUMBA ||
           profile->sources[profile->frames[frame].source].text;
}

/* Whether the innermost Python line has this in its text. */
static bool line_has(struct wait_roles *roles, const struct trace *trace, const char *part)
{
    size_t depth = trace->depth, size;
    while (depth > 0 && !(trace_marks(trace, depth - 1) & HAS_PYTHON))
        depth--;
    if (!depth)
        return false;
    const struct frame_row *frame = &roles->profile->frames[trace->frames[depth - 1]];
    const char *text =
        source_lines_get(source_texts_get(roles->texts, frame->source), frame->line, &size);
    return text && memmem(text, size, part, strlen(part));
}

struct wait_context wait_context_of(struct wait_roles *roles, const struct trace *trace)
{
    const struct profile *profile = roles->profile;
    struct wait_context context = {.in_runtime = trace->idle_worker};
    if (!cost_blocked_ns(&trace->cost))
        return context;
    context.awaited = awaited_on(roles->sites, trace->frames, trace->depth);
    /* A wait whose stack was lost could be anyone's. */
    if (trace_kernel_start(profile, trace) == 0)
        context.awaited = AWAITED_UNKNOWN;
    context.in_package = trace_package_start(trace) < trace->depth;
    /* These are written in C, and wait just as a lock or a pipe does. Only the line tells. */
    if (context.awaited == AWAITED_PLAIN && trace->cost.waits[WAIT_LOCK] && !context.in_package &&
        line_has(roles, trace, ".get("))
        context.awaited = AWAITED_QUEUE;
    if (context.awaited == AWAITED_PLAIN && line_has(roles, trace, "input("))
        context.awaited = AWAITED_UNKNOWN;
    for (size_t i = 0; i < trace->depth; i++) {
        bool is_projects = trace->standings[i] == STANDING_PROJECT;
        context.has_project |= is_projects;
        context.in_users_code |= is_projects && is_readable(profile, trace->frames[i]);
        context.in_job |= (trace_marks(trace, i) & SIGN_JOB) != 0;
    }
    return context;
}

/* What is known of the thread that waits. */
struct waiter_facts {
    bool is_main, is_parked, in_pool;
};

static enum wait_role role_of_users_wait(const struct wait_context *context, enum wait_cause cause,
                                         struct waiter_facts thread)
{
    switch (context->awaited) {
    case AWAITED_QUEUE:
    case AWAITED_NATIVE_CONDITION:
        return thread.in_pool ? WAIT_PARKED : WAIT_HANDOFF;
    case AWAITED_COLLEAGUE:
    case AWAITED_CONDITION:
        return WAIT_HANDOFF;
    case AWAITED_EVENTS:
    case AWAITED_UNKNOWN:
        return WAIT_UNCLEAR;
    default:
        /* Packages wait on locks for their own threads, for a GPU, and to sleep. */
        return cause == WAIT_OTHER || (cause == WAIT_LOCK && context->in_package) ? WAIT_UNCLEAR
                                                                                  : WAIT_HOLDS;
    }
}

/* With none of the user's code, what the thread otherwise does is all that there is to go by. */
static enum wait_role role_of_other_wait(const struct wait_context *context, enum wait_cause cause,
                                         struct waiter_facts thread)
{
    if (context->awaited == AWAITED_COLLEAGUE)
        return WAIT_PARKED;
    if (context->awaited == AWAITED_MUTEX || context->awaited == AWAITED_SHARED_LOCK ||
        context->awaited == AWAITED_UNKNOWN)
        return WAIT_UNCLEAR;
    bool is_plain = context->awaited == AWAITED_PLAIN;
    enum wait_role active =
        is_plain && (cause == WAIT_SLEEP || cause == WAIT_NETWORK) ? WAIT_HOLDS : WAIT_UNCLEAR;
    if (thread.is_main || context->in_job)
        return active;
    if (cause == WAIT_LOCK)
        return thread.is_parked || thread.in_pool || !context->has_project ? WAIT_PARKED : active;
    bool reads_for_project = is_plain && cause == WAIT_NETWORK && context->has_project;
    return thread.is_parked && !reads_for_project ? WAIT_PARKED : active;
}

enum wait_role wait_role_of(struct wait_roles *roles, const struct wait_context *context,
                            const struct sample_row *sample)
{
    enum wait_cause cause = sample_kinds[sample->kind].cause;
    bool is_main = thread_is_main(roles->profile, sample->thread);
    if (context->in_runtime && !is_main)
        return WAIT_PARKED;
    if (cause == WAIT_GIL && !is_main && roles->parked[sample->thread] && !context->has_project &&
        !context->in_job)
        return WAIT_PARKED;
    if (cause == WAIT_CPU || cause == WAIT_GIL || cause == WAIT_DISK ||
        sample->kind == SAMPLE_WAIT_STOPPED)
        return WAIT_HOLDS;
    if (context->in_runtime)
        return WAIT_HANDOFF;
    if (context->awaited == AWAITED_CONNECTIONS)
        return WAIT_SERVING;
    if (context->awaited == AWAITED_REQUESTS)
        return is_main || context->has_project ? WAIT_SERVING : WAIT_PARKED;
    if (context->awaited == AWAITED_JOBS)
        return is_main ? WAIT_JOBLESS : WAIT_PARKED;
    struct waiter_facts thread = {is_main, roles->parked[sample->thread],
                                  !is_main && cause == WAIT_LOCK && is_pool(roles, sample)};
    return context->in_users_code ? role_of_users_wait(context, cause, thread)
                                  : role_of_other_wait(context, cause, thread);
}
