/* The instructions of the hottest functions, between their source lines. */
#include <string.h>

#include "base/containers.h"
#include "report/assembly/assembly.h"
#include "report/text/view_calls.h"

enum {
    DEFAULT_LIMIT = 3,
    DEEPEST_DRAWN = 6,
    OFFSET_WIDTH = 8,
    TEXT_WIDTH = 44,
    /* A longer run of instructions that are neither sampled nor in a hot loop is folded. */
    LONGEST_COLD_RUN = 3,
    LEAST_ROUTINE_PERCENT = 5,
    HOT_LOOP_PERCENT = 1,
};

struct printer {
    struct page *page;
    const struct asm_routine *routine;
    uint32_t *numbers; /* by loop: from 1 for those that are shown, else 0 */
    uint32_t depth;    /* of the deepest that is shown */
    const struct asm_instruction *last_line;
};

static uint64_t samples_of(const struct asm_instruction *instruction)
{
    return cost_cpu(&instruction->cost) + instruction->in_callees;
}

static bool is_hot(const struct printer *printer, uint64_t samples)
{
    return samples * 100 >= printer->routine->samples * HOT_LOOP_PERCENT;
}

static bool shows_all(const struct printer *printer)
{
    return page_least_percent(printer->page) <= 0;
}

static void number_loops(struct printer *printer)
{
    const struct asm_loop *loops = printer->routine->loops;
    printer->numbers = xcalloc(arrlenu(loops) + 1, sizeof(uint32_t));
    uint32_t count = 0;
    for (size_t i = 0; i < arrlenu(loops); i++) {
        if (!shows_all(printer) && !is_hot(printer, loops[i].total))
            continue;
        printer->numbers[i] = ++count;
        if (loops[i].depth > printer->depth && loops[i].depth <= DEEPEST_DRAWN)
            printer->depth = loops[i].depth;
    }
}

static bool is_inside(const struct asm_routine *routine, int32_t inner, int32_t outer)
{
    while (inner > outer)
        inner = routine->loops[inner].parent;
    return inner == outer;
}

/* The lines of the function itself, not of what was inlined into it. */
static void print_loop_lines(const struct printer *printer, int32_t index)
{
    const struct asm_routine *routine = printer->routine;
    const struct asm_loop *loop = &routine->loops[index];
    uint32_t first = UINT32_MAX, last = 0;
    const struct function_row *function = &printer->page->profile->functions[routine->function].row;
    for (uint32_t i = loop->first; i <= loop->last; i++) {
        const struct asm_instruction *instruction = &routine->instructions[i];
        if (instruction->loop != index || instruction->function != routine->function ||
            instruction->source != function->source || instruction->line <= function->first_line)
            continue;
        first = instruction->line < first ? instruction->line : first;
        last = instruction->line > last ? instruction->line : last;
    }
    if (first < last)
        page_print(printer->page, STYLE_DIM, "   lines %u-%u", first, last);
    else if (last)
        page_print(printer->page, STYLE_DIM, "   line %u", last);
}

static void print_loop(const struct printer *printer, int32_t index)
{
    const struct asm_loop *loop = &printer->routine->loops[index];
    char *description = asm_loop_describe(loop);
    page_print(printer->page, STYLE_BOLD, "loop %u", printer->numbers[index]);
    if (loop->parent != NO_LOOP)
        page_print(printer->page, STYLE_PLAIN, " in loop %u", printer->numbers[loop->parent]);
    page_print(printer->page, STYLE_PLAIN, ": %u instruction%s, %s", loop->instructions,
               loop->instructions == 1 ? "" : "s", description);
    free(description);
}

static void print_hot_loops(const struct printer *printer)
{
    const struct asm_loop *loops = printer->routine->loops;
    for (int32_t i = 0; i < arrlen(loops); i++) {
        if (!printer->numbers[i] || !is_hot(printer, loops[i].samples))
            continue;
        page_share(printer->page, loops[i].samples);
        page_print(printer->page, STYLE_PLAIN, "   ");
        print_loop(printer, i);
        print_loop_lines(printer, i);
        page_end_line(printer->page);
    }
}

/* How many of the loops that are shown hold this one, with itself. */
static uint32_t drawn_depth(const struct printer *printer, int32_t loop)
{
    while (loop != NO_LOOP && !printer->numbers[loop])
        loop = printer->routine->loops[loop].parent;
    uint32_t depth = loop == NO_LOOP ? 0 : printer->routine->loops[loop].depth;
    return depth < printer->depth ? depth : printer->depth;
}

/* A bar for each loop, of which the last may be a corner instead. */
static void print_gutter(const struct printer *printer, int32_t loop, const char *last)
{
    uint32_t depth = drawn_depth(printer, loop);
    page_print(printer->page, STYLE_PLAIN, " ");
    for (uint32_t i = 1; i <= printer->depth; i++)
        page_print(printer->page, STYLE_DIM, "%s", i > depth ? " " : i == depth ? last : "│");
    page_print(printer->page, STYLE_PLAIN, " ");
}

static void start_row(const struct printer *printer, int32_t loop, const char *last)
{
    page_print(printer->page, STYLE_PLAIN, "%*s", 2 * SHARE_WIDTH, "");
    print_gutter(printer, loop, last);
}

static void print_loop_start(struct printer *printer, uint32_t position)
{
    int32_t index = printer->routine->instructions[position].loop;
    if (index == NO_LOOP || !printer->numbers[index])
        return;
    /* An inner loop may come before the first instruction of its own. */
    for (uint32_t i = position; i-- > printer->routine->loops[index].first;)
        if (printer->routine->instructions[i].loop == index)
            return;
    start_row(printer, index, position == printer->routine->loops[index].first ? "┌" : "├");
    print_loop(printer, index);
    page_end_line(printer->page);
    printer->last_line = NULL;
}

static void print_source(struct printer *printer, const struct asm_instruction *instruction)
{
    struct page *page = printer->page;
    const struct asm_instruction *last = printer->last_line;
    printer->last_line = instruction;
    if (last ? last->source == instruction->source && last->line == instruction->line
             : !instruction->line)
        return;
    start_row(printer, instruction->loop, "│");
    if (instruction->line) {
        char *text =
            source_line_plain(page->texts, instruction->source, instruction->line, TABS_EXPANDED);
        page->marked_no_text |= !text;
        if (text &&
            instruction->source == page->profile->functions[printer->routine->function].row.source)
            page_print(page, STYLE_BOLD, "%u", instruction->line);
        else
            page_print(page, STYLE_BOLD, "%s:%u",
                       short_path(page->profile->sources[instruction->source].path),
                       instruction->line);
        page_print(page, STYLE_BOLD, "  %s", text ? text + strspn(text, " ") : "");
        free(text);
    } else {
        page_print(page, STYLE_DIM, "(no line)");
    }
    page_end_line(page);
}

static void print_remark(struct page *page, const struct asm_instruction *instruction)
{
    const struct operation *operation = &instruction->operation;
    if (operation->divides || operation->takes_root)
        page_print(page, STYLE_HOT, "  %s", operation->divides ? "division" : "square root");
    if (instruction->callee) {
        page_print(page, STYLE_PLAIN, "  calls ");
        page_function(page, STYLE_PLAIN, instruction->callee, true);
    }
    if (instruction->inlined)
        page_print(page, STYLE_DIM, "  in %s",
                   page->profile->functions[instruction->inlined].row.name);
}

static void print_instruction(struct printer *printer, uint32_t position)
{
    const struct asm_instruction *instruction = &printer->routine->instructions[position];
    struct page *page = printer->page;
    print_loop_start(printer, position);
    print_source(printer, instruction);
    page_share(page, cost_cpu(&instruction->cost));
    page_share(page, instruction->in_callees);
    int32_t loop = instruction->loop;
    bool ends =
        loop != NO_LOOP && printer->numbers[loop] && printer->routine->loops[loop].last == position;
    print_gutter(printer, loop, ends ? "└" : "│");
    page_print(page, STYLE_DIM, "%*x%c ", OFFSET_WIDTH, instruction->offset,
               instruction->is_target ? ':' : ' ');
    page_print(page, STYLE_PLAIN, "%-*s", TEXT_WIDTH, instruction->operation.text);
    print_remark(page, instruction);
    page_end_line(page);
}

static bool is_cold(const struct printer *printer, const struct asm_instruction *instruction)
{
    if (shows_all(printer) || (instruction->loop != NO_LOOP &&
                               is_hot(printer, printer->routine->loops[instruction->loop].samples)))
        return false;
    return 100.0 * (double)samples_of(instruction) <
           page_least_percent(printer->page) * (double)printer->routine->samples;
}

/* Returns where the run of cold instructions from `start` ends, if it printed one; else `start`. */
static uint32_t print_cold_run(struct printer *printer, uint32_t start)
{
    const struct asm_routine *routine = printer->routine;
    uint32_t end = start;
    uint64_t own = 0, in_callees = 0;
    int32_t loop = routine->instructions[start].loop;
    for (; end < arrlenu(routine->instructions) && is_cold(printer, &routine->instructions[end]);
         end++) {
        own += cost_cpu(&routine->instructions[end].cost);
        in_callees += routine->instructions[end].in_callees;
        while (loop != NO_LOOP && !is_inside(routine, routine->instructions[end].loop, loop))
            loop = routine->loops[loop].parent;
    }
    if (end - start <= LONGEST_COLD_RUN)
        return start;
    page_share(printer->page, own);
    page_share(printer->page, in_callees);
    print_gutter(printer, loop, "│");
    page_print(printer->page, STYLE_DIM, "%*s  … %u instructions", OFFSET_WIDTH, "", end - start);
    page_end_line(printer->page);
    printer->last_line = NULL;
    return end;
}

/* Returns whether it folded any instructions. */
static bool print_routine(struct page *page, const struct asm_routine *routine)
{
    struct printer printer = {.page = page, .routine = routine};
    number_loops(&printer);
    const char *file = page_function_file(page, routine->function);
    page_end_line(page);
    page_print(page, STYLE_PLAIN, "%s%s", short_path(file), *file ? "   " : "");
    page_function(page, STYLE_BOLD, routine->function, true);
    page_print(page, STYLE_BOLD, "   %.1f%%", tally_percent(page->tally, routine->samples));
    page_end_line(page);
    print_hot_loops(&printer);
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s%*s", SHARE_WIDTH, "self", SHARE_WIDTH, "calls",
               (int)printer.depth + 2 + OFFSET_WIDTH, "offset");
    page_end_line(page);
    bool folded = false;
    for (uint32_t at = 0; at < arrlenu(routine->instructions);) {
        uint32_t end = print_cold_run(&printer, at);
        folded |= end > at;
        if (end == at)
            print_instruction(&printer, end++);
        at = end;
    }
    free(printer.numbers);
    return folded;
}

static bool holds_named_function(const struct page *page, const struct asm_routine *routine)
{
    const struct query *query = &page->options->query;
    const struct function *functions = page->profile->functions;
    bool found = query_matches_function(query, &functions[routine->function].row);
    uint32_t tried = 0;
    array_each (row, page->profile->codes[routine->code].lines) {
        if (!found && row->depth && row->function != tried)
            found = query_matches_function(query, &functions[tried = row->function].row);
    }
    return found;
}

/* Those that --function names; failing that, as for a Python caller, those that ran beneath it. */
static struct asm_routine **choose_routines(const struct page *page, struct assembly *assembly)
{
    struct asm_routine **chosen = NULL;
    array_each (routine, assembly->routines)
        if (page->options->query.functions && holds_named_function(page, routine))
            arrput(chosen, routine);
    if (!chosen)
        array_each (routine, assembly->routines)
            arrput(chosen, routine);
    return chosen;
}

static size_t count_to_show(const struct page *page, struct asm_routine **routines)
{
    size_t count = arrlenu(routines), limit = page->options->limit, shown = count ? 1 : 0;
    if (limit)
        return limit < count ? limit : count;
    while (shown < count && shown < DEFAULT_LIMIT &&
           tally_percent(page->tally, routines[shown]->samples) >= LEAST_ROUTINE_PERCENT)
        shown++;
    return shown;
}

static void print_message(struct page *page, const char *message)
{
    page_end_line(page);
    page_paragraph(page, message);
}

static void print_coverage(struct page *page, const struct assembly *assembly)
{
    uint64_t missing = cost_cpu(&page->tally->cost);
    array_each (routine, assembly->routines)
        missing -= routine->samples < missing ? routine->samples : missing;
    if (assembly->routines && tally_percent(page->tally, missing) < 50)
        return;
    char *message =
        xasprintf("%.0f%% of the time is in code whose instructions are not kept, such as "
                  "the interpreter, the compiler or NumPy. See --view lines.",
                  tally_percent(page->tally, missing));
    print_message(page, message);
    free(message);
}

void view_asm(struct page *page)
{
    struct assembly *assembly = assembly_build(page->profile, &page->options->query);
    struct asm_routine **routines = choose_routines(page, assembly);
    size_t shown = count_to_show(page, routines);
    bool folded = false;
    for (size_t i = 0; i < shown; i++) {
        struct error err;
        if (assembly_decode(assembly, routines[i], &err) < 0) {
            print_message(page, err.message);
            page_paragraph(page, err.remedy);
            break;
        }
        folded |= print_routine(page, routines[i]);
    }
    print_left_out(page, arrlenu(routines) - shown);
    print_coverage(page, assembly);
    if (folded)
        print_message(page, "… stands for instructions that took little time: see them with "
                            "--min-share 0.");
    arrfree(routines);
    assembly_free(assembly);
}
