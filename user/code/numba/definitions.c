/*
 * Without text, all that tells two definitions apart is the compile counter in their symbols. It
 * counts within a process, and workers compile in different orders, so a counter that is new to a
 * process is taken for the first definition that the process does not have yet.
 */
#include "code/numba/definitions.h"

#include <string.h>

#include "base/containers.h"

/* A target can make any number of these. Beyond the limits they are merged. */
#define MOST_FUNCTIONS 65536
#define MOST_DEFINITIONS 256
#define MOST_HOLDERS 1024

struct holder {
    int pid;
    uint32_t counter;
};

struct known {
    uint32_t source, first_line;
    struct holder *holders;
};

struct contents {
    uint64_t digest, detail;
};

struct definitions {
    struct {
        char *key;
        struct known *value;
    } * functions;
    struct {
        char *key;
        struct contents *value;
    } * codes;
};

enum likeness {
    DIFFERENT,
    MAY_BE_SAME,
    SAME_COUNTER, /* in another process, such as the one that this was forked from */
    SAME,
};

struct definitions *definitions_new(void)
{
    struct definitions *definitions = xcalloc(1, sizeof(*definitions));
    sh_new_arena(definitions->functions);
    sh_new_arena(definitions->codes);
    return definitions;
}

void definitions_free(struct definitions *definitions)
{
    if (!definitions)
        return;
    for (ptrdiff_t i = 0; i < shlen(definitions->functions); i++) {
        array_each (known, definitions->functions[i].value)
            arrfree(known->holders);
        arrfree(definitions->functions[i].value);
    }
    shfree(definitions->functions);
    map_each (entry, definitions->codes)
        arrfree(entry->value);
    shfree(definitions->codes);
    free(definitions);
}

static enum likeness compare(const struct known *known, const struct definition *seen)
{
    if (known->source != seen->source || known->first_line != seen->first_line)
        return DIFFERENT;
    /* A factory compiles its closure again for each call, which defines nothing anew. */
    if (seen->has_text || (!seen->path && strstr(seen->name->name, ".<locals>.")))
        return SAME;
    enum likeness likeness = MAY_BE_SAME;
    array_each (holder, known->holders) {
        bool same_counter = holder->counter == seen->name->counter;
        if (holder->pid == seen->pid)
            return same_counter ? SAME : DIFFERENT;
        if (same_counter)
            likeness = SAME_COUNTER;
    }
    return likeness;
}

static uint32_t find_or_add(struct known **all, const struct definition *seen)
{
    enum likeness best = DIFFERENT;
    size_t number = arrlenu(*all);
    for (size_t i = 0; i < arrlenu(*all) && best != SAME; i++) {
        enum likeness likeness = compare(&(*all)[i], seen);
        if (likeness > best) {
            best = likeness;
            number = i;
        }
    }
    if (best == SAME || number == MOST_DEFINITIONS)
        return (uint32_t)number;
    if (best == DIFFERENT)
        arrput(*all, ((struct known){seen->source, seen->first_line, NULL}));
    struct known *known = &(*all)[number];
    if (arrlen(known->holders) < MOST_HOLDERS)
        arrput(known->holders, ((struct holder){seen->pid, seen->name->counter}));
    return (uint32_t)number;
}

uint32_t definitions_number(struct definitions *definitions, const struct definition *seen)
{
    const struct numba_name *name = seen->name;
    if (!definitions || !name->user || !name->counter)
        return 0;
    char *key = xasprintf("%s\n%s\n%s", name->name, name->signature ? name->signature : "",
                          seen->path ? seen->path : "");
    if (shgeti(definitions->functions, key) < 0 && shlen(definitions->functions) < MOST_FUNCTIONS)
        shput(definitions->functions, key, NULL);
    ptrdiff_t index = shgeti(definitions->functions, key);
    free(key);
    return index < 0 ? 0 : find_or_add(&definitions->functions[index].value, seen);
}

uint32_t definitions_number_code(struct definitions *definitions, const char *key, uint64_t digest,
                                 uint64_t detail)
{
    if (shgeti(definitions->codes, key) < 0 && shlen(definitions->codes) < MOST_FUNCTIONS)
        shput(definitions->codes, key, NULL);
    ptrdiff_t index = shgeti(definitions->codes, key);
    if (index < 0)
        return 0;
    struct contents **all = &definitions->codes[index].value;
    array_each (known, *all) {
        if (known->digest == digest && (!known->detail || !detail || known->detail == detail)) {
            known->detail |= detail;
            return (uint32_t)(known - *all);
        }
    }
    uint32_t number = (uint32_t)arrlen(*all);
    if (number < MOST_DEFINITIONS)
        arrput(*all, ((struct contents){digest, detail}));
    return number;
}
