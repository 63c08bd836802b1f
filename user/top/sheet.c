#include "top/sheet.h"

#include "base/clock.h"
#include "base/containers.h"
#include "base/plain_text.h"
#include "base/sort.h"
#include "base/strings.h"
#include "report/programs/names.h"
#include "report/text/views.h"

struct builder {
    const struct sheet_request *request;
    struct sheet sheet;
    struct page page;
};

static struct cell_line end_line(struct page *page)
{
    page_end_line(page);
    return arrpop(page->lines);
}

static void free_row(struct sheet_row *row)
{
    cell_line_clear(&row->line);
    free(row->key);
    free(row->name);
}

static char *container_key(const struct profile *profile, uint32_t id)
{
    return xasprintf("%s\n%s", profile->containers[id].name, profile->containers[id].cgroup);
}

static char *process_key(const struct profile *profile, uint32_t id)
{
    return xasprintf("%d %s", profile->processes[id].pid, profile->processes[id].command);
}

/* No process's key starts with a line break. */
static char *program_key(const struct profile *profile, uint32_t id)
{
    char *container = container_key(profile, profile->processes[id].container);
    char *name = program_name(profile->processes[id].command);
    char *key = xasprintf("\n%s\n%s", container, name);
    free(name);
    free(container);
    return key;
}

/* Until Numba code has lines, its file is unknown, and its key is the start of what it will be. */
static char *function_key(const struct page *page, uint32_t id)
{
    const struct function_row *row = &page->profile->functions[id].row;
    const struct source_row *source = &page->profile->sources[row->source];
    char *start = xasprintf("%s\n%s\n%u\n", row->name, row->signature ?: "", row->version);
    if (row->kind == KIND_NUMBA && !row->source)
        return start;
    /* Two containers may have different files at one path. */
    size_t content = source->text ? stbds_hash_bytes((void *)source->text, source->size, 0) : 0;
    char *key = xasprintf("%s%s\n%zx.", start, page_function_file(page, id), content);
    free(start);
    return key;
}

/* Takes over `key`. */
static bool is_chosen(const char *chosen, char *key)
{
    bool same = !chosen || strcmp(chosen, key) == 0;
    free(key);
    return same;
}

/* The samples of the chosen container and program or process, as an stb_ds array. */
static struct sample *chosen_samples(const struct profile *profile, const char *const *chosen)
{
    bool *kept = xcalloc(arrlenu(profile->processes), sizeof(*kept));
    const char *wanted = chosen[LEVEL_PROCESSES];
    char *(*key_of)(const struct profile *, uint32_t) =
        wanted && wanted[0] == '\n' ? program_key : process_key;
    uint32_t *standing = wanted ? programs_standing(profile) : NULL;
    for (uint32_t id = 0; id < arrlenu(profile->processes); id++)
        kept[id] = (!wanted || is_chosen(wanted, key_of(profile, standing[id]))) &&
                   is_chosen(chosen[LEVEL_CONTAINERS],
                             container_key(profile, profile->processes[id].container));
    struct sample *samples = NULL;
    array_each (sample, profile->samples)
        if (kept[profile->threads[sample->row.thread].process])
            arrput(samples, *sample);
    free(standing);
    free(kept);
    return samples;
}

static double cpus_busy(const struct tally *tally, uint64_t samples)
{
    return tally->wall_ns ? tally_seconds(tally, samples) * NS_PER_S / (double)tally->wall_ns : 0;
}

static void start_heading(struct page *page)
{
    page_print(page, STYLE_DIM, "%7s%*s%*s", "CPUs", SHARE_WIDTH, "user", SHARE_WIDTH, "sys");
}

static void start_row(struct page *page, const struct cost *cost)
{
    page_print(page, STYLE_PLAIN, "%7.2f", cpus_busy(page->tally, cost_cpu(cost)));
    page_cost(page, cost);
}

/* Ends the line that start_row() began. Takes over `key` and `name`. */
static void add_row(struct builder *builder, const struct cost *cost, uint64_t total, char *key,
                    char *name)
{
    const uint64_t weights[RANKING_COUNT] = {cost_cpu(cost), cost->user, cost->sys, total};
    struct sheet_row row = {end_line(&builder->page), key, plain_text(name, strlen(name)),
                            weights[builder->request->ranking],
                            builder->request->ranking == RANK_NAME ? 0 : total};
    free(name);
    if (total && strcasestr(row.name, builder->request->search))
        arrput(builder->sheet.rows, row);
    else
        free_row(&row);
}

static void add_container(struct builder *builder, struct page *page, uint32_t id,
                          const struct cost *cost)
{
    const char *name = id ? page->profile->containers[id].name : "(no container)";
    start_row(page, cost);
    page_print(page, STYLE_PLAIN, "   %-*s", CONTAINER_WIDTH, name);
    page_print(page, STYLE_DIM, " %s", page->profile->containers[id].cgroup);
    add_row(builder, cost, cost_cpu(cost), container_key(page->profile, id), xstrdup(name));
}

static void list_containers(struct builder *builder, struct page *page)
{
    start_heading(page);
    page_print(page, STYLE_DIM, "   container");
    builder->sheet.heading = end_line(page);
    array_each (owner, page->tally->containers)
        add_container(builder, page, owner->id, &owner->cost);
    struct cost outside = {0};
    array_each (owner, page->tally->processes)
        if (!page->profile->processes[owner->id].container)
            cost_add(&outside, &owner->cost);
    add_container(builder, page, 0, &outside);
}

static char *process_name(const struct profile *profile, uint32_t id)
{
    char *label = process_label(&profile->processes[id]);
    char *name = xasprintf("%s [%d]", label, profile->processes[id].pid);
    free(label);
    return name;
}

static void add_processes(struct builder *builder, struct page *page,
                          const struct program_tally *program, bool contained)
{
    array_each (owner, program->processes) {
        start_row(page, &owner->cost);
        print_process(page, &page->profile->processes[owner->id], contained);
        add_row(builder, &owner->cost, cost_cpu(&owner->cost),
                process_key(page->profile, owner->id), process_name(page->profile, owner->id));
    }
}

static void add_program(struct builder *builder, struct page *page,
                        const struct program_tally *program, bool contained)
{
    uint32_t first = program->processes->id;
    size_t count = arrlenu(program->processes);
    char *label = program_label(page->profile, program);
    start_row(page, &program->cost);
    print_program(page, program, contained);
    add_row(builder, &program->cost, cost_cpu(&program->cost), program_key(page->profile, first),
            count == 1 ? xasprintf("%s [%d]", label, page->profile->processes[first].pid)
                       : xasprintf("%s [%zu processes]", label, count));
    free(label);
}

/* Whether a search misses a program's row. It may still find a pid or an argument within. */
static bool is_missed(const struct builder *builder, const struct program_tally *program)
{
    char *label = program_label(builder->page.profile, program);
    bool missed = !strcasestr(label, builder->request->search);
    free(label);
    return missed;
}

static void list_processes(struct builder *builder, struct page *page)
{
    bool contained =
        arrlen(page->tally->containers) > 0 && !builder->request->chosen[LEVEL_CONTAINERS];
    start_heading(page);
    page_print(page, STYLE_DIM, "%9s   %-*scommand", "pid", contained ? CONTAINER_WIDTH + 1 : 0,
               contained ? "container" : "");
    builder->sheet.heading = end_line(page);
    struct programs programs = programs_of(page->tally);
    array_each (program, programs.ranked) {
        if (builder->request->each_process || is_missed(builder, program))
            add_processes(builder, page, program, contained);
        else
            add_program(builder, page, program, contained);
    }
    programs_clear(&programs);
}

static void list_functions(struct builder *builder, struct page *page)
{
    start_heading(page);
    page_print(page, STYLE_DIM, "%*s   function", SHARE_WIDTH, "total");
    builder->sheet.heading = end_line(page);
    array_each (function, page->tally->functions) {
        const char *file = short_path(page_function_file(page, function->function));
        start_row(page, &function->cost);
        page_share(page, function->total);
        page_print(page, STYLE_PLAIN, "   ");
        page_function(page, STYLE_PLAIN, function->function, false);
        page_print(page, STYLE_DIM, "   %s", file);
        add_row(builder, &function->cost, function->total, function_key(page, function->function),
                xasprintf("%s%s%s%s", page->profile->functions[function->function].row.name,
                          *file ? " (" : "", file, *file ? ")" : ""));
    }
}

/* The hottest function that has this key, preferring one whose lines have arrived since. */
static const struct function_tally *find_function(const struct page *page, const char *wanted)
{
    const struct function_tally *found = NULL;
    array_each (function, page->tally->functions) {
        char *key = function_key(page, function->function);
        bool matches = starts_with(key, wanted);
        free(key);
        if (matches && page->profile->functions[function->function].row.source)
            return function;
        if (matches && !found)
            found = function;
    }
    return found;
}

static void list_lines(struct builder *builder, struct page *page)
{
    const struct function_tally *chosen =
        find_function(page, builder->request->chosen[LEVEL_FUNCTIONS]);
    if (!chosen)
        return;
    struct listings *listings = listings_new(page->tally, page->texts);
    struct listing_row *rows = listing_rows(listings, chosen);
    print_listing(page, chosen, rows, false);
    print_footer(page);
    arrfree(rows);
    listings_free(listings);

    uint64_t most = 0;
    for (size_t i = 1; i < arrlenu(page->lines); i++) { /* the first is blank, and has no cells */
        struct sheet_row row = {.line = page->lines[i], .name = cell_line_text(&page->lines[i])};
        if (row.line.samples > most) {
            most = row.line.samples;
            builder->sheet.hottest = arrlenu(builder->sheet.rows);
        }
        arrput(builder->sheet.rows, row);
    }
}

static void add_totals(struct builder *builder, struct page *page)
{
    const struct tally *tally = page->tally;
    page_print(page, STYLE_PLAIN, "%.2f of %u CPUs in the last %.0f s   %s samples, %s lost",
               cpus_busy(tally, cost_cpu(&tally->cost)), page->profile->capture.cpus,
               (double)tally->wall_ns / NS_PER_S, count_text(cost_cpu(&tally->cost)).text,
               count_text(tally->lost).text);
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        if (tally_percent(tally, tally->categories[i]) >= 0.5)
            page_print(page, STYLE_DIM, "   %s %.0f%%", category_names[i],
                       tally_percent(tally, tally->categories[i]));
    builder->sheet.totals = end_line(page);
}

static int compare_rows(const void *left, const void *right)
{
    const struct sheet_row *a = left, *b = right;
    int order = descending(a->weight, b->weight) ?: descending(a->total, b->total);
    order = order ?: strcasecmp(a->name, b->name);
    return order ?: strcmp(a->key, b->key);
}

struct sheet sheet_build(const struct profile *profile, const struct sheet_request *request)
{
    static void (*const lists[])(struct builder *, struct page *) = {
        list_containers, list_processes, list_functions, list_lines};
    struct profile narrowed = *profile;
    narrowed.samples = chosen_samples(profile, request->chosen);
    struct report_options options = {.query.mine = request->mine, .columns = request->columns};
    options.query.has_since = true;
    options.query.since_ns =
        (int64_t)arrlast(profile->intervals).end_ns - (int64_t)request->window_ns;
    struct tally *tally = tally_build(&narrowed, &options.query);
    struct builder builder = {.request = request};
    builder.page = (struct page){
        .options = &options,
        .profile = &narrowed,
        .tally = tally,
        .texts = source_texts_new(&narrowed),
        .limit = request->columns > 2 ? request->columns : 2,
    };
    add_totals(&builder, &builder.page);
    lists[request->level](&builder, &builder.page);
    if (request->level != LEVEL_LINES)
        SORT(builder.sheet.rows, compare_rows);
    arrfree(builder.page.lines);
    source_texts_free(builder.page.texts);
    tally_free(tally);
    arrfree(narrowed.samples);
    return builder.sheet;
}

void sheet_free(struct sheet *sheet)
{
    array_each (row, sheet->rows)
        free_row(row);
    arrfree(sheet->rows);
    cell_line_clear(&sheet->totals);
    cell_line_clear(&sheet->heading);
    *sheet = (struct sheet){0};
}
