/* Pyroscope's own protocol: a series of pprof profiles for each container and service. */
#include <endian.h>
#include <inttypes.h>
#include <push.pb-c.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "agent/protocol.h"
#include "agent/services.h"
#include "base/clock.h"
#include "base/containers.h"
#include "report/export/exports.h"

struct encoder {
    struct profile *profile;
    uint8_t *body;
    size_t inflated; /* the size of its profiles */
    request_visitor *visit;
    void *context;
};

static void label(struct profile *profile, const struct origin *origin, struct service *service)
{
    service_label(profile, service, "service_name", origin->service);
    service_label(profile, service, "host", profile->capture.host);
    service_label(profile, service, "container", origin->stable_container);
}

static void add_label(Push__Label **labels, const char *name, const char *value)
{
    Push__Label message = PUSH__LABEL__INIT;
    message.name = (char *)name;
    message.value = (char *)value;
    arrput(*labels, message);
}

/* From the content, so that a request that is sent twice names its profiles alike. */
static char *uuid_of(const uint8_t *pprof, size_t size, const Push__Label *labels)
{
    XXH128_hash_t hash = XXH3_128bits(pprof, size);
    array_each (label, labels)
        hash.low64 = XXH3_64bits_withSeed(label->value, strlen(label->value), hash.low64);
    return xasprintf("%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-8%03" PRIx64 "-%012" PRIx64,
                     hash.high64 >> 32, hash.high64 >> 16 & 0xffff, hash.high64 & 0xfff,
                     hash.low64 >> 52, hash.low64 & 0xffffffffffff);
}

static void flush(struct encoder *encoder)
{
    if (encoder->body)
        encoder->visit(encoder->body, arrlenu(encoder->body), encoder->context);
    arrfree(encoder->body);
    encoder->inflated = 0;
}

/* A gzip file ends with this figure. */
static size_t inflated_size(ProtobufCBinaryData gzip)
{
    uint32_t size;
    memcpy(&size, gzip.data + gzip.len - sizeof(size), sizeof(size));
    return le32toh(size);
}

/* Requests that follow each other read as one, so the body grows by a request at a time. */
static void add_series(struct encoder *encoder, Push__Label *labels, ProtobufCBinaryData pprof)
{
    Push__Profile profile = PUSH__PROFILE__INIT, *profiles = &profile;
    profile.pprof = pprof;
    profile.uuid = uuid_of(pprof.data, pprof.len, labels);
    Push__Series series = PUSH__SERIES__INIT, *all_series = &series;
    array_each (label, labels)
        arrput(series.labels, label);
    series.n_labels = arrlenu(labels);
    series.profiles = &profiles;
    series.n_profiles = 1;
    Push__Request request = PUSH__REQUEST__INIT;
    request.series = &all_series;
    request.n_series = 1;

    if (encoder->inflated + inflated_size(pprof) > INFLATED_BYTES)
        flush(encoder);
    encoder->inflated += inflated_size(pprof);
    size_t size = push__request__get_packed_size(&request);
    push__request__pack(&request, arraddnptr(encoder->body, size));
    arrfree(series.labels);
    free(profile.uuid);
}

/* The time that the service's samples from `first` up to `end` span. */
static struct query part_range(const struct profile *profile, const struct service *service,
                               size_t first, size_t end)
{
    return (struct query){
        .has_since = first > 0,
        .since_ns = (int64_t)profile->intervals[service->samples[first].interval].start_ns,
        .has_until = end < arrlenu(service->samples),
        .until_ns = (int64_t)profile->intervals[service->samples[end - 1].interval].end_ns + 1,
    };
}

/* Between intervals if possible, so that the halves have times of their own. */
static size_t halfway(const struct sample *samples, size_t first, size_t end)
{
    size_t middle = first + (end - first) / 2;
    for (size_t step = 0; middle - step > first; step++) {
        if (samples[middle - step].interval != samples[middle - step - 1].interval)
            return middle - step;
        if (middle + step + 1 < end &&
            samples[middle + step + 1].interval != samples[middle + step].interval)
            return middle + step + 1;
    }
    return middle;
}

/*
 * Of the profiles with the same labels and time, the server keeps one. So each part starts at least
 * a millisecond after the last, which is the finest that the server is sure to tell apart.
 */
static void add_service(struct encoder *encoder, const struct service *service)
{
    struct profile *profile = encoder->profile;
    Push__Label *labels = NULL;
    add_label(&labels, "__name__", "process_cpu");
    array_each (own, service->labels)
        add_label(&labels, own->key, own->value);
    struct pprof_options options = {.without_waits = true, .without_ids = true};
    for (size_t first = 0, end; first < (end = arrlenu(service->samples)); first = end) {
        while (end - first > SAMPLES_IN_A_PROFILE)
            end = halfway(service->samples, first, end);
        struct query range;
        ProtobufCBinaryData pprof;
        for (;; end = halfway(service->samples, first, end)) {
            service_select(profile, service, first, end);
            range = part_range(profile, service, first, end);
            pprof.data = pprof_encode(profile, &range, &options, &pprof.len);
            if (inflated_size(pprof) <= INFLATED_BYTES || end - first == 1)
                break;
            free(pprof.data);
        }
        add_series(encoder, labels, pprof);
        free(pprof.data);
        struct export_span span = export_span(profile, &range);
        options.earliest_ns = export_span_from(span, options.earliest_ns).start_ns + NS_PER_MS;
    }
    arrfree(labels);
}

static void encode(struct profile *profile, const struct destination *destination,
                   request_visitor *visit, void *context)
{
    struct encoder encoder = {.profile = profile, .visit = visit, .context = context};
    struct service *services =
        services_divide(profile, &(struct labeller){destination->labels, label, false});
    array_each (service, services)
        add_service(&encoder, service);
    flush(&encoder);
    services_free(services);
    profile_free(profile);
}

static enum delivery judge(const struct answer *answer, struct error *err)
{
    long status = answer->status;
    if (status / 100 == 2)
        return DELIVERED;
    answer_describe(status, answer->body, answer->size, err);
    if (status == 401 || status == 403)
        error_remedy(err, "Check --token-file, --user and --tenant.");
    if (status == 400 || status == 413 || status == 422)
        return REFUSED;
    return status == 429 ? THROTTLED : TRY_LATER;
}

const struct protocol pyroscope_protocol = {
    .option = "--push",
    .server = "a Pyroscope server",
    .example = "https://profiles.example.com or http://localhost:4040",
    .path = "/push.v1.PusherService/Push",
    .suffix = ".push",
    .headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"},
    .encode = encode,
    .judge = judge,
};
