#include "report/advice/deadlock.h"

#include "base/sort.h"

#define LEAST_SECONDS 0.9
#define WHOLE 0.95 /* of an interval */

/* A stuck program is ended by a signal, which may wake it in its last intervals. */
enum {
    MOST_AFTER = 2
};

static bool is_stuck(const struct stretch *stretch, const struct blocked_wait *wait)
{
    return wait->is_exclusive && wait->is_endless && wait->seconds >= WHOLE * stretch->seconds;
}

/* Idle threads may run: a notebook's kernel goes on answering while its cell hangs. */
static bool could_release(const struct profile *profile, const struct stretch *stretch,
                          uint32_t process)
{
    struct {
        uint32_t key; /* a thread */
        double value;
    } *harmless = NULL;
    bool could = false;
    for (size_t i = 0; i < stretch->wait_count; i++) {
        const struct blocked_wait *wait = &stretch->waits[i];
        if (profile->threads[wait->thread].process != process)
            continue;
        double seconds = hmget(harmless, wait->thread) + wait->seconds;
        if (role_is_idle(wait->role) ||
            (wait->is_endless && wait->seconds >= WHOLE * stretch->seconds))
            hmput(harmless, wait->thread, seconds);
        else
            could = true;
    }
    for (size_t i = 0; i < stretch->use_count; i++)
        could |= profile->threads[stretch->uses[i].thread].process == process &&
                 hmget(harmless, stretch->uses[i].thread) < stretch->seconds / 2;
    hmfree(harmless);
    return could;
}

/* How many of its threads are stuck; 0 if the process may yet go on. */
static size_t count_stuck(const struct profile *profile, const struct stretch *stretch,
                          uint32_t process)
{
    size_t count = 0;
    for (size_t i = 0; i < stretch->wait_count; i++)
        count += profile->threads[stretch->waits[i].thread].process == process &&
                 is_stuck(stretch, &stretch->waits[i]);
    return count >= 2 && !could_release(profile, stretch, process) ? count : 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct blocked_wait *a = left, *b = right;
    return descending(b->place.source, a->place.source) ?: descending(b->place.line, a->place.line);
}

static void add_places(struct deadlock *deadlock, const struct profile *profile,
                       const struct stretch *stretch, uint32_t process)
{
    for (size_t i = 0; i < stretch->wait_count; i++) {
        const struct blocked_wait *wait = &stretch->waits[i];
        bool is_new = wait->place.function && wait->is_kept && is_stuck(stretch, wait) &&
                      profile->threads[wait->thread].process == process;
        array_each (known, deadlock->waits)
            is_new &= memcmp(&known->place, &wait->place, sizeof(wait->place)) != 0;
        if (is_new)
            arrput(deadlock->waits, *wait);
    }
    SORT(deadlock->waits, compare_lines);
}

static struct deadlock find_until(const struct profile *profile, const struct stretch *stretches,
                                  size_t last)
{
    struct deadlock deadlock = {0};
    const struct stretch *stretch = &stretches[last];
    bool *tried = xcalloc(arrlenu(profile->processes), sizeof(*tried));
    for (size_t i = 0; i < stretch->wait_count && !deadlock.threads; i++) {
        uint32_t process = profile->threads[stretch->waits[i].thread].process;
        if (!is_stuck(stretch, &stretch->waits[i]) || tried[process])
            continue;
        tried[process] = true;
        double seconds = 0;
        for (size_t at = last + 1; at-- > 0 && count_stuck(profile, &stretches[at], process);)
            seconds += stretches[at].seconds;
        if (seconds < LEAST_SECONDS)
            continue;
        deadlock = (struct deadlock){count_stuck(profile, stretch, process), seconds, NULL};
        add_places(&deadlock, profile, stretch, process);
    }
    free(tried);
    return deadlock;
}

struct deadlock deadlock_find(const struct profile *profile, const struct stretch *stretches)
{
    struct deadlock deadlock = {0};
    size_t count = arrlenu(stretches);
    for (size_t after = 0; after <= MOST_AFTER && after < count && !deadlock.threads; after++)
        deadlock = find_until(profile, stretches, count - 1 - after);
    return deadlock;
}
