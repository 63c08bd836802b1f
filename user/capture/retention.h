/* How far back the agent's directory will reach, from the rate at which it really grows. */
#pragma once

#include "base/error.h"
#include "profile/shelf.h"

/* Starts zeroed. */
struct retention {
    struct shelf_trim trim; /* the latest */
    uint64_t added;         /* bytes, since `estimated_ns` */
    uint64_t estimated_ns;
    double bytes, seconds; /* of growth, in which the distant past counts for less */
    double told_s;
};

/* Every trim of the directory must be added, from the one before the start on. */
void retention_add_trim(struct retention *retention, struct shelf_trim trim);
void retention_start(struct retention *retention, uint64_t now_ns);

/* After a recording is complete. True if `news` tells of a first or much changed estimate. */
bool retention_estimate(struct retention *retention, struct shelf_limits limits, uint64_t now_ns,
                        struct error *news);
