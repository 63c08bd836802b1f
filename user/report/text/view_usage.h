/* The rows of a report's header that give the cores, memory, faults, I/O and throttling. */
#pragma once

#include "report/text/page.h"

void print_usage(struct page *page, double cores);
