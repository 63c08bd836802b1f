/* The findings about the time that Numba takes to compile. */
#pragma once

#include "report/advice/finder.h"

void find_compiling(struct finder *finder);
