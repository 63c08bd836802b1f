/* A call graph for Graphviz, pruned to what a person can read. */
#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"
#include "report/export/exports.h"
#include "report/export/function_stacks.h"

enum {
    MOST_NODES = 40,
    PAYING_WEIGHT = 20,
    LEVELS_BENEATH = 3,
    NAME_CHARACTERS = 60,
};

#define LEAST_NODE_PERCENT 0.5
#define LEAST_EDGE_PERCENT 0.25

/* Takes over `plain`. Inside quotes, Graphviz still acts on backslashes and on HTML's entities. */
static void put_label(FILE *out, char *plain, size_t most_characters)
{
    size_t characters = 0;
    for (const char *at = plain; *at; at++) {
        if ((*at & 0xc0) != 0x80 && characters++ == most_characters) {
            fputs("…", out);
            break;
        }
        if (*at == '"' || *at == '\\')
            fputc('\\', out);
        fputc(*at, out);
        if (*at == '&')
            fputs("amp;", out);
    }
    free(plain);
}

struct node {
    uint32_t function;
    uint64_t self, total;
    uint64_t interest;
    const struct function_stack *last; /* that added to it, so that recursion counts once */
};

/*
 * By function id. A function earns its place by paying, by leading to what pays, or by being just
 * beneath it. Going by total time alone would fill the graph with the insides of a compiler.
 */
static struct node *measure_nodes(const struct function_stacks *stacks)
{
    struct node *nodes = xcalloc(arrlenu(stacks->tally->profile->functions), sizeof(*nodes));
    array_each (stack, stacks->stacks) {
        nodes[stack->functions[stack->paying]].self += stack->amount;
        nodes[stack->functions[stack->paying]].interest += PAYING_WEIGHT * stack->amount;
        for (size_t i = 0; i < stack->depth; i++) {
            struct node *node = &nodes[stack->functions[i]];
            if (node->last == stack)
                continue;
            node->total += stack->amount;
            node->interest += i <= stack->paying + LEVELS_BENEATH ? stack->amount : 0;
            node->last = stack;
        }
    }
    return nodes;
}

static int compare_interest(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    return descending(a->interest, b->interest) ?: descending(b->function, a->function);
}

/* Counts all that have any time in `*sampled`. */
static struct node *choose_nodes(const struct function_stacks *stacks, size_t *sampled)
{
    struct node *all = measure_nodes(stacks), *nodes = NULL;
    for (uint32_t id = 0; id < arrlenu(stacks->tally->profile->functions); id++) {
        struct node *node = &all[id];
        node->function = id;
        *sampled += node->total > 0;
        if (scale_percent(&stacks->scale, node->total) >= LEAST_NODE_PERCENT &&
            scale_percent(&stacks->scale, node->interest) >= LEAST_NODE_PERCENT)
            arrput(nodes, *node);
    }
    SORT(nodes, compare_interest);
    if (arrlen(nodes) > MOST_NODES)
        arrdeln(nodes, MOST_NODES, arrlen(nodes) - MOST_NODES);
    free(all);
    return nodes;
}

static void put_node(FILE *out, const struct profile *profile, const struct scale *scale,
                     const struct node *node)
{
    const struct function_row *row = &profile->functions[node->function].row;
    const char *file = row->source ? profile->sources[row->source].path : row->object;
    fprintf(out, "    f%u [label=\"", node->function);
    put_label(out, export_function_name(row), NAME_CHARACTERS);
    if (file) {
        fputs("\\n", out);
        put_label(out, export_text(path_name(file)), NAME_CHARACTERS);
    }
    fprintf(out, "\\nself %s %s (%.1f%%)\\ntotal %s %s (%.1f%%)\"",
            scale_figure(scale, node->self).text, scale_unit(scale),
            scale_percent(scale, node->self), scale_figure(scale, node->total).text,
            scale_unit(scale), scale_percent(scale, node->total));
    fprintf(out, ", fillcolor=\"%s\", fontsize=%.0f];\n", shade_styles[shade_of(row)].colour,
            10 + 1.4 * sqrt(scale_percent(scale, node->self)));
}

static void put_edge(FILE *out, const struct scale *scale, const struct call_edge *edge)
{
    double percent = scale_percent(scale, edge->total);
    if (percent >= LEAST_EDGE_PERCENT)
        fprintf(out, "    f%u -> f%u [label=\" %.1f%%\", penwidth=%.1f, weight=%.0f%s];\n",
                edge->caller, edge->callee, percent, 0.7 + percent / 20, 1 + percent,
                edge->direct ? "" : ", style=dashed");
}

void report_write_dot(const struct profile *profile, const struct report_options *options,
                      FILE *out)
{
    struct function_stacks stacks =
        function_stacks_build(profile, &options->query, options->weight);
    size_t sampled = 0;
    struct node *nodes = choose_nodes(&stacks, &sampled);

    fputs("digraph profile {\n    graph [fontname=\"sans-serif\", labelloc=t, label=\"", out);
    put_label(out, export_caption(profile, &stacks.scale), SIZE_MAX);
    fprintf(out, "\\n%zu of %zu functions. A dashed call passes through some of the rest.\"];\n",
            arrlenu(nodes), sampled);
    fputs("    node [fontname=\"sans-serif\", shape=box, style=\"filled,rounded\", penwidth=0];\n"
          "    edge [fontname=\"sans-serif\", fontsize=10, color=\"#57606a\"];\n",
          out);
    bool *kept = xcalloc(arrlenu(profile->functions), sizeof(*kept));
    array_each (node, nodes) {
        kept[node->function] = true;
        put_node(out, profile, &stacks.scale, node);
    }
    struct call_edge *edges = function_stacks_edges(&stacks, kept);
    array_each (edge, edges)
        put_edge(out, &stacks.scale, edge);
    fputs("}\n", out);

    arrfree(edges);
    free(kept);
    arrfree(nodes);
    function_stacks_free(&stacks);
}
