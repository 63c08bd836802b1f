/* What the text views draw with. Text given to these functions may come from a target. */
#pragma once

#include <stdio.h>

#include "report/analysis/options.h"
#include "report/analysis/source_text.h"
#include "report/analysis/tally.h"
#include "report/text/cells.h"

struct page {
    FILE *out;               /* NULL keeps each line that ends in `lines` instead */
    struct cell_line *lines; /* an stb_ds array, for the caller to free */
    struct cell_line line;   /* the one that has not ended yet */
    const struct report_options *options;
    const struct profile *profile;
    const struct tally *tally;
    struct source_texts *texts;
    size_t limit;  /* the column at which lines are cut; 0 for none */
    size_t column; /* where the next text goes */
    size_t spaces; /* held back, so that no line ends in spaces */
    bool cut;      /* the rest of this line is dropped */
    /* How much the summary leaves out beneath a line, to make room for more lines. */
    enum terseness {
        TERSE_NOT,
        TERSE_NO_CALLS,
        TERSE_ONE_ITEM,
    } terseness;
    bool marked_no_code, marked_approximate, marked_no_text;
};

void page_print(struct page *page, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void page_end_line(struct page *page);

/* Prints `text` in exactly `width` columns. */
void page_column(struct page *page, enum style style, const char *text, size_t width);

/* Prints `text` at the right of at least `width` columns. */
void page_right(struct page *page, enum style style, const char *text, size_t width);

/* Prints `text` and ends the line, breaking it between words where it is too long. */
void page_paragraph(struct page *page, const char *text);

/* The same, with so many spaces before each line but the first. */
void page_indented_paragraph(struct page *page, const char *text, size_t indent);

enum {
    SHARE_WIDTH = 7
};

/* In SHARE_WIDTH columns; blank for 0. */
void page_percent(struct page *page, double percent);

/* The same for a share of all CPU time. */
void page_share(struct page *page, uint64_t samples);

/* User and sys shares. Sys time that was not measured is "?". */
void page_cost(struct page *page, const struct cost *cost);

/* The name with its signature. `brief` leaves out a module that the file's name gives away. */
void page_function(struct page *page, enum style style, uint32_t function, bool brief);

/* Follows the name of a function that has only an address, with its caller's name if known. */
void page_caller(struct page *page, const struct function_tally *function);

/* The source file, or else the binary, or "". */
const char *page_function_file(const struct page *page, uint32_t function);

/* A Python or Numba name without its module, if that is the main one or is named for `path`. */
const char *without_module(const char *name, const char *path);

/* A path without the directories that lead to an installed package. */
const char *short_path(const char *path);

/* With thousands separated. */
struct count_text {
    char text[32];
} count_text(uint64_t count);

/* To three digits, such as "1.25 ms". */
struct count_text duration_text(double seconds);

/* Likewise, such as "12.5" or "1,250". */
struct count_text rate_text(double rate);
