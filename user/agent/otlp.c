/* OTLP over HTTP, with binary Protobuf: a resource for each program in each container. */
#include <inttypes.h>
#include <otlp.pb-c.h>

#include "agent/protocol.h"
#include "agent/services.h"
#include "agent/stable_names.h"
#include "base/containers.h"
#include "host/container_names.h"
#include "report/export/gzip.h"

/* The pod's cgroup is the container's, or the one just above it. */
static void label_pod_uid(struct profile *profile, const char *cgroup, struct service *service)
{
    struct layout layout = container_layout(cgroup);
    const char *slash = memrchr(cgroup, '/', layout.length);
    if (layout.kind == LAYOUT_CONTAINER && slash) {
        char *parent = xstrndup(cgroup, (size_t)(slash - cgroup));
        layout = container_layout(parent);
        free(parent);
    }
    if (layout.kind == LAYOUT_POD)
        service_label(profile, service, "k8s.pod.uid", layout.id);
}

static void label_container(struct profile *profile, const struct container_row *container,
                            struct service *service)
{
    struct layout layout = container_layout(container->cgroup);
    struct pod_names names;
    if (layout.kind == LAYOUT_CONTAINER)
        service_label(profile, service, "container.id", layout.id);
    if (layout.kind == LAYOUT_CONTAINER && pod_names_split(container->name, &names)) {
        service_label(profile, service, "k8s.namespace.name", names.space);
        service_label(profile, service, "k8s.pod.name", names.pod);
        service_label(profile, service, "k8s.container.name", names.container);
        free(names.space);
    } else if (layout.kind == LAYOUT_CONTAINER && strstr(layout.id, container->name) != layout.id) {
        service_label(profile, service, "container.name", container->name);
    }
    label_pod_uid(profile, container->cgroup, service);
}

static void label(struct profile *profile, const struct origin *origin, struct service *service)
{
    const char *machine = profile->capture.architecture;
    service_label(profile, service, "service.name", origin->service);
    service_label(profile, service, "process.executable.name", origin->program);
    service_label(profile, service, "host.name", profile->capture.host);
    service_label(profile, service, "host.arch",
                  strcmp(machine, "x86_64") == 0    ? "amd64"
                  : strcmp(machine, "aarch64") == 0 ? "arm64"
                                                    : machine);
    service_label(profile, service, "os.type", "linux");
    if (*origin->container->name)
        label_container(profile, origin->container, service);
}

struct compressor {
    request_visitor *visit;
    void *context;
};

static void compress_request(const uint8_t *body, size_t size, void *context)
{
    const struct compressor *compressor = context;
    struct gzip *gzip = gzip_new();
    gzip_add(gzip, body, size);
    uint8_t *compressed = gzip_finish(gzip, &size);
    compressor->visit(compressed, size, compressor->context);
    free(compressed);
}

static void encode(struct profile *profile, const struct destination *destination,
                   request_visitor *visit, void *context)
{
    struct service *services =
        services_divide(profile, &(struct labeller){destination->labels, label, true});
    struct compressor compressor = {visit, context};
    struct otlp_limits limits = {SAMPLES_IN_A_PROFILE, INFLATED_BYTES};
    struct otlp_encoder *encoder =
        destination->compresses ? otlp_encoder_new(profile, limits, compress_request, &compressor)
                                : otlp_encoder_new(profile, limits, visit, context);
    array_each (service, services) {
        service_select(profile, service, 0, arrlenu(service->samples));
        otlp_encoder_add(encoder, service->labels);
    }
    otlp_encoder_finish(encoder);
    services_free(services);
    profile_free(profile);
}

static enum delivery judge_success(const struct answer *answer, struct error *err)
{
    Otlp__Response *response = otlp__response__unpack(NULL, answer->size, answer->body);
    if (!response) {
        error_set(err, "the server answered %ld, but not in OTLP", answer->status);
        error_remedy(err, "Check the address given to --otlp.");
        return DELIVERED_WITH_REMARK;
    }
    const Otlp__PartialSuccess *partial = response->partial_success;
    bool has_remark = partial && (partial->rejected || *partial->reason);
    if (has_remark) {
        struct error said;
        answer_describe(answer->status, partial->reason, strlen(partial->reason), &said);
        if (partial->rejected)
            error_set(err, "%" PRId64 " of its profiles rejected, as %s", partial->rejected,
                      said.message);
        else
            *err = said;
    }
    otlp__response__free_unpacked(response, NULL);
    return has_remark ? DELIVERED_WITH_REMARK : DELIVERED;
}

/* A collector gives its reason as a Status, and a proxy before it as text. */
static void describe_failure(const struct answer *answer, struct error *err)
{
    Otlp__Status *status = otlp__status__unpack(NULL, answer->size, answer->body);
    if (status && *status->reason)
        answer_describe(answer->status, status->reason, strlen(status->reason), err);
    else
        answer_describe(answer->status, answer->body, status ? 0 : answer->size, err);
    if (status)
        otlp__status__free_unpacked(status, NULL);
}

/* The specification allows a retry after these four failures alone. */
static enum delivery judge(const struct answer *answer, struct error *err)
{
    long status = answer->status;
    if (answer->is_cut) {
        error_set(err, "the server answered %ld, with more than OTLP allows", status);
        return REFUSED;
    }
    if (status / 100 == 2)
        return judge_success(answer, err);
    describe_failure(answer, err);
    if (status == 401 || status == 403)
        error_remedy(err, "Check OTEL_EXPORTER_OTLP_HEADERS, or --token-file.");
    if (status == 404)
        error_remedy(err, "Check the address given to --otlp, and that the collector has a "
                          "pipeline for profiles.");
    if (status == 429)
        return THROTTLED;
    return status < 400 || status == 502 || status == 503 || status == 504 ? TRY_LATER : REFUSED;
}

const struct protocol otlp_protocol = {
    .option = "--otlp",
    .server = "an OpenTelemetry collector",
    .example = "https://collector.example.com:4318 or http://localhost:4318",
    .path = "/v1development/profiles",
    .suffix = ".otlp",
    .headers = {"Content-Type: application/x-protobuf"},
    .encode = encode,
    .judge = judge,
};
