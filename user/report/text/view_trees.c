/* The call trees: from the roots down, and from the functions that pay up to their callers. */
#include "base/sort.h"
#include "report/analysis/call_paths.h"
#include "report/text/view_calls.h"

enum {
    DEEPEST_DRAWN = 24 /* deeper levels are numbered, so that names stay on the screen */
};

struct node {
    uint32_t callable;
    bool recursive;
    uint64_t total, self;
    uint32_t *children;
};

struct tree {
    bool bottom_up;
    struct node *nodes; /* 0 is the root, which stands for no function */
    struct {
        uint64_t key; /* the parent, then the callable */
        uint32_t value;
    } * index;
};

struct tree_row {
    uint32_t node, depth;
    bool last; /* of its parent's children that are shown */
};

static uint32_t descend(struct tree *tree, uint32_t parent, uint32_t callable, uint64_t amount)
{
    if (parent && tree->nodes[parent].callable == callable) {
        tree->nodes[parent].recursive = true;
        return parent;
    }
    uint64_t key = (uint64_t)parent << 32 | callable;
    uint32_t child = hmget(tree->index, key);
    if (!child) {
        child = (uint32_t)arrlen(tree->nodes);
        hmput(tree->index, key, child);
        arrput(tree->nodes, (struct node){.callable = callable});
        arrput(tree->nodes[parent].children, child);
    }
    tree->nodes[child].total += amount;
    return child;
}

static void add_path(const struct call_path *path, void *context)
{
    struct tree *tree = context;
    size_t count = tree->bottom_up ? path->charged + 1 : path->depth;
    uint32_t at = 0;
    for (size_t i = 0; i < count; i++) {
        size_t step = tree->bottom_up ? path->charged - i : i;
        at = descend(tree, at, path->steps[step].callable, path->amount);
        if (step == path->charged)
            tree->nodes[at].self += path->amount;
    }
}

static int compare_children(const void *left, const void *right, void *context)
{
    const struct node *nodes = context;
    const struct node *a = &nodes[*(const uint32_t *)left], *b = &nodes[*(const uint32_t *)right];
    int order = descending(a->total, b->total);
    return order ? order : descending(b->callable, a->callable);
}

/* So that the hottest is popped first. Returns whether it left any out. */
static bool push_children(const struct page *page, const struct tree *tree, struct tree_row parent,
                          struct tree_row **pending)
{
    uint32_t *children = tree->nodes[parent.node].children;
    size_t count = arrlenu(children), shown = 0;
    if (children)
        qsort_r(children, count, sizeof(*children), compare_children, tree->nodes);
    struct scale scale = page_scale(page);
    while (shown < count &&
           scale_percent(&scale, tree->nodes[children[shown]].total) >= page_least_percent(page))
        shown++;
    for (size_t i = shown; i-- > 0;) {
        struct tree_row place = {children[i], parent.depth + 1, i + 1 == shown};
        arrput(*pending, place);
    }
    return shown < count;
}

/* `open` says, by depth, whether a later sibling follows. */
static void print_branches(struct page *page, struct tree_row place, bool open[DEEPEST_DRAWN])
{
    for (uint32_t depth = 2; depth < place.depth && depth < DEEPEST_DRAWN; depth++)
        page_print(page, STYLE_DIM, "%s", open[depth] ? "│ " : "  ");
    if (place.depth >= DEEPEST_DRAWN) {
        page_print(page, STYLE_DIM, "[%u] ", place.depth);
    } else if (place.depth > 1) {
        page_print(page, STYLE_DIM, "%s", place.last ? "└ " : "├ ");
        open[place.depth] = !place.last;
    }
}

static void print_node(struct page *page, const struct tree *tree, struct tree_row place,
                       bool *open)
{
    const struct node *node = &tree->nodes[place.node];
    struct scale scale = page_scale(page);
    page_amount(page, node->total);
    if (!tree->bottom_up)
        page_percent(page, scale_percent(&scale, node->self));
    page_print(page, STYLE_PLAIN, "   ");
    print_branches(page, place, open);
    page_callable(page, place.depth == 1 ? STYLE_BOLD : STYLE_PLAIN, node->callable);
    if (node->recursive)
        page_print(page, STYLE_DIM, " (recursive)");
    if (callable_overhead(page->profile, node->callable) == OVERHEAD_COUNT)
        page_print(page, STYLE_DIM, "   %s", short_path(page_function_file(page, node->callable)));
    page_end_line(page);
}

static void print_tree(struct page *page, bool bottom_up)
{
    struct tree tree = {.bottom_up = bottom_up};
    arrput(tree.nodes, (struct node){0});
    call_paths_visit(page->profile, &page->options->query, page->options->weight, add_path, &tree);
    print_weight(page);
    page_end_line(page);
    struct scale scale = page_scale(page);
    const char *first = bottom_up ? "self" : "total", *unit = scale_unit(&scale);
    page_print(page, STYLE_DIM, "%*s%*s %s   %s", SHARE_WIDTH, first, 8 - (int)strlen(unit), first,
               unit,
               bottom_up ? "function, then its callers" : "self   function, then its callees");
    page_end_line(page);

    struct tree_row *pending = NULL;
    bool open[DEEPEST_DRAWN] = {0};
    bool pruned = push_children(page, &tree, (struct tree_row){0}, &pending);
    while (arrlen(pending) > 0) {
        struct tree_row place = arrpop(pending);
        print_node(page, &tree, place, open);
        pruned |= push_children(page, &tree, place, &pending);
    }
    if (pruned) {
        page_end_line(page);
        page_print(page, STYLE_DIM, "Calls under %g%% are left out: see them with --min-share 0.",
                   page_least_percent(page));
        page_end_line(page);
    }
    array_each (node, tree.nodes)
        arrfree(node->children);
    arrfree(tree.nodes);
    hmfree(tree.index);
    arrfree(pending);
}

void view_top_down(struct page *page)
{
    print_tree(page, false);
}

void view_bottom_up(struct page *page)
{
    print_tree(page, true);
}
