/* The rows beneath an annotated line: what it called, and why it waited. */
#pragma once

#include "report/text/page.h"

/* `brief` leaves out the small items, and the waits. */
void print_beneath(struct page *page, const struct line_tally *line, size_t column, bool brief);
