#include "report/export/otlp.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/export/exports.h"
#include "report/export/otlp_dictionary.h"
#include "version.h"

enum {
    LONGEST_SAMPLE = 28, /* in bytes, once packed */
};

enum measure {
    ON_CPU,
    OFF_CPU,
    MEASURE_COUNT,
};

/* Places in the dictionary. */
struct sample_key {
    int32_t stack;
    int32_t attributes[2];
};

struct total {
    struct sample_key key;
    uint64_t value;
};

struct otlp_encoder {
    const struct profile *profile;
    struct otlp_limits limits;
    request_visitor *visit;
    void *context;

    /* The request that is being filled. */
    struct otlp_dictionary *dictionary;
    ProtobufCBinaryData *resources;
    size_t resource_bytes;

    /* The resource that is being added. */
    const struct pprof_label *attributes;
    struct export_span span;
    struct total *totals[MEASURE_COUNT];
};

static Otlp__Measure measure_named(struct otlp_encoder *encoder, const char *name, const char *unit)
{
    Otlp__Measure message = OTLP__MEASURE__INIT;
    message.name = otlp_string(encoder->dictionary, name);
    message.unit = otlp_string(encoder->dictionary, unit);
    return message;
}

/* A profile, with what it points to. */
struct draft {
    Otlp__Profile message;
    Otlp__Measure measure, period_measure;
    XXH128_canonical_t id;
};

/* From what sets the profile apart, so that a recording that is encoded twice names it alike. */
static void name_profile(const struct otlp_encoder *encoder, enum measure measure,
                         XXH128_canonical_t *id)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    uint64_t numbers[] = {encoder->span.start_ns, measure};
    XXH3_128bits_update(&state, numbers, sizeof(numbers));
    array_each (attribute, encoder->attributes) {
        XXH3_128bits_update(&state, attribute->key, strlen(attribute->key) + 1);
        XXH3_128bits_update(&state, attribute->value, strlen(attribute->value) + 1);
    }
    XXH128_canonicalFromHash(id, XXH3_128bits_digest(&state));
}

static void draft_profile(struct otlp_encoder *encoder, enum measure measure, struct draft *draft)
{
    Otlp__Profile *message = &draft->message;
    otlp__profile__init(message);
    message->measure = &draft->measure;
    if (measure == ON_CPU) {
        draft->measure = measure_named(encoder, "samples", "count");
        draft->period_measure = measure_named(encoder, "cpu", "nanoseconds");
        message->period_measure = &draft->period_measure;
        message->period = (int64_t)(NS_PER_S / encoder->profile->capture.hz);
    } else {
        draft->measure = measure_named(encoder, "off_cpu", "nanoseconds");
    }
    message->start_ns = encoder->span.start_ns;
    message->length_ns = encoder->span.length_ns;
    name_profile(encoder, measure, &draft->id);
    message->id = (ProtobufCBinaryData){sizeof(draft->id.digest), draft->id.digest};
    map_each (total, encoder->totals[measure]) {
        int64_t value = (int64_t)total->value;
        Otlp__Sample sample = OTLP__SAMPLE__INIT;
        sample.stack = total->key.stack;
        sample.attributes = total->key.attributes;
        sample.n_attributes = COUNT_OF(total->key.attributes);
        sample.values = &value;
        sample.n_values = 1;
        arrput(message->samples, otlp_pack(&sample.base));
    }
    message->n_samples = arrlenu(message->samples);
}

static void free_packed(ProtobufCBinaryData **messages)
{
    array_each (message, *messages)
        free(message->data);
    arrfree(*messages);
}

static ProtobufCBinaryData pack_resource(const struct pprof_label *attributes,
                                         Otlp__ScopeProfiles *profiles)
{
    struct pair {
        Otlp__KeyValue message;
        Otlp__Value value;
    } *pairs = xcalloc(arrlenu(attributes) + 1, sizeof(*pairs));
    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    for (size_t i = 0; i < arrlenu(attributes); i++) {
        pairs[i] = (struct pair){OTLP__KEY_VALUE__INIT, OTLP__VALUE__INIT};
        pairs[i].message.key = (char *)attributes[i].key;
        pairs[i].message.value = &pairs[i].value;
        pairs[i].value.text = (char *)attributes[i].value;
        arrput(resource.attributes, &pairs[i].message);
    }
    resource.n_attributes = arrlenu(attributes);
    Otlp__ResourceProfiles message = OTLP__RESOURCE_PROFILES__INIT;
    message.resource = &resource;
    message.scope_profiles = profiles;
    ProtobufCBinaryData packed = otlp_pack(&message.base);
    arrfree(resource.attributes);
    free(pairs);
    return packed;
}

/* Moves the totals so far into the request. */
static void end_part(struct otlp_encoder *encoder)
{
    struct draft drafts[MEASURE_COUNT];
    Otlp__Profile *profiles[MEASURE_COUNT];
    size_t count = 0;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (hmlen(encoder->totals[measure])) {
            draft_profile(encoder, measure, &drafts[count]);
            profiles[count] = &drafts[count].message;
            count++;
        }
        hmfree(encoder->totals[measure]);
    }
    if (!count)
        return;
    Otlp__Scope scope = OTLP__SCOPE__INIT;
    scope.name = "jitline";
    scope.version = JITLINE_VERSION;
    Otlp__ScopeProfiles message = OTLP__SCOPE_PROFILES__INIT;
    message.scope = &scope;
    message.profiles = profiles;
    message.n_profiles = count;
    arrput(encoder->resources, pack_resource(encoder->attributes, &message));
    encoder->resource_bytes += arrlast(encoder->resources).len;
    for (size_t i = 0; i < count; i++)
        free_packed(&profiles[i]->samples);
    encoder->span = export_span_from(encoder->span, encoder->span.start_ns + NS_PER_MS);
}

static void end_request(struct otlp_encoder *encoder)
{
    Otlp__Request request = OTLP__REQUEST__INIT;
    request.resources = encoder->resources;
    request.n_resources = arrlenu(encoder->resources);
    request.dictionary = otlp_dictionary_bytes(encoder->dictionary);
    ProtobufCBinaryData body = otlp_pack(&request.base);
    if (request.n_resources)
        encoder->visit(body.data, body.len, encoder->context);
    free(body.data);
    free_packed(&encoder->resources);
    encoder->resource_bytes = 0;
    otlp_dictionary_free(encoder->dictionary);
}

static int32_t kind_attribute(struct otlp_dictionary *dictionary, enum sample_kind kind)
{
    if (sample_is_wait(kind))
        return otlp_attribute(dictionary, "jitline.wait.cause",
                              wait_cause_names[sample_kinds[kind].cause]);
    const char *mode = kind == SAMPLE_USER ? "user" : kind == SAMPLE_SYS ? "system" : "interrupt";
    return otlp_attribute(dictionary, "cpu.mode", mode);
}

static void add_trace(const struct trace *trace, void *context)
{
    struct otlp_encoder *encoder = context;
    struct otlp_dictionary *dictionary = encoder->dictionary;
    uint64_t amounts[SAMPLE_KIND_COUNT] = {0};
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *row = &trace->samples[i]->row;
        amounts[row->kind] += sample_is_cpu(row->kind)    ? row->count
                              : sample_is_wait(row->kind) ? row->ns
                                                          : 0;
    }
    struct sample_key key = {0};
    for (enum sample_kind kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        if (!amounts[kind])
            continue;
        key.stack = key.stack ?: otlp_stack(dictionary, trace);
        key.attributes[0] = kind_attribute(dictionary, kind);
        key.attributes[1] =
            otlp_attribute(dictionary, "jitline.category", category_names[trace->category]);
        struct total **totals = &encoder->totals[sample_is_cpu(kind) ? ON_CPU : OFF_CPU];
        uint64_t sum = hmget(*totals, key) + amounts[kind];
        hmput(*totals, key, sum);
    }

    size_t samples = hmlenu(encoder->totals[ON_CPU]) + hmlenu(encoder->totals[OFF_CPU]);
    size_t bytes =
        otlp_dictionary_bytes(dictionary).len + encoder->resource_bytes + samples * LONGEST_SAMPLE;
    if (samples >= encoder->limits.samples || bytes >= encoder->limits.bytes)
        end_part(encoder);
    if (bytes >= encoder->limits.bytes) {
        end_request(encoder);
        encoder->dictionary = otlp_dictionary_new(encoder->profile);
    }
}

struct otlp_encoder *otlp_encoder_new(const struct profile *profile, struct otlp_limits limits,
                                      request_visitor *visit, void *context)
{
    struct otlp_encoder *encoder = xcalloc(1, sizeof(*encoder));
    *encoder = (struct otlp_encoder){profile, limits, visit, context,
                                     .dictionary = otlp_dictionary_new(profile)};
    return encoder;
}

void otlp_encoder_add(struct otlp_encoder *encoder, const struct pprof_label *attributes)
{
    const struct query everything = {0};
    encoder->attributes = attributes;
    encoder->span = export_span(encoder->profile, &everything);
    traces_visit(encoder->profile, &everything, add_trace, encoder);
    end_part(encoder);
}

void otlp_encoder_finish(struct otlp_encoder *encoder)
{
    end_request(encoder);
    free(encoder);
}
