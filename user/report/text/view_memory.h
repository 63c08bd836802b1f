/* Who holds memory. */
#pragma once

#include "report/history/memory_table.h"
#include "report/text/page.h"

enum {
    BYTES_WIDTH = 9
};

/* In BYTES_WIDTH columns; blank for less than is worth showing. */
void page_bytes(struct page *page, uint64_t bytes);

void view_memory(struct page *page);

/* For the summary: the first few rows, if a process was killed or grows with no line to blame. */
void print_memory_if_pressing(struct page *page);
