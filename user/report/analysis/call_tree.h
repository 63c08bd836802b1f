/* The calls beneath a line. A tree is an stb_ds array of its outermost calls. */
#pragma once

#include "report/analysis/traces.h"

struct call {
    const char *name;
    uint64_t samples; /* with its own calls */
    struct call *calls;
};

/* Adds the trace's CPU samples to the path of its frames from `first` on, up to a depth. */
void call_tree_add(struct call **tree, const struct profile *profile, const struct trace *trace,
                   size_t first);

/* Puts the most samples first, at every level. */
void call_tree_rank(struct call *tree);

/* The calls made by the outermost call that has this name, or NULL. */
const struct call *call_tree_beneath(const struct call *tree, const char *name);

void call_tree_free(struct call *tree);
