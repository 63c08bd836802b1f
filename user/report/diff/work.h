/* Puts the two sides on one footing: by their length, and by how often functions were called. */
#pragma once

#include "report/diff/changes.h"

/* The basis that suits the recordings. */
enum basis work_usual_basis(const struct diff *diff);

/* The footing of a row that has no calls to go by. */
struct footing work_plain_footing(const struct diff *diff);

/* Sets the footing of each function, and adds those with calls on both sides to the diff's. */
void work_weigh_functions(struct diff *diff);

/* Whether the counts of calls differ clearly, and by enough to speak of. */
bool work_is_unequal(const struct footing *footing);

/* The significant changes of the functions that are compared per call, added up. */
double work_change_at_equal_calls(const struct diff *diff);
