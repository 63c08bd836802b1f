#include "report/advice/blocking.h"

#include <math.h>

#include "base/sort.h"

#define LEAST_WORK 0.03 /* of an interval, for a thread to count as doing the program's work */

/* Whose waits get an interval's blocked time first. A leader is a thread that does the work. */
enum rank {
    RANK_STOPPED,
    RANK_LEADERS_CAUSE,
    RANK_LEADERS_UNCLEAR,
    RANK_OTHERS_CAUSE, /* a lock is often a wait for the thread that has the real one */
    RANK_LEADERS_LOCK,
    RANK_OTHERS_LOCK,
    RANK_OTHERS_UNCLEAR,
    RANK_SERVING,
    RANK_HANDOFF,
    RANK_JOBLESS,
    RANK_PARKED,
};

struct claim_key {
    struct place place;
    uint8_t rank, hold, is_kept, is_actionable;
};

/* The waits of one line, which may be simultaneous if several threads made them. */
struct claim {
    struct claim_key key;
    double value; /* the most that one thread has */
    double all, of_thread;
    uint32_t thread;
};

/* What the threads of one process were waiting for in one interval. */
struct company {
    double leader_serving, serving, stuck;
};

struct holder_key {
    struct place place;
    uint32_t hold;
};

struct divider {
    const struct profile *profile;
    struct blocking result;
    struct {
        struct holder_key key;
        double value;
    } * holders;

    /* Of the current interval. */
    const struct stretch *stretch;
    double blocked, least_work, for_input;
    struct {
        uint32_t key; /* a thread */
        double value;
    } * ran;
    struct {
        uint32_t key; /* a process */
        struct company value;
    } * companies;
};

static bool works(struct divider *divider, uint32_t thread)
{
    return hmget(divider->ran, thread) >= divider->least_work;
}

static void find_workers(struct divider *divider, bool *has_worker)
{
    const struct stretch *stretch = divider->stretch;
    double most = 0;
    for (size_t i = 0; i < stretch->use_count; i++) {
        double ran = hmget(divider->ran, stretch->uses[i].thread) + stretch->uses[i].ran;
        hmput(divider->ran, stretch->uses[i].thread, ran);
        most = fmax(most, ran);
    }
    divider->least_work = fmax(most / 2, LEAST_WORK * stretch->seconds);
    *has_worker = most >= divider->least_work;
}

/* Where next to nothing runs, the main threads stand for the program. */
static bool leads(struct divider *divider, uint32_t thread, bool has_worker)
{
    return has_worker ? works(divider, thread) : thread_is_main(divider->profile, thread);
}

static void find_company(struct divider *divider, bool has_worker)
{
    for (size_t i = 0; i < divider->stretch->wait_count; i++) {
        const struct blocked_wait *wait = &divider->stretch->waits[i];
        uint32_t process = divider->profile->threads[wait->thread].process;
        struct company company = hmget(divider->companies, process);
        if (wait->role == WAIT_SERVING)
            company.serving += wait->seconds;
        if (wait->role == WAIT_SERVING && leads(divider, wait->thread, has_worker))
            company.leader_serving += wait->seconds;
        if (wait->is_exclusive && wait->is_old)
            company.stuck += wait->seconds;
        hmput(divider->companies, process, company);
        if (wait->role == WAIT_HOLDS && wait->hold >= HOLD_PAGE_IN && wait->hold <= HOLD_NETWORK)
            divider->for_input += wait->seconds;
    }
}

/* A heartbeat, a poll or a listener waits as long as the program does, and holds nothing up. */
static bool may_be_a_bystander(struct divider *divider, const struct blocked_wait *wait,
                               bool is_leader)
{
    struct company company =
        hmget(divider->companies, divider->profile->threads[wait->thread].process);
    double most = divider->blocked / 2;
    if (wait->hold < HOLD_NETWORK || works(divider, wait->thread))
        return false;
    if (!is_leader && company.leader_serving >= most)
        return true;
    return wait->hold == HOLD_SLEEP &&
           (divider->for_input >= most || company.serving >= most || company.stuck >= most);
}

static enum rank rank_of(const struct blocked_wait *wait, bool is_leader)
{
    switch (wait->role) {
    case WAIT_HOLDS:
        if (wait->hold == HOLD_STOPPED)
            return RANK_STOPPED;
        if (wait->hold == HOLD_LOCK)
            return is_leader ? RANK_LEADERS_LOCK : RANK_OTHERS_LOCK;
        return is_leader ? RANK_LEADERS_CAUSE : RANK_OTHERS_CAUSE;
    case WAIT_UNCLEAR:
        return is_leader ? RANK_LEADERS_UNCLEAR : RANK_OTHERS_UNCLEAR;
    case WAIT_SERVING:
        return RANK_SERVING;
    case WAIT_HANDOFF:
        return RANK_HANDOFF;
    case WAIT_JOBLESS:
        return RANK_JOBLESS;
    default:
        return RANK_PARKED;
    }
}

static struct claim_key key_of(struct divider *divider, const struct blocked_wait *wait,
                               bool has_worker)
{
    bool is_leader = leads(divider, wait->thread, has_worker);
    enum hold hold = HOLD_UNCLEAR;
    if (wait->role == WAIT_SERVING || wait->role == WAIT_JOBLESS)
        hold = HOLD_IDLE;
    else if (wait->role == WAIT_HOLDS && !may_be_a_bystander(divider, wait, is_leader))
        hold = wait->hold;
    /* A package that sleeps is polling or backing off, and the caller cannot make it sleep less. */
    bool is_actionable = wait->place.function && hold > HOLD_STOPPED && hold < HOLD_UNCLEAR &&
                         !(hold == HOLD_SLEEP && wait->in_package);
    return (struct claim_key){wait->place, rank_of(wait, is_leader), hold, wait->is_kept,
                              is_actionable};
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    int order = a->key.rank - b->key.rank ?: a->key.hold - b->key.hold;
    return order ?: (a->value < b->value) - (a->value > b->value);
}

static void grant(struct divider *divider, struct claim_key key, double seconds)
{
    seconds = fmin(seconds, divider->blocked);
    divider->blocked -= seconds;
    if (!key.is_kept || seconds <= 0)
        return;
    divider->result.total += seconds;
    divider->result.holds[key.hold] += seconds;
    if (!key.is_actionable)
        return;
    struct holder_key holder = {key.place, key.hold};
    double sum = hmget(divider->holders, holder) + seconds;
    hmput(divider->holders, holder, sum);
}

static void divide(struct divider *divider, bool keeps_all)
{
    bool has_worker;
    find_workers(divider, &has_worker);
    find_company(divider, has_worker);
    struct claim *claims = NULL;
    for (size_t i = 0; i < divider->stretch->wait_count; i++) {
        const struct blocked_wait *wait = &divider->stretch->waits[i];
        struct claim_key key = key_of(divider, wait, has_worker);
        if (hmgeti(claims, key) < 0)
            hmputs(claims, (struct claim){.key = key});
        struct claim *claim = hmgetp(claims, key);
        claim->of_thread = wait->seconds + (claim->thread == wait->thread ? claim->of_thread : 0);
        claim->thread = wait->thread;
        claim->value = fmax(claim->value, claim->of_thread);
        claim->all += wait->seconds;
    }
    if (claims)
        qsort(claims, hmlenu(claims), sizeof(*claims), compare_claims);
    /* Threads may have taken turns on a line. That is no proof against it, but nor is it idling. */
    double in_turns = 0;
    struct claim_key unclear = {.hold = HOLD_UNCLEAR, .is_kept = keeps_all};
    map_each (claim, claims) {
        if (claim->key.rank >= RANK_SERVING) {
            grant(divider, unclear, in_turns);
            in_turns = 0;
        }
        bool is_proof = claim->key.hold < HOLD_UNCLEAR;
        grant(divider, claim->key, is_proof ? claim->value : claim->all);
        in_turns += is_proof ? claim->all - claim->value : 0;
    }
    grant(divider, unclear, divider->blocked);
    hmfree(claims);
    hmfree(divider->ran);
    hmfree(divider->companies);
    divider->for_input = 0;
}

static int compare_holders(const void *left, const void *right)
{
    const struct hold_up *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

struct blocking blocking_find(const struct profile *profile, const struct stretch *stretches,
                              bool keeps_all)
{
    struct divider divider = {.profile = profile};
    array_each (stretch, stretches) {
        divider.stretch = stretch;
        divider.blocked = stretch->blocked;
        if (divider.blocked > 0)
            divide(&divider, keeps_all);
    }
    map_each (entry, divider.holders)
        arrput(divider.result.holders,
               ((struct hold_up){entry->key.place, entry->key.hold, entry->value}));
    SORT(divider.result.holders, compare_holders);
    hmfree(divider.holders);
    return divider.result;
}
