/* Chooses the notes of a recording that bear on the samples that a query keeps. */
#pragma once

#include "report/analysis/query.h"

/*
 * Takes the others out of `profile`, and all subjects. A note is slight if it concerns next to
 * nothing, or several of its kind concern more. Without `keeps_slight` those go too, except the
 * ones on missing text, which belong beside any line that lacks it.
 */
void notes_narrow(struct profile *profile, const struct query *query, bool keeps_slight);
