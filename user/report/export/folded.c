/* The folded format: each distinct stack, root first, then its count of samples, microseconds or
 * bytes. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "report/analysis/traces.h"
#include "report/export/exports.h"

struct folded_stack {
    uint32_t *names;
    size_t depth;
    uint64_t amount;
};

struct folder {
    const struct profile *profile;
    const struct weight_facts *weight;
    struct {
        char *key;
        bool value;
    } * names;                /* a name's number is its place here */
    uint32_t *function_names; /* by function: 1 + the number, once known */
    struct folded_stack *stacks;
};

/* The format has no way to quote its separator. */
static char *frame_name(const struct function_row *function)
{
    char *raw = function->signature ? xasprintf("%s(%s)", function->name, function->signature)
                                    : xstrdup(*function->name ? function->name : "[unknown]");
    char *name = plain_text(raw, strlen(raw));
    free(raw);
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    return name;
}

static uint32_t name_number(struct folder *folder, uint32_t function)
{
    if (!folder->function_names[function]) {
        char *name = frame_name(&folder->profile->functions[function].row);
        shput(folder->names, name, true);
        folder->function_names[function] = (uint32_t)shgeti(folder->names, name) + 1;
        free(name);
    }
    return folder->function_names[function] - 1;
}

static void add_trace(const struct trace *trace, void *context)
{
    struct folder *folder = context;
    struct folded_stack stack = {.depth = trace->depth,
                                 .amount = folder->weight->amount(&trace->cost)};
    if (!stack.amount)
        return;
    stack.names = xcalloc(trace->depth, sizeof(*stack.names));
    for (size_t i = 0; i < trace->depth; i++)
        stack.names[i] = name_number(folder, folder->profile->frames[trace->frames[i]].function);
    arrput(folder->stacks, stack);
}

static int compare_stacks(const void *left, const void *right, void *context)
{
    const struct folded_stack *a = left, *b = right;
    const struct folder *folder = context;
    for (size_t i = 0; i < a->depth && i < b->depth; i++)
        if (a->names[i] != b->names[i])
            return strcmp(folder->names[a->names[i]].key, folder->names[b->names[i]].key);
    return (a->depth > b->depth) - (a->depth < b->depth);
}

void report_write_folded(const struct profile *profile, const struct report_options *options,
                         FILE *out)
{
    struct folder folder = {.profile = profile, .weight = &weights[options->weight]};
    folder.function_names = xcalloc(arrlenu(profile->functions), sizeof(uint32_t));
    sh_new_arena(folder.names);
    struct query query = options->query;
    query.interpreter_frames = true;
    query.with_memory = folder.weight->is_bytes;
    traces_visit(profile, &query, add_trace, &folder);
    size_t count = arrlenu(folder.stacks);
    if (count)
        qsort_r(folder.stacks, count, sizeof(*folder.stacks), compare_stacks, &folder);

    for (size_t i = 0; i < count; i++) {
        struct folded_stack *stack = &folder.stacks[i];
        if (i + 1 < count && compare_stacks(stack, stack + 1, &folder) == 0) {
            stack[1].amount += stack->amount;
        } else if (!ferror(out)) {
            for (size_t j = 0; j < stack->depth; j++) {
                fputs_unlocked(folder.names[stack->names[j]].key, out);
                fputc_unlocked(j + 1 < stack->depth ? ';' : ' ', out);
            }
            uint64_t unit = folder.weight->per_count;
            fprintf(out, "%" PRIu64 "\n", (stack->amount + unit / 2) / unit ?: 1);
        }
        free(stack->names);
    }
    arrfree(folder.stacks);
    shfree(folder.names);
    free(folder.function_names);
}
