/* Names a call into a library as its caller knows it: DataFrame.sort_values, or np.random.rand. */
#pragma once

#include "report/reading/frames.h"

/* In both, `text` is the line that makes the call, or NULL. */

/* Which of the frames beneath that line is the call, past decorators and bindings' glue. */
size_t public_call_find(const struct profile *profile, const uint32_t *callees, size_t count,
                        const char *text);

/* The caller frees it. */
char *public_call_name(const struct profile *profile, const struct function_row *function,
                       const char *text);
