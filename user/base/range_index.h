/* Address ranges that may overlap, quick to search and to add to. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t value;
    uint64_t reach; /* private: the greatest `end` in this range's subtree */
};

struct range_index {
    struct range *ranges;
    size_t *run_ends;
};

/* Returns false to end the search. */
typedef bool range_visitor(void *context, const struct range *range);

void range_index_clear(struct range_index *index);

/* Empty ranges are ignored. Searches see the others after the next range_index_commit(). */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value);
void range_index_commit(struct range_index *index);

/* Visits each range that overlaps [start, end), in no particular order. */
void range_index_visit(const struct range_index *index, uint64_t start, uint64_t end,
                       range_visitor *visit, void *context);

/* Of the ranges that hold `address`, the one with the greatest value; or NULL. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
