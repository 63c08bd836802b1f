/* The part of a tally that says where threads were blocked. */
#pragma once

#include "report/analysis/totals.h"

struct wait_index *wait_index_new(struct tally *tally);

/* `place` says which line pays for `sample`, a wait of the trace's, and the call that it makes. */
void wait_index_add(struct wait_index *index, const struct trace *trace, struct wait_place place,
                    const struct sample_row *sample);

/* Ranks the tally's waits, and frees the index. */
void wait_index_finish(struct wait_index *index);
