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

/*
 * By function id. A function earns its place by paying, by leading to what pays, or by being just
 * beneath it. Going by total time alone would fill the graph with the insides of a compiler.
 */
static uint64_t *measure_interest(const struct function_stacks *stacks)
{
    size_t count = arrlenu(stacks->tally->profile->functions);
    uint64_t *interest = xcalloc(count, sizeof(*interest));
    const struct function_stack **last = xcalloc(count, sizeof(*last));
    array_each (stack, stacks->stacks) {
        interest[stack->functions[stack->paying]] += PAYING_WEIGHT * stack->samples;
        for (size_t i = 0; i < stack->depth && i <= stack->paying + LEVELS_BENEATH; i++) {
            uint32_t function = stack->functions[i];
            interest[function] += last[function] == stack ? 0 : stack->samples;
            last[function] = stack;
        }
    }
    free(last);
    return interest;
}

static int compare_interest(const void *left, const void *right, void *context)
{
    const struct function_tally *a = left, *b = right;
    const uint64_t *interest = context;
    return descending(interest[a->function], interest[b->function])
               ?: descending(b->function, a->function);
}

static struct function_tally *choose_nodes(const struct function_stacks *stacks)
{
    const struct tally *tally = stacks->tally;
    uint64_t *interest = measure_interest(stacks);
    struct function_tally *nodes = NULL;
    array_each (function, tally->functions)
        if (tally_percent(tally, function->total) >= LEAST_NODE_PERCENT &&
            tally_percent(tally, interest[function->function]) >= LEAST_NODE_PERCENT)
            arrput(nodes, *function);
    if (nodes)
        qsort_r(nodes, arrlenu(nodes), sizeof(*nodes), compare_interest, interest);
    if (arrlen(nodes) > MOST_NODES)
        arrdeln(nodes, MOST_NODES, arrlen(nodes) - MOST_NODES);
    free(interest);
    return nodes;
}

static void put_node(FILE *out, const struct tally *tally, const struct function_tally *function)
{
    const struct function_row *row = &tally->profile->functions[function->function].row;
    const char *file = row->source ? tally->profile->sources[row->source].path : row->object;
    uint64_t self = cost_cpu(&function->cost);
    fprintf(out, "    f%u [label=\"", function->function);
    put_label(out, export_function_name(row), NAME_CHARACTERS);
    if (file) {
        fputs("\\n", out);
        put_label(out, export_text(path_name(file)), NAME_CHARACTERS);
    }
    fprintf(out, "\\nself %.3f s (%.1f%%)\\ntotal %.3f s (%.1f%%)\"", tally_seconds(tally, self),
            tally_percent(tally, self), tally_seconds(tally, function->total),
            tally_percent(tally, function->total));
    fprintf(out, ", fillcolor=\"%s\", fontsize=%.0f];\n", shade_styles[shade_of(row)].colour,
            10 + 1.4 * sqrt(tally_percent(tally, self)));
}

static void put_edge(FILE *out, const struct tally *tally, const struct call_edge *edge)
{
    double percent = tally_percent(tally, edge->total);
    if (percent >= LEAST_EDGE_PERCENT)
        fprintf(out, "    f%u -> f%u [label=\" %.1f%%\", penwidth=%.1f, weight=%.0f%s];\n",
                edge->caller, edge->callee, percent, 0.7 + percent / 20, 1 + percent,
                edge->direct ? "" : ", style=dashed");
}

void report_write_dot(const struct profile *profile, const struct report_options *options,
                      FILE *out)
{
    struct function_stacks stacks = function_stacks_build(profile, &options->query);
    const struct tally *tally = stacks.tally;
    struct function_tally *nodes = choose_nodes(&stacks);
    size_t sampled = 0;
    array_each (function, tally->functions)
        sampled += function->total > 0;

    fputs("digraph profile {\n    graph [fontname=\"sans-serif\", labelloc=t, label=\"", out);
    put_label(out, export_caption(tally), SIZE_MAX);
    fprintf(out, "\\n%zu of %zu functions. A dashed call passes through some of the rest.\"];\n",
            arrlenu(nodes), sampled);
    fputs("    node [fontname=\"sans-serif\", shape=box, style=\"filled,rounded\", penwidth=0];\n"
          "    edge [fontname=\"sans-serif\", fontsize=10, color=\"#57606a\"];\n",
          out);
    bool *kept = xcalloc(arrlenu(profile->functions), sizeof(*kept));
    array_each (node, nodes) {
        kept[node->function] = true;
        put_node(out, tally, node);
    }
    struct call_edge *edges = function_stacks_edges(&stacks, kept);
    array_each (edge, edges)
        put_edge(out, tally, edge);
    fputs("}\n", out);

    arrfree(edges);
    free(kept);
    arrfree(nodes);
    function_stacks_free(&stacks);
}
