/*
 * Protobuf messages that follow each other read as one, with their lists joined. So each string,
 * function, location and sample is sent as a profile of its own when it is first needed, and the
 * whole is never in memory uncompressed.
 */
#include "report/export/pprof.h"

#include <pprof.pb-c.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/analysis/traces.h"
#include "report/export/exports.h"
#include "report/export/gzip.h"
#include "report/export/sites.h"

#define MOST_VALUES 5

enum mode {
    MODE_USER,
    MODE_SYS,
    MODE_INTERRUPT,
    MODE_WAIT,
    MODE_MEMORY,
};

static const char *const mode_names[] = {"user", "sys", "interrupt", "wait", "memory"};

/* pprof keeps the file with the function, so code inlined from another file needs its own. */
struct function_key {
    uint32_t function, source;
};

/* The outermost and innermost frames of an address that a trace shows. */
struct location_key {
    uint32_t outer, inner;
};

/* The samples of a trace that share their labels. */
struct share_key {
    uint32_t thread, mode;
};

struct share {
    struct share_key key;
    struct cost value;
};

struct encoder {
    ProtobufCBuffer buffer; /* first, so that append() can find the rest */
    struct gzip *gzip;
    const struct profile *profile;
    const struct query *query;
    const struct pprof_options *options;
    bool waits, memory;
    /* An entry's place gives its number. */
    struct {
        char *key;
        bool value;
    } * strings;
    struct {
        struct function_key key;
        bool value;
    } * functions;
    struct {
        int64_t key; /* the file's name */
        bool value;
    } * mappings;
    struct {
        struct location_key key;
        bool value;
    } * locations;
    uint32_t *frame_locations;    /* by frame; 0 for the one of unnamed code */
    Pprof__Label **thread_labels; /* by thread: an stb_ds array, once needed */
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    gzip_add(((struct encoder *)buffer)->gzip, bytes, size);
}

#define SEND(encoder, list, item)                                                                  \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        typeof(item) only = (item);                                                                \
        part.list = &only;                                                                         \
        part.n_##list = 1;                                                                         \
        pprof__profile__pack_to_buffer(&part, &(encoder)->buffer);                                 \
    } while (0)

/* Takes over `plain`. */
static int64_t plain_string(struct encoder *encoder, char *plain)
{
    ptrdiff_t place = shgeti(encoder->strings, plain);
    if (place < 0) {
        place = shlen(encoder->strings);
        shput(encoder->strings, plain, true);
        SEND(encoder, strings, ((ProtobufCBinaryData){strlen(plain), (uint8_t *)plain}));
    }
    free(plain);
    return place;
}

static int64_t string(struct encoder *encoder, const char *bytes)
{
    return plain_string(encoder, export_text(bytes));
}

static uint64_t function_id(struct encoder *encoder, const struct frame_row *frame)
{
    const struct profile *profile = encoder->profile;
    const struct function *function = &profile->functions[frame->function];
    struct function_key key = {function->merged, frame->source ?: function->row.source};
    if (hmgeti(encoder->functions, key) < 0) {
        hmput(encoder->functions, key, true);
        Pprof__Function message = PPROF__FUNCTION__INIT;
        message.id = hmlenu(encoder->functions);
        message.name = plain_string(encoder, export_function_name(&function->row));
        message.file = string(encoder, key.source ? profile->sources[key.source].path : NULL);
        message.first_line = key.source == function->row.source ? function->row.first_line : 0;
        SEND(encoder, functions, &message);
    }
    return (uint64_t)hmgeti(encoder->functions, key) + 1;
}

static uint64_t mapping_id(struct encoder *encoder, const char *object)
{
    int64_t file = string(encoder, object);
    if (hmgeti(encoder->mappings, file) < 0) {
        hmput(encoder->mappings, file, true);
        Pprof__Mapping message = PPROF__MAPPING__INIT;
        message.id = hmlenu(encoder->mappings);
        message.limit = UINT64_MAX;
        message.file = file;
        message.has_functions = message.has_files = message.has_lines = message.has_inlining = true;
        SEND(encoder, mappings, &message);
    }
    return (uint64_t)hmgeti(encoder->mappings, file) + 1;
}

/* `frames` are those of one address, outermost first. */
static uint64_t location_id(struct encoder *encoder, const uint32_t *frames, size_t count)
{
    struct location_key key = {frames[0], frames[count - 1]};
    ptrdiff_t place = hmgeti(encoder->locations, key);
    if (place >= 0)
        return (uint64_t)place + 1;
    hmput(encoder->locations, key, true);
    const struct profile *profile = encoder->profile;
    Pprof__Line *lines = xcalloc(count, sizeof(*lines));
    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = hmlenu(encoder->locations);
    message.address = profile->locations[encoder->frame_locations[frames[0]]].row.address;
    message.mapping = mapping_id(encoder, frame_function(profile, frames[0])->object);
    for (size_t i = count; i-- > 0;) {
        const struct frame_row *frame = &profile->frames[frames[i]];
        pprof__line__init(&lines[i]);
        lines[i].function = function_id(encoder, frame);
        lines[i].number = frame->source ? frame->line : 0;
        arrput(message.lines, &lines[i]);
    }
    message.n_lines = count;
    SEND(encoder, locations, &message);
    arrfree(message.lines);
    free(lines);
    return message.id;
}

/* The first value given for a key stands. */
static void add_label(struct encoder *encoder, Pprof__Label **labels, const char *key,
                      const char *value)
{
    if (!value || !*value)
        return;
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string(encoder, key);
    array_each (earlier, *labels)
        if (earlier->key == label.key)
            return;
    label.text = string(encoder, value);
    arrput(*labels, label);
}

static void add_id_label(struct encoder *encoder, Pprof__Label **labels, const char *key, int id)
{
    char text[16];
    snprintf(text, sizeof(text), "%d", id);
    if (!encoder->options->without_ids)
        add_label(encoder, labels, key, text);
}

static Pprof__Label *thread_labels(struct encoder *encoder, uint32_t id)
{
    Pprof__Label **labels = &encoder->thread_labels[id];
    if (*labels)
        return *labels;
    const struct pprof_options *options = encoder->options;
    const struct thread_row *thread = &encoder->profile->threads[id];
    const struct process_row *process = &encoder->profile->processes[thread->process];
    for (size_t i = 0; i < options->label_count; i++)
        add_label(encoder, labels, options->labels[i].key, options->labels[i].value);
    add_label(encoder, labels, "process", process->command);
    add_id_label(encoder, labels, "pid", process->pid);
    add_label(encoder, labels, "thread", thread_name(thread));
    add_id_label(encoder, labels, "tid", thread->tid);
    if (process->container)
        add_label(encoder, labels, "container",
                  encoder->profile->containers[process->container].name);
    return *labels;
}

/* Leaf first, as an stb_ds array. */
static uint64_t *stack_ids(struct encoder *encoder, const struct trace *trace)
{
    uint64_t *ids = NULL;
    for (size_t end = trace->depth, start; end > 0; end = start) {
        start = site_start(encoder->frame_locations, trace, end);
        uint64_t id = location_id(encoder, trace->frames + start, end - start);
        arrput(ids, id);
    }
    return ids;
}

static void send_sample(struct encoder *encoder, const struct trace *trace, uint64_t *stack,
                        const struct share *share)
{
    Pprof__Label *labels = NULL, *common = thread_labels(encoder, share->key.thread);
    array_each (label, common)
        arrput(labels, *label);
    add_label(encoder, &labels, "category", category_names[trace->category]);
    add_label(encoder, &labels, "mode", mode_names[share->key.mode]);

    uint64_t samples = cost_cpu(&share->value), hz = encoder->profile->capture.hz;
    uint64_t cpu_ns = samples / hz * NS_PER_S + (samples % hz * NS_PER_S + hz / 2) / hz;
    int64_t values[MOST_VALUES] = {(int64_t)samples, (int64_t)cpu_ns};
    Pprof__Sample message = PPROF__SAMPLE__INIT;
    message.locations = stack;
    message.n_locations = arrlenu(stack);
    message.values = values;
    message.n_values = 2;
    if (encoder->waits)
        values[message.n_values++] = (int64_t)share->value.wait_ns;
    if (encoder->memory) {
        values[message.n_values++] = (int64_t)share->value.kept_bytes;
        values[message.n_values++] = (int64_t)share->value.peak_bytes;
    }
    array_each (label, labels)
        arrput(message.labels, label);
    message.n_labels = arrlenu(labels);
    SEND(encoder, samples, &message);
    arrfree(message.labels);
    arrfree(labels);
}

static enum mode mode_of(enum sample_kind kind)
{
    return kind == SAMPLE_USER        ? MODE_USER
           : kind == SAMPLE_SYS       ? MODE_SYS
           : kind == SAMPLE_INTERRUPT ? MODE_INTERRUPT
           : kind == SAMPLE_HELD      ? MODE_MEMORY
                                      : MODE_WAIT;
}

static void send_trace(const struct trace *trace, void *context)
{
    struct encoder *encoder = context;
    struct share *shares = NULL;
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        struct share_key key = {sample->thread, mode_of(sample->kind)};
        struct cost cost = hmget(shares, key);
        cost_add_sample(&cost, sample);
        if (cost_cpu(&cost) || (encoder->waits && cost.wait_ns) || cost.peak_bytes ||
            cost.kept_bytes)
            hmput(shares, key, cost);
    }
    uint64_t *stack = hmlen(shares) ? stack_ids(encoder, trace) : NULL;
    map_each (share, shares)
        send_sample(encoder, trace, stack, share);
    arrfree(stack);
    hmfree(shares);
}

static Pprof__Measure measure(struct encoder *encoder, const char *name, const char *unit)
{
    Pprof__Measure message = PPROF__MEASURE__INIT;
    message.name = string(encoder, name);
    message.unit = string(encoder, unit);
    return message;
}

static void send_header(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    string(encoder, "");
    /* Readers name the profile after its first mapping. */
    mapping_id(encoder, NULL);
    Pprof__Measure samples = measure(encoder, "samples", "count");
    Pprof__Measure cpu = measure(encoder, "cpu", "nanoseconds");
    Pprof__Measure wait = measure(encoder, "wait", "nanoseconds");
    Pprof__Measure kept = measure(encoder, "inuse_space", "bytes");
    Pprof__Measure peak = measure(encoder, "peak_space", "bytes");
    Pprof__Measure *measures[MOST_VALUES] = {&samples, &cpu};
    Pprof__Profile message = PPROF__PROFILE__INIT;
    message.measures = measures;
    message.n_measures = 2;
    if (encoder->waits)
        measures[message.n_measures++] = &wait;
    if (encoder->memory) {
        measures[message.n_measures++] = &kept;
        measures[message.n_measures++] = &peak;
    }
    message.default_measure = cpu.name;
    message.period_measure = &cpu;
    message.period = (int64_t)(NS_PER_S / profile->capture.hz);
    struct export_span span = export_span(profile, encoder->query);
    span = export_span_from(span, encoder->options->earliest_ns);
    message.start_ns = (int64_t)span.start_ns;
    message.length_ns = (int64_t)span.length_ns;
    pprof__profile__pack_to_buffer(&message, &encoder->buffer);

    SEND(encoder, comments, string(encoder, profile->capture.title));
    array_each (note, profile->notes)
        SEND(encoder, comments, string(encoder, note->message));
}

uint8_t *pprof_encode(const struct profile *profile, const struct query *query,
                      const struct pprof_options *options, size_t *size)
{
    struct encoder encoder = {
        .buffer = {append},
        .gzip = gzip_new(),
        .profile = profile,
        .query = query,
        .options = options,
        .waits = profile->capture.measured_waits && !options->without_waits,
        .memory = profile->capture.measured_memory && query->with_memory,
        .frame_locations = sites_locate_frames(profile),
        .thread_labels = xcalloc(arrlenu(profile->threads), sizeof(Pprof__Label *)),
    };
    sh_new_arena(encoder.strings);
    send_header(&encoder);
    traces_visit(profile, query, send_trace, &encoder);

    for (size_t i = 0; i < arrlenu(profile->threads); i++)
        arrfree(encoder.thread_labels[i]);
    free(encoder.thread_labels);
    free(encoder.frame_locations);
    hmfree(encoder.locations);
    shfree(encoder.strings);
    hmfree(encoder.functions);
    hmfree(encoder.mappings);
    return gzip_finish(encoder.gzip, size);
}

void report_write_pprof(const struct profile *profile, const struct report_options *options,
                        FILE *out)
{
    size_t size;
    struct query query = options->query;
    query.with_memory = true;
    uint8_t *file = pprof_encode(profile, &query, &(struct pprof_options){0}, &size);
    fwrite(file, 1, size, out);
    free(file);
}
