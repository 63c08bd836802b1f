/*
 * A trace as pprof and OTLP want it: a list of sites, each the frames that share one address
 * because calls were inlined there.
 */
#pragma once

#include "report/analysis/traces.h"

/* The location of each frame of the profile, for the caller to free. 0 for unnamed code. */
uint32_t *sites_locate_frames(const struct profile *profile);

/* The place in the trace of the first frame of the site that ends just before `end`. */
size_t site_start(const uint32_t *frame_locations, const struct trace *trace, size_t end);
