#include "report/export/html_code.h"

#include "base/containers.h"
#include "report/analysis/listing.h"
#include "report/assembly/assembly.h"
#include "report/export/exports.h"
#include "report/text/page.h"

/* These keep the file small. A library's other functions show only their sampled lines. */
#define LEAST_LIBRARY_PERCENT 1.0
enum {
    MOST_ROUTINES = 50,
    MOST_INSTRUCTIONS = 100000,
};

struct code_writer {
    const struct html_stacks *stacks;
    const struct profile *profile;
    struct source_texts *texts;
    json_t *sources; /* by id; null until one is needed */
};

static json_t *taken_string(char *plain)
{
    json_t *value = plain ? json_string_nocheck(plain) : json_null();
    free(plain);
    return value;
}

json_t *html_string(const char *bytes)
{
    return taken_string(bytes ? export_text(bytes) : NULL);
}

json_t *html_function(const struct html_stacks *stacks, uint32_t merged)
{
    uint32_t number = stacks->function_numbers[merged];
    return number ? json_integer(number - 1) : json_null();
}

/* The page gets only the files and lines that it can show. Line 0 asks for the path alone. */
static void include_line(struct code_writer *writer, uint32_t source, uint32_t line)
{
    if (!source)
        return;
    if (json_is_null(json_array_get(writer->sources, source))) {
        const char *path = writer->profile->sources[source].path;
        json_array_set_new(writer->sources, source,
                           json_pack("{so so s{}}", "path", html_string(path), "short",
                                     html_string(short_path(path)), "lines"));
    }
    char key[16];
    snprintf(key, sizeof(key), "%u", line);
    json_t *lines = json_object_get(json_array_get(writer->sources, source), "lines");
    if (!line || json_object_get(lines, key))
        return;
    char *text = source_line_plain(writer->texts, source, line, TABS_EXPANDED);
    if (text)
        json_object_set_new(lines, key, taken_string(text));
}

/* Each row is [source, line, is filler, has no machine code, is approximate]. */
static json_t *listing_json(struct code_writer *writer, struct listings *listings,
                            const struct function_tally *function)
{
    json_t *list = json_array();
    struct listing_row *rows = listing_rows(listings, function);
    array_each (row, rows) {
        if (!row->line)
            continue;
        bool approximate = row->tally && row->tally->approximate * 2 > cost_cpu(&row->tally->cost);
        include_line(writer, row->source, row->line);
        json_array_append_new(list,
                              json_pack("[IIiii]", (json_int_t)row->source, (json_int_t)row->line,
                                        row->filler, row->no_code, approximate));
    }
    arrfree(rows);
    return list;
}

static json_t *functions_json(struct code_writer *writer)
{
    const struct html_stacks *stacks = writer->stacks;
    json_t *list = json_array();
    for (size_t i = 0; i < arrlenu(stacks->functions); i++) {
        const struct function_row *row = &writer->profile->functions[stacks->functions[i]].row;
        include_line(writer, row->source, 0);
        json_array_append_new(
            list, json_pack("{so si sb sI so sb}", "name", taken_string(export_function_name(row)),
                            "shade", shade_of(row), "user", stacks->users[i], "source",
                            (json_int_t)row->source, "object", html_string(row->object), "dotted",
                            row->kind == KIND_PYTHON || row->kind == KIND_NUMBA));
    }
    struct listings *listings = listings_new(stacks->tally, writer->texts);
    array_each (function, stacks->tally->functions) {
        uint32_t number = stacks->function_numbers[function->function];
        const struct call_tally *calls = &function->calls;
        if (number && calls->count > 0)
            json_object_set_new(json_array_get(list, number - 1), "calls",
                                json_pack("{sf ss ss}", "seconds", calls->each_s, "each",
                                          duration_text(calls->each_s).text, "rate",
                                          rate_text(calls->per_s).text));
        if (number && (stacks->users[number - 1] ||
                       tally_percent(stacks->tally, function->total) >= LEAST_LIBRARY_PERCENT))
            json_object_set_new(json_array_get(list, number - 1), "listing",
                                listing_json(writer, listings, function));
    }
    listings_free(listings);
    return list;
}

/* [offset, text, function, source, line, own samples, in callees, loop, callee, is slow] */
static json_t *instruction_json(struct code_writer *writer,
                                const struct asm_instruction *instruction)
{
    const struct operation *operation = &instruction->operation;
    const char *callee =
        instruction->callee ? writer->profile->functions[instruction->callee].row.name : NULL;
    include_line(writer, instruction->source, instruction->line);
    return json_pack("[IooIIIIioi]", (json_int_t)instruction->offset, html_string(operation->text),
                     html_function(writer->stacks, instruction->function),
                     (json_int_t)instruction->source, (json_int_t)instruction->line,
                     (json_int_t)cost_cpu(&instruction->cost), (json_int_t)instruction->in_callees,
                     instruction->loop, html_string(callee),
                     operation->divides || operation->takes_root || operation->calls);
}

static json_t *routine_json(struct code_writer *writer, const struct asm_routine *routine)
{
    json_t *instructions = json_array(), *loops = json_array();
    array_each (instruction, routine->instructions)
        json_array_append_new(instructions, instruction_json(writer, instruction));
    array_each (loop, routine->loops)
        json_array_append_new(loops,
                              json_pack("{si sI sI so}", "depth", (int)loop->depth, "first",
                                        (json_int_t)loop->first, "total", (json_int_t)loop->total,
                                        "description", taken_string(asm_loop_describe(loop))));
    return json_pack("{so so so}", "function", html_function(writer->stacks, routine->function),
                     "instructions", instructions, "loops", loops);
}

static json_t *routines_json(struct code_writer *writer, const struct query *query)
{
    json_t *list = json_array();
    struct assembly *assembly = assembly_build(writer->profile, query);
    size_t instructions = 0;
    array_each (routine, assembly->routines) {
        if (json_array_size(list) == MOST_ROUTINES || instructions >= MOST_INSTRUCTIONS ||
            assembly_decode(assembly, routine, NULL) < 0)
            break;
        instructions += arrlenu(routine->instructions);
        json_array_append_new(list, routine_json(writer, routine));
    }
    assembly_free(assembly);
    return list;
}

void html_add_code(json_t *data, const struct html_stacks *stacks, const struct query *query)
{
    const struct profile *profile = stacks->tally->profile;
    struct code_writer writer = {stacks, profile, source_texts_new(profile), json_array()};
    for (size_t i = 0; i < arrlenu(profile->sources); i++)
        json_array_append_new(writer.sources, json_null());
    array_each (site, stacks->sites)
        include_line(&writer, site->source, site->line);
    array_each (item, stacks->beneath)
        include_line(&writer, item->source, 0);
    json_object_set_new(data, "functions", functions_json(&writer));
    json_object_set_new(data, "routines", routines_json(&writer, query));
    json_object_set_new(data, "sources", writer.sources);
    source_texts_free(writer.texts);
}
