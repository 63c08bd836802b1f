#include "agent/requests.h"

#include <endian.h>
#include <inttypes.h>
#include <push.pb-c.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"

enum {
    /*
     * By default Pyroscope refuses a profile with more than 16,000 stacks, and answers a request
     * that inflates to more than 2 MB with "too many requests" however often it is sent.
     */
    SAMPLES_IN_A_PROFILE = 8000,
    INFLATED_BYTES = 1 << 20,
    LONGEST_NAME = 200,
    /* Whoever can start programs chooses their names, and the server keeps a series for each. */
    MOST_SERVICES = 256,
};

struct service {
    const char *name;
    uint32_t container;
    struct sample *samples;
};

struct encoder {
    struct profile *profile;
    const struct pprof_label *labels;
    struct service *services;
    uint8_t *body;
    size_t inflated; /* the size of its profiles */
    request_visitor *visit;
    void *context;
};

/* Valid UTF-8, as the server requires, and owned by the profile. */
static const char *label_value(struct profile *profile, const char *text, size_t size)
{
    char *value = plain_text(text, size < LONGEST_NAME ? size : LONGEST_NAME);
    arrput(profile->owned, value);
    return value;
}

/* Arguments may hold secrets and differ from run to run, so only the program's name is sent. */
static const char *program_name(struct profile *profile, const char *command)
{
    if (command[0] == '[')
        return "kernel";
    char *word = xstrndup(command, strcspn(command, " "));
    const char *name = *path_name(word) ? path_name(word) : "unknown";
    name = label_value(profile, name, strlen(name));
    free(word);
    return name;
}

/* The replicas of a Kubernetes container, NAMESPACE/POD/CONTAINER, are one service. */
static const char *container_service(struct profile *profile, const char *name)
{
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    bool in_pod = first && first != name && strchr(first + 1, '/') == last;
    char *service = in_pod ? xasprintf("%.*s%s", (int)(first - name), name, last) : xstrdup(name);
    const char *value = label_value(profile, service, strlen(service));
    free(service);
    return value;
}

static size_t find_service(struct encoder *encoder, const struct process_row *process)
{
    struct profile *profile = encoder->profile;
    const char *container = profile->containers[process->container].name;
    struct service wanted = {.name = process->command};
    if (*container)
        wanted = (struct service){container_service(profile, container), process->container, NULL};
    for (;; wanted = (struct service){.name = "other"}) {
        array_each (service, encoder->services)
            if (service->container == wanted.container && strcmp(service->name, wanted.name) == 0)
                return (size_t)(service - encoder->services);
        if (arrlen(encoder->services) < MOST_SERVICES || wanted.container ||
            strcmp(wanted.name, "other") == 0)
            break;
    }
    arrput(encoder->services, wanted);
    return arrlenu(encoder->services) - 1;
}

/* Also strips the profile of what must not become a label. */
static void group_samples(struct encoder *encoder)
{
    struct profile *profile = encoder->profile;
    size_t *service_of = xcalloc(arrlenu(profile->processes), sizeof(*service_of));
    array_each (sample, profile->samples) {
        if (!sample_is_cpu(sample->row.kind))
            continue;
        uint32_t id = profile->threads[sample->row.thread].process;
        if (!service_of[id]) {
            struct process_row *process = &profile->processes[id];
            process->command = program_name(profile, process->command);
            service_of[id] = find_service(encoder, process) + 1;
            process->container = 0;
        }
        arrput(encoder->services[service_of[id] - 1].samples, *sample);
    }
    array_each (thread, profile->threads) {
        thread->name = "";
        thread->python_name = NULL;
    }
    profile->capture.title = "jitline agent";
    arrfree(profile->notes);
    arrfree(profile->note_subjects);
    free(service_of);
}

/* The first value given for a name stands. */
static void add_label(Push__Label **labels, const char *name, const char *value)
{
    array_each (earlier, *labels)
        if (strcmp(earlier->name, name) == 0)
            return;
    Push__Label label = PUSH__LABEL__INIT;
    label.name = (char *)name;
    label.value = (char *)value;
    if (*value)
        arrput(*labels, label);
}

static Push__Label *series_labels(struct encoder *encoder, const struct service *service)
{
    struct profile *profile = encoder->profile;
    const char *host = profile->capture.host;
    const char *container = profile->containers[service->container].name;
    Push__Label *labels = NULL;
    add_label(&labels, "__name__", "process_cpu");
    array_each (label, encoder->labels)
        add_label(&labels, label->key, label->value);
    add_label(&labels, "service_name", service->name);
    add_label(&labels, "host", label_value(profile, host, strlen(host)));
    add_label(&labels, "container", label_value(profile, container, strlen(container)));
    return labels;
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

/* The service's samples from `first` up to `end`, as a profile of the time that they span. */
static ProtobufCBinaryData encode_part(struct profile *profile, const struct service *service,
                                       size_t first, size_t end)
{
    static const struct pprof_options options = {.without_waits = true, .without_ids = true};
    arrsetlen(profile->samples, end - first);
    memcpy(profile->samples, service->samples + first, (end - first) * sizeof(struct sample));
    struct query query = {
        .has_since = first > 0,
        .since_ns = (int64_t)profile->intervals[service->samples[first].interval].start_ns,
        .has_until = end < arrlenu(service->samples),
        .until_ns = (int64_t)profile->intervals[service->samples[end - 1].interval].end_ns + 1,
    };
    ProtobufCBinaryData pprof;
    pprof.data = pprof_encode(profile, &query, &options, &pprof.len);
    return pprof;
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

static void add_service(struct encoder *encoder, const struct service *service)
{
    Push__Label *labels = series_labels(encoder, service);
    for (size_t first = 0, end; first < (end = arrlenu(service->samples)); first = end) {
        while (end - first > SAMPLES_IN_A_PROFILE)
            end = halfway(service->samples, first, end);
        ProtobufCBinaryData pprof = encode_part(encoder->profile, service, first, end);
        while (inflated_size(pprof) > INFLATED_BYTES && end - first > 1) {
            free(pprof.data);
            end = halfway(service->samples, first, end);
            pprof = encode_part(encoder->profile, service, first, end);
        }
        add_series(encoder, labels, pprof);
        free(pprof.data);
    }
    arrfree(labels);
}

void requests_encode(struct profile *profile, const struct pprof_label *labels,
                     request_visitor *visit, void *context)
{
    struct encoder encoder = {
        .profile = profile, .labels = labels, .visit = visit, .context = context};
    group_samples(&encoder);
    array_each (service, encoder.services) {
        add_service(&encoder, service);
        arrfree(service->samples);
    }
    flush(&encoder);
    arrfree(encoder.services);
    profile_free(profile);
}
