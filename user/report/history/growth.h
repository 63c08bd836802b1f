/* Tells steady growth from memory that comes and goes. */
#pragma once

#include <stddef.h>

struct reading {
    double seconds, bytes;
};

/* All zero if there is none. */
struct growth {
    double per_s, bytes;
    double from_s, to_s;
};

/*
 * The time since anything was first held is cut into equal parts, and the least that was held in
 * each must be well above the last one's. So temporaries on top of a leak neither hide it nor pass
 * for one. A fall at the very end, as when main() returns, is left out. The readings are in order
 * of time.
 */
struct growth growth_of(const struct reading *readings, size_t count);

/* By how much those least amounts rose, steadily or not. */
double growth_of_floor(const struct reading *readings, size_t count, double from_s, double to_s);
