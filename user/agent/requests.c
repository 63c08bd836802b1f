#include "agent/requests.h"

#include <inttypes.h>
#include <push.pb-c.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"

enum {
    /* Pyroscope refuses a profile with more than 16,000 stacks or 4 MB, unless told otherwise. */
    SAMPLES_IN_A_PROFILE = 5000,
    REQUEST_BYTES = 1 << 20,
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
        if (sample->row.kind > SAMPLE_INTERRUPT)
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
    array_each (thread, profile->threads)
        thread->name = "";
    profile->capture.title = "jitline agent";
    arrfree(profile->notes);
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
}

/* Requests that follow each other read as one, so the body grows by a request at a time. */
static void add_series(struct encoder *encoder, Push__Label *labels, const struct query *query)
{
    static const struct pprof_options options = {.without_waits = true, .without_ids = true};
    Push__Profile profile = PUSH__PROFILE__INIT, *profiles = &profile;
    profile.pprof.data = pprof_encode(encoder->profile, query, &options, &profile.pprof.len);
    profile.uuid = uuid_of(profile.pprof.data, profile.pprof.len, labels);
    Push__Series series = PUSH__SERIES__INIT, *all_series = &series;
    array_each (label, labels)
        arrput(series.labels, label);
    series.n_labels = arrlenu(labels);
    series.profiles = &profiles;
    series.n_profiles = 1;
    Push__Request request = PUSH__REQUEST__INIT;
    request.series = &all_series;
    request.n_series = 1;

    size_t size = push__request__get_packed_size(&request);
    if (arrlenu(encoder->body) + size > REQUEST_BYTES)
        flush(encoder);
    push__request__pack(&request, arraddnptr(encoder->body, size));
    arrfree(series.labels);
    free(profile.uuid);
    free(profile.pprof.data);
}

static void add_service(struct encoder *encoder, const struct service *service)
{
    struct profile *profile = encoder->profile;
    Push__Label *labels = series_labels(encoder, service);
    size_t count = arrlenu(service->samples);
    for (size_t first = 0, end; first < count; first = end) {
        /* Cut between intervals: two profiles of a series must not share a time. */
        arrfree(profile->samples);
        for (end = first; end < count; end++) {
            if (end - first >= SAMPLES_IN_A_PROFILE &&
                service->samples[end].interval != service->samples[end - 1].interval)
                break;
            arrput(profile->samples, service->samples[end]);
        }
        struct query query = {
            .has_since = first > 0,
            .since_ns = (int64_t)profile->intervals[service->samples[first].interval].start_ns,
            .has_until = end < count,
        };
        if (query.has_until)
            query.until_ns = (int64_t)profile->intervals[service->samples[end].interval].start_ns;
        add_series(encoder, labels, &query);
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
