/*
 * Havlak's method. In a depth-first walk, an edge to an ancestor closes a loop, whose body is what
 * reaches that edge from among the ancestor's descendants. Inner loops are found first, and each
 * then stands in for its body.
 */
#include "code/machine/loops.h"

#include "base/containers.h"

struct node {
    int32_t first, last; /* its number in the walk, from 1, and its last descendant's */
    int32_t stand_in;
    int next_successor;
    int32_t *predecessors;
};

struct finder {
    const struct flow_step *steps;
    struct node *nodes;
    int32_t *order;
    struct loop_place *places;
    size_t side_entries_left; /* keeps the work linear, whatever the code */
};

static void walk_from(struct finder *finder, int32_t root)
{
    int32_t *path = NULL;
    arrput(path, root);
    while (arrlen(path) > 0) {
        int32_t at = arrlast(path);
        struct node *node = &finder->nodes[at];
        if (!node->first) {
            arrput(finder->order, at);
            node->first = (int32_t)arrlen(finder->order);
        }
        if (node->next_successor == 2) {
            node->last = (int32_t)arrlen(finder->order);
            (void)arrpop(path);
            continue;
        }
        int32_t next = finder->steps[at].successors[node->next_successor++];
        if (next == FLOW_NONE)
            continue;
        arrput(finder->nodes[next].predecessors, at);
        if (!finder->nodes[next].first)
            arrput(path, next);
    }
    arrfree(path);
}

static int32_t stand_in(struct node *nodes, int32_t at)
{
    while (nodes[at].stand_in != at)
        at = nodes[at].stand_in = nodes[nodes[at].stand_in].stand_in;
    return at;
}

static bool descends_from(const struct node *node, const struct node *ancestor)
{
    return node->first >= ancestor->first && node->first <= ancestor->last;
}

static void gather_body(struct finder *finder, int32_t head)
{
    struct node *nodes = finder->nodes;
    int32_t *pending = NULL;
    array_each (from, nodes[head].predecessors)
        if (descends_from(&nodes[*from], &nodes[head]))
            arrput(pending, *from);
    finder->places[head].is_head = pending != NULL;
    while (arrlen(pending) > 0) {
        int32_t at = stand_in(nodes, arrpop(pending));
        if (at == head)
            continue;
        if (descends_from(&nodes[at], &nodes[head])) {
            nodes[at].stand_in = finder->places[at].enclosing = head;
            array_each (from, nodes[at].predecessors)
                arrput(pending, *from);
        } else if (finder->side_entries_left > 0) {
            finder->side_entries_left--;
            arrput(nodes[head].predecessors, at);
        }
    }
    arrfree(pending);
}

struct loop_place *loops_find(const struct flow_step *steps)
{
    size_t count = arrlenu(steps);
    struct finder finder = {
        .steps = steps,
        .nodes = xcalloc(count + 1, sizeof(struct node)),
        .places = xcalloc(count + 1, sizeof(struct loop_place)),
        .side_entries_left = count,
    };
    for (int32_t i = 0; i < (int32_t)count; i++) {
        finder.nodes[i].stand_in = i;
        finder.places[i].enclosing = FLOW_NONE;
        if (!finder.nodes[i].first)
            walk_from(&finder, i);
    }
    while (arrlen(finder.order) > 0)
        gather_body(&finder, arrpop(finder.order));
    for (size_t i = 0; i < count; i++)
        arrfree(finder.nodes[i].predecessors);
    free(finder.nodes);
    arrfree(finder.order);
    return finder.places;
}
