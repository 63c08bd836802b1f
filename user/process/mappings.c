#include "process/mappings.h"

#include <string.h>

#include "base/containers.h"
#include "base/strings.h"

#define MOST_MAPPINGS 65536
#define DELETED " (deleted)"

static enum mapping_kind kind_of(const struct mapping *mapping)
{
    static const char *const not_files[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    if (strcmp(mapping->path, "[vdso]") == 0)
        return MAPPING_VDSO;
    for (size_t i = 0; i < COUNT_OF(not_files); i++) {
        if (starts_with(mapping->path, not_files[i]))
            return MAPPING_ANONYMOUS;
    }
    return mapping->path[0] == '/' && mapping->inode ? MAPPING_FILE : MAPPING_ANONYMOUS;
}

static bool overlap(const struct mapping *a, const struct mapping *b)
{
    return a->start < b->end && b->start < a->end;
}

static bool contains(const struct mapping *outer, const struct mapping *inner)
{
    return outer->start <= inner->start && inner->end <= outer->end;
}

static bool same_contents(const struct mapping *a, const struct mapping *b)
{
    return a->kind == b->kind &&
           (a->kind != MAPPING_FILE ||
            (a->inode == b->inode && a->start - a->offset == b->start - b->offset &&
             strcmp(a->path, b->path) == 0));
}

static void remove_at(struct mappings *mappings, ptrdiff_t index)
{
    free(mappings->all[index].path);
    module_release(mappings->all[index].module);
    arrdel(mappings->all, index);
    memset(mappings->recent, 0, sizeof(mappings->recent));
}

bool mappings_add(struct mappings *mappings, const struct mapping *mapping)
{
    struct mapping added = *mapping;
    size_t length =
        strlen(mapping->path) - (ends_with(mapping->path, DELETED) ? strlen(DELETED) : 0);
    added.kind = kind_of(mapping);
    added.path = xstrndup(mapping->path, length);
    added.module = NULL;

    bool replaces = false, was_met = false, known = arrlen(mappings->all) >= MOST_MAPPINGS;
    for (ptrdiff_t i = arrlen(mappings->all) - 1; i >= 0 && !known; i--) {
        struct mapping *old = &mappings->all[i];
        if (!overlap(old, &added))
            continue;
        mappings->has_hidden |= contains(&added, old);
        if (!same_contents(old, &added)) {
            replaces = old->partly_hidden = true;
            was_met |= old->module || old->kind == MAPPING_ANONYMOUS;
        } else if (!replaces && contains(old, &added)) {
            known = true;
        }
    }
    if (known) {
        free(added.path);
        return false;
    }
    if (replaces)
        mappings->replaced_ns = added.born_ns;
    mappings->files_added += added.kind == MAPPING_FILE;
    arrput(mappings->all, added);
    memset(mappings->recent, 0, sizeof(mappings->recent));
    return was_met;
}

static char *next_field(char *at)
{
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

bool mappings_add_listed(struct mappings *mappings, char *maps, uint64_t time_ns)
{
    bool changed = false;
    for (char *line; (line = strsep(&maps, "\n"));) {
        /* start-end permissions offset device inode path */
        struct mapping mapping = {.born_ns = time_ns};
        mapping.start = strtoull(line, &line, 16);
        mapping.end = *line ? strtoull(line + 1, &line, 16) : 0;
        line = next_field(line);
        if (strnlen(line, 3) < 3 || line[2] != 'x' || mapping.end > USER_ADDRESS_LIMIT)
            continue;
        line = next_field(line);
        mapping.offset = strtoull(line, NULL, 16);
        line = next_field(next_field(line));
        mapping.inode = strtoull(line, NULL, 10);
        mapping.path = next_field(line);
        changed |= mappings_add(mappings, &mapping);
    }
    return changed;
}

struct mapping *mappings_find(struct mappings *mappings, uint64_t address, uint64_t time_ns)
{
    uint32_t *recent = &mappings->recent[(address >> 20) % COUNT_OF(mappings->recent)];
    struct mapping *found = *recent ? &mappings->all[*recent - 1] : NULL;
    if (found && address - found->start < found->end - found->start &&
        found->born_ns >= mappings->replaced_ns && time_ns >= mappings->replaced_ns)
        return found;

    /* Failing one born in time, take the first: a listing of /proc is dated when it is read. */
    found = NULL;
    for (ptrdiff_t i = arrlen(mappings->all) - 1; i >= 0; i--) {
        struct mapping *mapping = &mappings->all[i];
        if (address - mapping->start >= mapping->end - mapping->start)
            continue;
        found = mapping;
        if (mapping->born_ns <= time_ns) {
            *recent = (uint32_t)i + 1;
            break;
        }
    }
    return found;
}

void mappings_forget_hidden(struct mappings *mappings)
{
    for (ptrdiff_t i = arrlen(mappings->all) - 2; mappings->has_hidden && i >= 0; i--) {
        for (ptrdiff_t later = i + 1; later < arrlen(mappings->all); later++) {
            if (contains(&mappings->all[later], &mappings->all[i])) {
                remove_at(mappings, i);
                break;
            }
        }
    }
    mappings->has_hidden = false;
}

void mappings_copy(struct mappings *to, const struct mappings *from)
{
    *to = *from;
    to->all = NULL;
    array_each (mapping, from->all) {
        struct mapping copy = *mapping;
        copy.path = xstrdup(mapping->path);
        module_use(copy.module);
        arrput(to->all, copy);
    }
}

void mappings_clear(struct mappings *mappings)
{
    while (arrlen(mappings->all))
        remove_at(mappings, arrlen(mappings->all) - 1);
    arrfree(mappings->all);
}
