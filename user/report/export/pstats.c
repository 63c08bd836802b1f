/*
 * The file that cProfile saves: one dictionary in Python's marshal format.
 *
 *     (file, line, name): (calls, calls, own seconds, total seconds, {caller: (the same four)})
 *
 * Few functions have their calls counted, so the counts are samples.
 */
#include <endian.h>
#include <string.h>

#include "base/containers.h"
#include "report/export/exports.h"
#include "report/export/function_stacks.h"

struct identity {
    char *file, *name;
    uint32_t line;
};

static void put_header(FILE *out, char type, uint32_t number)
{
    number = htole32(number);
    fputc(type, out);
    fwrite(&number, sizeof(number), 1, out);
}

static void put_integer(FILE *out, uint64_t value)
{
    enum {
        DIGIT_BITS = 15
    };
    if (value <= INT32_MAX) {
        put_header(out, 'i', (uint32_t)value);
        return;
    }
    put_header(out, 'l', (uint32_t)(64 - __builtin_clzll(value) + DIGIT_BITS - 1) / DIGIT_BITS);
    for (; value; value >>= DIGIT_BITS) {
        uint16_t digit = htole16(value & ((1U << DIGIT_BITS) - 1));
        fwrite(&digit, sizeof(digit), 1, out);
    }
}

static void put_real(FILE *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    fputc('g', out);
    fwrite(&bits, sizeof(bits), 1, out);
}

static void put_string(FILE *out, const char *text)
{
    put_header(out, 'u', (uint32_t)strlen(text));
    fputs(text, out);
}

static void put_identity(FILE *out, const struct identity *identity)
{
    put_header(out, '(', 3);
    put_string(out, identity->file);
    put_integer(out, identity->line);
    put_string(out, identity->name);
}

static void put_figures(FILE *out, const struct tally *tally, uint64_t self, uint64_t total)
{
    put_integer(out, total);
    put_integer(out, total);
    put_real(out, tally_seconds(tally, self));
    put_real(out, tally_seconds(tally, total));
}

static struct identity identity_of(const struct profile *profile, uint32_t id)
{
    const struct function_row *function = &profile->functions[id].row;
    const char *file =
        function->source ? profile->sources[function->source].path : function->object;
    /* "~" is cProfile's file for code that has none. */
    return (struct identity){export_text(file ?: "~"), export_function_name(function),
                             function->source ? function->first_line : 0};
}

/* By function id. Two functions with one key would be read as one, so the later gets a number. */
static struct identity *identify(const struct tally *tally)
{
    struct identity *identities = xcalloc(arrlenu(tally->profile->functions), sizeof(*identities));
    struct {
        char *key;
        unsigned value;
    } *uses = NULL;
    sh_new_arena(uses);
    array_each (function, tally->functions) {
        struct identity identity = identity_of(tally->profile, function->function);
        for (unsigned earlier = 1; earlier;) {
            char *key = xasprintf("%s\n%u\n%s", identity.file, identity.line, identity.name);
            earlier = shget(uses, key);
            shput(uses, key, earlier + 1);
            free(key);
            if (earlier) {
                char *numbered = xasprintf("%s #%u", identity.name, earlier + 1);
                free(identity.name);
                identity.name = numbered;
            }
        }
        identities[function->function] = identity;
    }
    shfree(uses);
    return identities;
}

static void put_functions(FILE *out, const struct function_stacks *stacks)
{
    const struct tally *tally = stacks->tally;
    size_t count = arrlenu(tally->profile->functions);
    struct identity *identities = identify(tally);
    struct call_edge *edges = function_stacks_edges(stacks, NULL);
    size_t *first_edges = xcalloc(count, sizeof(*first_edges));
    for (size_t i = arrlenu(edges); i-- > 0;)
        first_edges[edges[i].callee] = i;

    array_each (function, tally->functions) {
        uint32_t id = function->function;
        if (!function->total)
            continue;
        put_identity(out, &identities[id]);
        put_header(out, '(', 5);
        put_figures(out, tally, cost_cpu(&function->cost), function->total);
        fputc('{', out);
        for (size_t i = first_edges[id]; i < arrlenu(edges) && edges[i].callee == id; i++) {
            put_identity(out, &identities[edges[i].caller]);
            put_header(out, '(', 4);
            put_figures(out, tally, edges[i].self, edges[i].total);
        }
        fputc('0', out);
    }

    for (size_t id = 0; id < count; id++) {
        free(identities[id].file);
        free(identities[id].name);
    }
    free(identities);
    free(first_edges);
    arrfree(edges);
}

/* Python refuses a file with no function in it. */
static void put_placeholder(FILE *out, const struct tally *tally)
{
    put_identity(out, &(struct identity){"~", "[no samples]", 0});
    put_header(out, '(', 5);
    put_figures(out, tally, 0, 0);
    fputs("{0", out);
}

void report_write_pstats(const struct profile *profile, const struct report_options *options,
                         FILE *out)
{
    struct function_stacks stacks = function_stacks_build(profile, &options->query, WEIGHT_CPU);
    fputc('{', out);
    if (stacks.stacks)
        put_functions(out, &stacks);
    else
        put_placeholder(out, stacks.tally);
    fputc('0', out);
    function_stacks_free(&stacks);
}
