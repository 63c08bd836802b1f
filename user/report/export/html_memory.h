/* The browser report's table of memory, and its curve of RSS. html/memory.js reads them. */
#pragma once

#include "report/export/html_code.h"

/* Null if memory was not followed. */
json_t *html_memory(const struct html_stacks *stacks, const struct query *query);
