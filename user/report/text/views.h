/* The text views, and the parts that they share. Each part starts with a blank line. */
#pragma once

#include "report/analysis/listing.h"
#include "report/programs/programs.h"
#include "report/text/page.h"

void view_summary(struct page *page);
void view_lines(struct page *page);
void view_functions(struct page *page);
void view_loops(struct page *page);
void view_compiles(struct page *page);
void view_processes(struct page *page);
void view_pids(struct page *page);
void view_containers(struct page *page);

/* Every view stands between these: totals and categories; then the key and the notes. */
void print_header(struct page *page);
void print_footer(struct page *page);

enum {
    CONTAINER_WIDTH = 24
};

/* The end of a row: its pid, its container in CONTAINER_WIDTH columns, and its command. */
void print_process(struct page *page, const struct process_row *process, bool with_container);

/* The same, with a count in place of the pid if it has several processes. */
void print_program(struct page *page, const struct program_tally *program, bool with_container);

/* At most `limit` rows. The first has one for each program. */
void print_processes(struct page *page, size_t limit);
void print_containers(struct page *page, size_t limit);

/* The time that is told as one figure, if it is at least `least_percent`. */
void print_overheads(struct page *page, double least_percent);

/* Annotated source. `brief` shortens names and paths, and leaves out small items beneath a line. */
void print_listing(struct page *page, const struct function_tally *function,
                   const struct listing_row *rows, bool brief);

/* How many rows print_listing() puts beneath `line` when it is brief. */
size_t brief_beneath_count(const struct page *page, const struct line_tally *line);
