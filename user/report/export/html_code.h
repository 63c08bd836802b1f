/* The functions of the browser report, with their source and assembly, as JSON. */
#pragma once

#include <jansson.h>

#include "report/export/html_stacks.h"

/* Adds "functions", "sources" and "routines" to `data`. */
void html_add_code(json_t *data, const struct html_stacks *stacks, const struct query *query);

/* As plain text; null for NULL. */
json_t *html_string(const char *bytes);

/* The page's number for a merged function; null if no sample has it. */
json_t *html_function(const struct html_stacks *stacks, uint32_t merged);
