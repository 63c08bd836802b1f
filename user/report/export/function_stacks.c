#include "report/export/function_stacks.h"

#include "base/containers.h"
#include "base/sort.h"
#include "report/export/exports.h"

struct gatherer {
    const struct profile *profile;
    enum weight weight;
    struct function_stack *stacks;
};

struct edge_key {
    uint32_t caller, callee;
};

struct edge_entry {
    struct edge_key key;
    struct call_edge edge;
    const struct function_stack *last; /* that added to the total */
};

static void gather(const struct trace *trace, const struct charge *charge, void *context)
{
    struct gatherer *gatherer = context;
    const struct profile *profile = gatherer->profile;
    struct counted_frames counted = export_frames(trace, charge);
    struct function_stack stack = {.depth = counted.depth,
                                   .paying = counted.paying,
                                   .amount = weights[gatherer->weight].amount(&trace->cost)};
    if (!stack.amount)
        return;
    stack.functions = xcalloc(stack.depth, sizeof(*stack.functions));
    for (size_t i = 0; i < stack.depth; i++)
        stack.functions[i] = profile->functions[profile->frames[counted.frames[i]].function].merged;
    arrput(gatherer->stacks, stack);
}

struct function_stacks function_stacks_build(const struct profile *profile,
                                             const struct query *query, enum weight weight)
{
    struct gatherer gatherer = {.profile = profile, .weight = weight};
    struct tally *tally = tally_build_observed(profile, query, gather, &gatherer);
    return (struct function_stacks){tally, scale_of(weight, profile, &tally->cost),
                                    gatherer.stacks};
}

void function_stacks_free(struct function_stacks *stacks)
{
    array_each (stack, stacks->stacks)
        free(stack->functions);
    arrfree(stacks->stacks);
    tally_free(stacks->tally);
}

static struct edge_entry *entry_for(struct edge_entry **entries, struct edge_key key)
{
    struct edge_entry *entry = hmgetp_null(*entries, key);
    if (entry)
        return entry;
    struct edge_entry added = {.key = key, .edge = {.caller = key.caller, .callee = key.callee}};
    hmputs(*entries, added);
    return hmgetp(*entries, key);
}

static void add_edges(struct edge_entry **entries, const struct function_stack *stack,
                      const bool *kept)
{
    size_t caller = SIZE_MAX;
    for (size_t i = 0; i < stack->depth; i++) {
        if (kept && !kept[stack->functions[i]])
            continue;
        if (caller != SIZE_MAX) {
            struct edge_entry *entry = entry_for(
                entries, (struct edge_key){stack->functions[caller], stack->functions[i]});
            entry->edge.total += entry->last == stack ? 0 : stack->amount;
            entry->edge.self += i == stack->paying ? stack->amount : 0;
            entry->edge.direct |= caller + 1 == i;
            entry->last = stack;
        }
        caller = i;
    }
}

static int compare_edges(const void *left, const void *right)
{
    const struct call_edge *a = left, *b = right;
    int order = descending(b->callee, a->callee);
    return order ? order : descending(b->caller, a->caller);
}

struct call_edge *function_stacks_edges(const struct function_stacks *stacks, const bool *kept)
{
    struct edge_entry *entries = NULL;
    array_each (stack, stacks->stacks)
        add_edges(&entries, stack, kept);
    struct call_edge *edges = NULL;
    map_each (entry, entries)
        arrput(edges, entry->edge);
    hmfree(entries);
    SORT(edges, compare_edges);
    return edges;
}
