/* The calls beneath a line. A tree is an stb_ds array of its outermost calls. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum call_kind {
    CALL_NAMED,
    CALL_UNNAMED, /* the name is only a binary's and an address */
    CALL_LABEL,   /* no function, but a kind of work, such as compiling */
};

struct call {
    const char *name;
    enum call_kind kind;
    uint64_t samples; /* with its own calls */
    struct call *calls;
};

enum {
    DEEPEST_CALLS = 16
};

/* One stack's calls, outermost first. */
struct call_chain {
    struct call calls[DEEPEST_CALLS];
    size_t depth;
};

/* A name that is there already is a recursion, which goes back to that call. */
void call_chain_add(struct call_chain *chain, const char *name, enum call_kind kind);

void call_tree_add(struct call **tree, const struct call_chain *chain, uint64_t samples);

/* Puts the most samples first, at every level. */
void call_tree_rank(struct call *tree);

/* The calls made by the outermost call that has this name, or NULL. */
const struct call *call_tree_beneath(const struct call *tree, const char *name);

void call_tree_free(struct call *tree);
