/* CPU time over time: a row for each step, whose time --since and --until take as it is printed. */
#pragma once

#include "report/history/timeline.h"
#include "report/text/page.h"

void view_timeline(struct page *page);

/* The whole page for a directory. `page->profile` has only its capture row and its notes. */
void print_directory_timeline(struct page *page, const struct timeline *timeline);
