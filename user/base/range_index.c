/*
 * The array is a row of sorted runs. Up to a limit, each is less than half as long as the one
 * before, so a commit seldom sorts much. A run is read as a balanced tree whose root is its middle.
 */
#include "base/range_index.h"

#include <sys/param.h>

#include "base/containers.h"

#define LONGEST_RUN (1 << 16) /* qsort() makes a copy of what it sorts */

void range_index_clear(struct range_index *index)
{
    arrfree(index->ranges);
    arrfree(index->run_ends);
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
    if (start < end)
        arrput(index->ranges, ((struct range){.start = start, .end = end, .value = value}));
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static uint64_t set_reach(struct range *run, size_t count)
{
    if (count == 0)
        return 0;
    size_t middle = count / 2;
    uint64_t left = set_reach(run, middle);
    uint64_t right = set_reach(run + middle + 1, count - middle - 1);
    uint64_t below = left > right ? left : right;
    run[middle].reach = below > run[middle].end ? below : run[middle].end;
    return run[middle].reach;
}

static size_t run_start(const struct range_index *index, size_t run)
{
    return run ? index->run_ends[run - 1] : 0;
}

void range_index_commit(struct range_index *index)
{
    size_t runs = arrlenu(index->run_ends);
    for (size_t start; (start = run_start(index, runs)) < arrlenu(index->ranges); runs++) {
        size_t end = MIN(arrlenu(index->ranges), start + LONGEST_RUN);
        while (runs > 0 && start - run_start(index, runs - 1) <= 2 * (end - start) &&
               end - run_start(index, runs - 1) <= LONGEST_RUN)
            start = run_start(index, --runs);
        qsort(index->ranges + start, end - start, sizeof(struct range), compare_starts);
        set_reach(index->ranges + start, end - start);
        arrsetlen(index->run_ends, runs);
        arrput(index->run_ends, end);
    }
}

struct search {
    uint64_t start;
    uint64_t end;
    range_visitor *visit;
    void *context;
};

static bool search_run(const struct range *run, size_t count, const struct search *search)
{
    if (count == 0)
        return true;
    size_t middle = count / 2;
    const struct range *root = &run[middle];
    if (root->reach <= search->start)
        return true;
    if (!search_run(run, middle, search))
        return false;
    if (root->start >= search->end)
        return true;
    if (root->end > search->start && !search->visit(search->context, root))
        return false;
    return search_run(root + 1, count - middle - 1, search);
}

void range_index_visit(const struct range_index *index, uint64_t start, uint64_t end,
                       range_visitor *visit, void *context)
{
    struct search search = {start, end, visit, context};
    for (size_t run = 0; run < arrlenu(index->run_ends); run++) {
        size_t first = run_start(index, run);
        if (!search_run(index->ranges + first, index->run_ends[run] - first, &search))
            return;
    }
}

static bool keep_greatest(void *context, const struct range *range)
{
    const struct range **best = context;
    if (!*best || range->value > (*best)->value)
        *best = range;
    return true;
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    const struct range *best = NULL;
    range_index_visit(index, address, address + 1, keep_greatest, (void *)&best);
    return best;
}
