/* What Numba compiled or loaded from its cache, by function and signature. */
#pragma once

#include "report/analysis/query.h"

/* Equal rows, added up. The lists are stb_ds arrays. */
struct compiled {
    struct compilation_row row; /* whose `ns` is the sum; a callee only if it always was */
    uint32_t count;
    uint32_t *processes; /* that did it, each once */
    bool is_projects;
};

/* The most time first. For compilations_free(). */
struct compiled *compilations_add_up(const struct profile *profile, const struct query *query);
void compilations_free(struct compiled *all);

/* Whether the query keeps each of the profile's, for the caller to free. */
bool *compilations_choose(const struct profile *profile, const struct query *query);

/* As JSON spells it. */
const char *cache_use_name(enum cache_use use);

/* Whether no later run can find it in the cache either. */
bool hitch_is_lasting(enum cache_hitch hitch);

/* Why the cache missed or could not work, as a clause; or NULL. */
const char *hitch_reason(enum cache_hitch hitch);

/* For a lasting one: the edit that would let the cache work. */
const char *hitch_cure(enum cache_hitch hitch);
