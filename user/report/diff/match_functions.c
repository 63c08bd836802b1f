#include "base/containers.h"
#include "base/strings.h"
#include "report/diff/match.h"
#include "report/history/memory_table.h"
#include "report/text/page.h"

/* What must be equal. Each pass takes what the stricter ones left. */
enum pass {
    PASS_EXACT,
    PASS_IMPORTED,  /* in one recording, and run as a script in the other */
    PASS_MOVED,     /* to another directory */
    PASS_RETYPED,   /* compiled for other types */
    PASS_RENAMED,   /* its file or module, as when a fix is tried in a copy */
    PASS_REWRITTEN, /* both of the last two */
    PASS_COUNT,
};

struct candidates {
    char *key;
    size_t *value; /* unpaired rows of the diff, the hottest last */
};

static const char *file_of(const struct profile *profile, const struct function_row *function)
{
    return function->source   ? profile->sources[function->source].path
           : function->object ? function->object
                              : "";
}

/* NULL if the pass does not apply. */
static char *key_of(const struct profile *profile, uint32_t id, enum pass pass)
{
    const struct function_row *function = &profile->functions[id].row;
    const char *file = file_of(profile, function), *name = function->name;
    const char *signature = function->signature ? function->signature : "";
    if (pass == PASS_EXACT)
        return xasprintf("%d\n%s\n%s\n%s\n%u %u", function->kind, name, signature, file,
                         function->version,
                         function->kind == KIND_PYTHON ? function->first_line : 0);
    if (pass == PASS_IMPORTED)
        return xasprintf("%s\n%s\n%s", without_module(name, file), signature, file);
    if (pass == PASS_MOVED)
        return xasprintf("%d\n%s\n%s\n%s", function->kind, name, signature, path_name(file));
    if (pass == PASS_RETYPED)
        return xasprintf("%s\n%s", name, path_name(file));
    if (function->kind == KIND_NUMBA || function->kind == KIND_PYTHON) {
        name = without_module(name, file);
        /* Any module has a <module>, and a <lambda> is no name. */
        if (name[0] == '<' && !starts_with(function->name, "__main__."))
            return NULL;
    }
    return pass == PASS_RENAMED ? xasprintf("%s\n%s", name, signature) : xstrdup(name);
}

static bool is_unpaired(const struct function_change *row, enum side side)
{
    return row->tally[side] && !row->tally[!side];
}

static struct candidates *gather(const struct diff *diff, enum side side, enum pass pass)
{
    struct candidates *found = NULL;
    sh_new_arena(found);
    for (size_t i = arrlenu(diff->functions); i-- > 0;) {
        const struct function_change *row = &diff->functions[i];
        char *key = is_unpaired(row, side)
                        ? key_of(diff->sides[side].profile, row->tally[side]->function, pass)
                        : NULL;
        if (!key)
            continue;
        size_t *rows = shget(found, key);
        arrput(rows, i);
        shput(found, key, rows);
        free(key);
    }
    return found;
}

static void pair(struct diff *diff, enum pass pass)
{
    struct candidates *sides[SIDES] = {gather(diff, BEFORE, pass), gather(diff, AFTER, pass)};
    map_each (entry, sides[BEFORE]) {
        size_t *before = entry->value, *after = shget(sides[AFTER], entry->key);
        /* On so little evidence, a choice among several would be a guess. */
        if (pass >= PASS_RENAMED && (arrlen(before) != 1 || arrlen(after) != 1))
            continue;
        while (arrlen(before) > 0 && arrlen(after) > 0) {
            struct function_change *later = &diff->functions[arrpop(after)];
            diff->functions[arrpop(before)].tally[AFTER] = later->tally[AFTER];
            later->tally[AFTER] = NULL;
        }
    }
    for (enum side side = BEFORE; side < SIDES; side++) {
        map_each (entry, sides[side])
            arrfree(entry->value);
        shfree(sides[side]);
    }
}

/* Start-up has rows of its own, as it says nothing of the lines that happen to set it off. */
static void count_samples(const struct diff *diff, struct function_change *row)
{
    for (enum side side = BEFORE; side < SIDES; side++) {
        const struct tally *tally = diff->sides[side].tally;
        if (row->overhead != OVERHEAD_COUNT)
            row->change.samples[side] = cost_cpu(&tally->overheads[row->overhead]) +
                                        tally->start_up_on_lines[row->overhead];
        else if (row->tally[side])
            row->change.samples[side] =
                function_work(row->tally[side]) - row->tally[side]->start_up;
        if (overhead_is_start_up(row->overhead))
            row->change.start_up[side] = row->change.samples[side];
    }
}

static bool is_counted(const struct function_change *row)
{
    return row->tally[AFTER] && row->tally[AFTER]->calls.count > 0;
}

static bool holds_memory(const struct function_tally *function)
{
    return function && cost_holds_memory(&function->cost);
}

void match_functions(struct diff *diff)
{
    for (enum side side = BEFORE; side < SIDES; side++) {
        array_each (function, diff->sides[side].tally->functions) {
            struct function_change row = {.overhead = OVERHEAD_COUNT};
            row.tally[side] = function;
            arrput(diff->functions, row);
        }
    }
    for (enum pass pass = PASS_EXACT; pass < PASS_COUNT; pass++)
        pair(diff, pass);
    for (enum overhead overhead = 0; overhead < OVERHEAD_COUNT; overhead++)
        arrput(diff->functions, (struct function_change){.overhead = overhead});

    struct function_change *kept = NULL;
    array_each (row, diff->functions) {
        count_samples(diff, row);
        if (row->change.samples[BEFORE] || row->change.samples[AFTER] || is_counted(row))
            arrput(kept, *row);
        else if (holds_memory(row->tally[BEFORE]) || holds_memory(row->tally[AFTER]))
            arrput(diff->holders, *row);
    }
    arrfree(diff->functions);
    diff->functions = kept;
}
