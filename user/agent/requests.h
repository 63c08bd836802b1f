/* A recording as Pyroscope takes it: a series of pprof profiles for each container and service. */
#pragma once

#include "report/export/pprof.h"

/* The body is valid during the call. */
typedef void request_visitor(const uint8_t *body, size_t size, void *context);

/*
 * `labels` is an stb_ds array for every series; one replaces ours of the same name. Takes over
 * `profile`. The same recording always gives the same requests.
 */
void requests_encode(struct profile *profile, const struct pprof_label *labels,
                     request_visitor *visit, void *context);
