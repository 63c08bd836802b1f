/* The parts of the text views that show waits. */
#pragma once

#include "report/text/page.h"

enum {
    WAIT_WIDTH = 9
};

/* Whether a wait is long enough to print as more than zero. */
bool wait_shows(uint64_t ns);

/* Seconds in WAIT_WIDTH columns; blank for none. */
void page_wait(struct page *page, uint64_t ns);

/* Each cause that counts, with its time, the longest first. */
void page_wait_causes(struct page *page, const struct cost *cost);

/* Whether some line was blocked for longer than all threads together wanted a CPU. */
bool waits_dominate(const struct tally *tally);

/* The lines that were blocked longest, and the idle threads as one row. */
void print_waits(struct page *page);

/* The threads view: CPU time and waits by cause, with each process's idle threads as one row. */
void print_threads(struct page *page);

/* Those that a summary lists, as an stb_ds array for the caller to free. */
const struct wait_place **waits_worth_showing(const struct tally *tally);

/* What it waits for, in a word. */
const char *wait_label(const struct wait_place *wait);
