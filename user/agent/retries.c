#include "agent/retries.h"

#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/containers.h"

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (120 * NS_PER_S)
#define THROTTLED_PAUSE_NS (NS_PER_S / 2)

struct failed {
    char *name;
    uint64_t tried_ns, next_try_ns;
    unsigned strikes;
};

void retries_free(struct retries *retries)
{
    array_each (failed, retries->failed)
        free(failed->name);
    arrfree(retries->failed);
}

/* Also forgets the requests that have left the spool. */
struct turn retries_next(struct retries *retries, char **names, uint64_t now_ns)
{
    struct turn turn = {NULL, UINT64_MAX};
    uint64_t longest_ago = UINT64_MAX;
    size_t seen = 0, kept = 0, count = arrlenu(retries->failed);
    array_each (name, names) {
        while (seen < count && strcmp(retries->failed[seen].name, *name) < 0)
            free(retries->failed[seen++].name);
        struct failed past = {0};
        if (seen < count && strcmp(retries->failed[seen].name, *name) == 0)
            past = retries->failed[kept++] = retries->failed[seen++];
        uint64_t due =
            past.next_try_ns > retries->next_try_ns ? past.next_try_ns : retries->next_try_ns;
        uint64_t wait_ns = due > now_ns ? due - now_ns : 0;
        turn.wait_ns = wait_ns < turn.wait_ns ? wait_ns : turn.wait_ns;
        if (!wait_ns && past.tried_ns < longest_ago) {
            turn.name = *name;
            longest_ago = past.tried_ns;
        }
    }
    while (seen < count)
        free(retries->failed[seen++].name);
    arrsetlen(retries->failed, kept);
    return turn;
}

/* So that a fleet does not return to a recovering server all at once. */
static uint64_t with_jitter(uint64_t pause_ns)
{
    uint64_t chance = 0;
    if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
        chance = monotonic_ns();
    return pause_ns + chance % (pause_ns / 4);
}

static struct failed *find_or_add(struct retries *retries, const char *name)
{
    size_t at = 0;
    while (at < arrlenu(retries->failed) && strcmp(retries->failed[at].name, name) < 0)
        at++;
    if (at == arrlenu(retries->failed) || strcmp(retries->failed[at].name, name) != 0)
        arrins(retries->failed, at, ((struct failed){.name = xstrdup(name)}));
    return &retries->failed[at];
}

bool retries_note(struct retries *retries, const char *name, enum delivery delivery,
                  uint64_t asked_ns, uint64_t now_ns)
{
    if (delivery != TRY_LATER)
        retries->pause_ns = 0;
    if (delivery == DELIVERED || delivery == DELIVERED_WITH_REMARK)
        retries->delivered_ns = now_ns;
    if (delivery != TRY_LATER && delivery != THROTTLED)
        return true;

    uint64_t pause = THROTTLED_PAUSE_NS;
    if (delivery == TRY_LATER) {
        pause = retries->pause_ns ? 2 * retries->pause_ns : FIRST_PAUSE_NS;
        pause = retries->pause_ns = pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS;
    }
    retries->next_try_ns = now_ns + with_jitter(asked_ns > pause ? asked_ns : pause);

    struct failed *failed = find_or_add(retries, name);
    if (delivery == THROTTLED || (failed->tried_ns && retries->delivered_ns > failed->tried_ns))
        failed->next_try_ns = now_ns + with_jitter(FIRST_PAUSE_NS << 2 * failed->strikes++);
    failed->tried_ns = now_ns;
    return failed->strikes >= MOST_STRIKES;
}
