#include "report/analysis/call_tree.h"

#include <string.h>

#include "base/sort.h"

/* This bounds every search, as the depth does every recursion over a tree. */
enum {
    WIDEST = 256
};

static size_t place_of(const struct call *tree, const char *name)
{
    size_t at = 0;
    while (at < arrlenu(tree) && strcmp(tree[at].name, name) != 0)
        at++;
    return at;
}

void call_chain_add(struct call_chain *chain, const char *name, enum call_kind kind)
{
    for (size_t i = 0; i < chain->depth; i++) {
        if (strcmp(chain->calls[i].name, name) == 0) {
            chain->depth = i + 1;
            return;
        }
    }
    if (chain->depth < DEEPEST_CALLS)
        chain->calls[chain->depth++] = (struct call){.name = name, .kind = kind};
}

void call_tree_add(struct call **tree, const struct call_chain *chain, uint64_t samples)
{
    for (size_t i = 0; samples && i < chain->depth; i++) {
        size_t at = place_of(*tree, chain->calls[i].name);
        if (at == WIDEST)
            return;
        if (at >= arrlenu(*tree))
            arrput(*tree, chain->calls[i]);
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
