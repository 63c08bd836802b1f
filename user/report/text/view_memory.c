#include "report/text/view_memory.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/columns.h"
#include "base/containers.h"
#include "base/size_text.h"
#include "report/advice/memory_findings.h"
#include "report/text/views.h"

enum {
    MOST_ROWS = 20,
    MOST_BRIEF_ROWS = 3,
    MOST_PROCESSES = 10,
    WIDEST_PLACE = 36,
};

void page_bytes(struct page *page, uint64_t bytes)
{
    page_right(page, STYLE_PLAIN, bytes >= LEAST_SHOWN_BYTES ? size_text((double)bytes).text : "",
               BYTES_WIDTH);
}

/* The caller frees it. */
static char *place_text(const struct page *page, const struct line_tally *line)
{
    return xasprintf("%s:%u", short_path(page->profile->sources[line->source].path), line->line);
}

static void print_line(struct page *page, const struct line_tally *line, size_t place_width)
{
    char *place = place_text(page, line);
    char *text = source_line_plain(page->texts, line->source, line->line, TABS_EXPANDED);
    page_column(page, STYLE_BOLD, place, MAX(place_width, columns_of(place)));
    page_print(page, STYLE_PLAIN, "   ");
    page->marked_no_text |= !text;
    if (text)
        page_print(page, STYLE_PLAIN, "%s", text + strspn(text, " "));
    else
        page_function(page, STYLE_PLAIN, line->function, true);
    free(place);
    free(text);
}

static void print_row(struct page *page, const struct memory_row *row, size_t place_width)
{
    page_bytes(page, row->peak_bytes);
    page_bytes(page, row->kept_bytes);
    page_print(page, STYLE_PLAIN, "   ");
    if (row->line && row->line->line) {
        print_line(page, row->line, place_width);
    } else if (row->line) {
        page_function(page, STYLE_BOLD, row->line->function, false);
        page_print(page, STYLE_DIM, "   %s",
                   short_path(page_function_file(page, row->line->function)));
    }
    if (row->label)
        page_print(page, row->line ? STYLE_DIM : STYLE_PLAIN, row->line ? "   (%s)" : "%s",
                   row->label);
    page_end_line(page);
    char *growth = memory_row_growth(row);
    if (growth) {
        page_print(page, STYLE_HOT, "%*s   └ %s", 2 * BYTES_WIDTH, "", growth);
        page_end_line(page);
    }
    free(growth);
}

static void print_title(struct page *page, const struct process_memory *processes)
{
    page_end_line(page);
    page_print(page, STYLE_BOLD, "Memory");
    if (arrlen(processes) == 1)
        page_print(page, STYLE_PLAIN, "   peak at %.1f s", (double)processes[0].peak_ns / NS_PER_S);
    else
        page_print(page, STYLE_PLAIN, "   summed over %s processes, each at its own peak and end",
                   count_text(arrlenu(processes)).text);
    page_end_line(page);
    array_each (process, processes) {
        if (!process->was_killed)
            continue;
        page_print(page, STYLE_HOT,
                   "Process %d was killed for lack of memory. What it kept is what it held then.",
                   page->profile->processes[process->id].pid);
        page_end_line(page);
    }
}

static void print_table(struct page *page, const struct memory_table *table)
{
    size_t place_width = 0;
    array_each (row, table->rows) {
        char *place = row->line && row->line->line ? place_text(page, row->line) : xstrdup("");
        place_width = MAX(place_width, MIN(columns_of(place), WIDEST_PLACE));
        free(place);
    }
    print_title(page, table->use.processes);
    page_print(page, STYLE_DIM, "%*s%*s", BYTES_WIDTH, "peak", BYTES_WIDTH, "kept");
    page_end_line(page);
    array_each (row, table->rows)
        print_row(page, row, place_width);
}

static void print_processes_memory(struct page *page, const struct process_memory *processes)
{
    size_t count = arrlenu(processes);
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s%*s   process", BYTES_WIDTH, "peak", BYTES_WIDTH, "kept",
               BYTES_WIDTH, "shared");
    page_end_line(page);
    for (size_t i = 0; i < count && i < MOST_PROCESSES; i++) {
        page_bytes(page, processes[i].peak_bytes);
        page_bytes(page, processes[i].kept_bytes);
        page_bytes(page, processes[i].shared_bytes);
        print_process(page, &page->profile->processes[processes[i].id],
                      arrlen(page->profile->containers) > 1);
        page_end_line(page);
    }
    if (count > MOST_PROCESSES) {
        page_print(page, STYLE_DIM, "and %s more: choose with --pid",
                   count_text(count - MOST_PROCESSES).text);
        page_end_line(page);
    }
}

static void print_doubts(struct page *page, const struct memory_table *table)
{
    if (table->doubts)
        page_end_line(page);
    array_each (doubt, table->doubts)
        page_paragraph(page, *doubt);
}

void view_memory(struct page *page)
{
    if (!cost_holds_memory(&page->tally->cost)) {
        const char *lack = weight_lack(WEIGHT_MEMORY, page->profile, &page->tally->cost);
        page_end_line(page);
        page_paragraph(page, lack ?: "Less than 1 MB was held.");
        return;
    }
    struct memory_table table =
        memory_table_of(page->tally, &page->options->query, page->options->limit ?: MOST_ROWS);
    const struct process_memory *processes = table.use.processes;
    page->limit = page->options->columns;
    print_table(page, &table);
    if (arrlen(processes) > 1 || (processes && processes[0].shared_bytes))
        print_processes_memory(page, processes);
    page->limit = 0;
    print_doubts(page, &table);
    memory_table_clear(&table);
}

void print_memory_if_pressing(struct page *page)
{
    if (!page->tally->cost.peak_bytes)
        return;
    struct memory_table table =
        memory_table_of(page->tally, &page->options->query, MOST_BRIEF_ROWS);
    bool was_killed = false, grows_unowned = false;
    array_each (process, table.use.processes)
        was_killed |= process->was_killed;
    array_each (line, table.use.growing)
        grows_unowned |= !line_is_to_blame(*line) && growth_matters(&table.use, *line);
    if (was_killed || grows_unowned)
        print_table(page, &table);
    if (grows_unowned)
        print_doubts(page, &table);
    memory_table_clear(&table);
}
