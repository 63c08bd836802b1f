/*
 * Samples as OTLP requests: the ExportProfilesServiceRequest of opentelemetry-proto 1.11.
 *
 * A resource has a profile of samples/count, whose period is in cpu/nanoseconds, and one of
 * off_cpu/nanoseconds if it has waits. A resource that is too large for one profile or request is
 * continued in another that starts a millisecond later, as a store may keep only one for each time.
 */
#pragma once

#include "report/export/pprof.h"

/* The body is valid during the call. */
typedef void request_visitor(const uint8_t *body, size_t size, void *context);

struct otlp_limits {
    size_t samples; /* of a profile */
    size_t bytes;   /* of a request, which ends with the stack that passes this */
};

struct otlp_encoder;

struct otlp_encoder *otlp_encoder_new(const struct profile *profile, struct otlp_limits limits,
                                      request_visitor *visit, void *context);

/* Adds the samples that the profile holds now. `attributes` is an stb_ds array, of plain text. */
void otlp_encoder_add(struct otlp_encoder *encoder, const struct pprof_label *attributes);

/* Visits the last request, and frees the encoder. */
void otlp_encoder_finish(struct otlp_encoder *encoder);
