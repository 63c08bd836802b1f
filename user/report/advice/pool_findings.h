/* The findings about parallel code. Each of these faults looks like the next, so one is named. */
#pragma once

#include "report/advice/finder.h"

void find_pool_faults(struct finder *finder);
