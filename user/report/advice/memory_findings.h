/* The lines that fill a process's memory. */
#pragma once

#include "report/advice/findings.h"
#include "report/history/memory.h"

/*
 * Adds them to the end of an stb_ds array. But one for a process that was killed for lack of memory
 * comes first, and the greatest growth comes among those that the summary shows.
 */
void find_memory_holders(const struct profile *profile, const struct memory_use *use,
                         struct finding **findings);

/* Whether its growth is enough to be told in the summary. */
bool growth_matters(const struct memory_use *use, const struct line_memory *line);
