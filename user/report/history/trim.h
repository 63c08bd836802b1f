/* Cuts a profile down to what a query keeps, so that it can be saved and handed on. */
#pragma once

#include "profile/save.h"
#include "report/analysis/query.h"

/*
 * Takes out the other samples, intervals, notes and lines of text, and returns the rows that remain
 * in use. `without_source` also takes out all text, machine code and arguments.
 */
struct kept_rows trim_profile(struct profile *profile, const struct query *query,
                              bool without_source);

/*
 * Gives `query` the kinds of filter with which the profile was trimmed. They drop nothing more, but
 * tell a report that it sees only a part, of which it must not judge the whole.
 */
void trim_recall(const struct profile *profile, struct query *query);
