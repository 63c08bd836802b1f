/* The findings about Numba's loops, and about the calls that lead into them. */
#pragma once

#include "report/advice/finder.h"

void find_loop_causes(struct finder *finder);
void find_slow_dispatch(struct finder *finder);
