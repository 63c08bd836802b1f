#include "capture/memory/ranges.h"

#include <search.h>
#include <sys/param.h>

#include "base/containers.h"

/* Ranges that overlap compare equal, so a search finds one of those that the key overlaps. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

void ranges_clear(struct ranges *ranges)
{
    tdestroy(ranges->tree, free);
    ranges->tree = NULL;
}

struct range *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range key = {.start = start, .end = end};
    struct range **found = start < end ? tfind(&key, &ranges->tree, compare_ranges) : NULL;
    return found ? *found : NULL;
}

static int64_t allocated_of(const struct range *range)
{
    bool is_allocation = range->kind == RANGE_MAPPING || range->kind == RANGE_IN_HEAP;
    return is_allocation ? (int64_t)(range->end - range->start) : 0;
}

void ranges_charge(struct ranges *ranges, struct range *range, int64_t bytes)
{
    range->bytes += bytes;
    range->correction = MIN(range->correction, 0); /* what was missing may be what has just come */
    ranges->shared_bytes += range->is_shared ? bytes : 0;
    range->account->overwritten += range->is_overwritten ? bytes : 0;
    balance_add(ranges->balance, range->account, bytes);
}

void ranges_set_overwritten(struct range *range, bool is_overwritten)
{
    range->account->overwritten += (is_overwritten - range->is_overwritten) * range->bytes;
    range->is_overwritten = is_overwritten;
}

struct range *ranges_add(struct ranges *ranges, struct range range)
{
    struct range *added = xmemdup(&range, sizeof(range));
    if (!tsearch(added, &ranges->tree, compare_ranges))
        out_of_memory();
    added->bytes = added->correction = 0;
    added->account->allocated += allocated_of(added);
    ranges_charge(ranges, added, range.bytes);
    return added;
}

void ranges_drop(struct ranges *ranges, struct range *range)
{
    range->account->allocated -= allocated_of(range);
    ranges_charge(ranges, range, -range->bytes);
    tdelete(range, &ranges->tree, compare_ranges);
    free(range);
}

static int64_t bytes_below(const struct range *range, uint64_t address)
{
    if (address >= range->reach)
        return range->bytes;
    double part = (double)(address - range->start) / (double)(range->reach - range->start);
    return (int64_t)(part * (double)range->bytes);
}

/* Puts back a part of a range that has been dropped, and returns the part's bytes. */
static int64_t restore(struct ranges *ranges, const struct range *whole, uint64_t start,
                       uint64_t end, struct account *heir)
{
    if (start >= end)
        return 0;
    struct range part = *whole;
    part.start = start;
    part.end = end;
    part.reach = MAX(start, MIN(end, whole->reach));
    part.bytes = bytes_below(whole, end) - (start > whole->start ? bytes_below(whole, start) : 0);
    if (heir && whole->kind == RANGE_IN_HEAP) {
        part.account = heir;
        part.kind = RANGE_FREED;
    }
    if (part.bytes || allocated_of(&part))
        ranges_add(ranges, part);
    return part.bytes;
}

int64_t ranges_cut(struct ranges *ranges, uint64_t start, uint64_t end, struct account *heir)
{
    int64_t bytes = 0;
    for (struct range *range; (range = ranges_find(ranges, start, end));) {
        struct range whole = *range;
        ranges_drop(ranges, range);
        int64_t removed = whole.bytes - restore(ranges, &whole, whole.start, start, heir) -
                          restore(ranges, &whole, end, whole.end, heir);
        whole.account->released += removed;
        bytes += removed;
    }
    return bytes;
}

static void list_range(const void *node, VISIT visit, void *context)
{
    struct range ***list = context;
    if (visit == postorder || visit == leaf)
        arrput(*list, *(struct range *const *)node);
}

struct range **ranges_list(const struct ranges *ranges)
{
    struct range **list = NULL;
    twalk_r(ranges->tree, list_range, &list);
    return list;
}
