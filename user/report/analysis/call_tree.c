#include "report/analysis/call_tree.h"

#include <string.h>

#include "base/sort.h"

/* The depth bounds every recursion over a tree, and the width every search. */
enum {
    DEEPEST = 16,
    WIDEST = 256
};

static size_t place_of(const struct call *tree, const char *name)
{
    size_t at = 0;
    while (at < arrlenu(tree) && strcmp(tree[at].name, name) != 0)
        at++;
    return at;
}

void call_tree_add(struct call **tree, const struct profile *profile, const struct trace *trace,
                   size_t first)
{
    uint64_t samples = cost_cpu(&trace->cost);
    for (size_t i = first; samples && i < trace->depth && i - first < DEEPEST; i++) {
        const char *name = frame_function(profile, trace->frames[i])->name;
        size_t at = place_of(*tree, name);
        if (at == WIDEST)
            return;
        if (at >= arrlenu(*tree))
            arrput(*tree, (struct call){.name = name});
        (*tree)[at].samples += samples;
        tree = &(*tree)[at].calls;
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    int order = descending(a->samples, b->samples);
    return order ? order : strcmp(a->name, b->name);
}

void call_tree_rank(struct call *tree)
{
    SORT(tree, compare_calls);
    array_each (call, tree)
        call_tree_rank(call->calls);
}

const struct call *call_tree_beneath(const struct call *tree, const char *name)
{
    size_t at = place_of(tree, name);
    return at < arrlenu(tree) ? tree[at].calls : NULL;
}

void call_tree_free(struct call *tree)
{
    array_each (call, tree)
        call_tree_free(call->calls);
    arrfree(tree);
}
