/* Loads a recording table by table, each after those that it refers to. */
#include "profile/load.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "profile/format_1.h"
#include "profile/placement.h"
#include "profile/stack_block.h"
#include "profile/tables.h"

/* Far above real use, and low enough to bound a report's time and keep its sums exact. */
#define STACK_NUMBER_LIMIT (1ULL << 28)
#define STACK_FRAME_LIMIT (1ULL << 16)
#define TOTAL_FRAME_LIMIT (1ULL << 30)
#define COUNT_LIMIT (1LL << 32)
#define BYTES_LIMIT (1LL << 50)

#define TRIES 3

/*
 * A small file must not stand for huge stacks. A real stack has at most some 1,300 locations, and
 * comes with a sample, which takes a dozen bytes.
 */
#define STACK_NUMBERS_PER_BYTE 128
#define FRAMES_PER_BYTE 512

struct loader {
    struct profile *profile;
    struct tables tables;
    void (*load_row)(struct loader *loader, struct profile *profile);
    const struct field *field; /* the next one to read */
    uint64_t frames;           /* in all stacks */
    uint64_t most_frames, most_stack_numbers;
    const char **objects;    /* by id */
    enum sample_kind *kinds; /* by the file's id; SAMPLE_KIND_COUNT if we know of no such kind */
    bool left_out_samples, is_outline;
};

static void require(struct loader *loader, bool condition, const char *fault)
{
    tables_require(&loader->tables, condition, fault);
}

static int64_t next_any(struct loader *loader)
{
    return loader->field++->number;
}

static uint64_t next_up_to(struct loader *loader, int64_t most)
{
    int64_t value = next_any(loader);
    bool sound = value >= 0 && value <= most;
    require(loader, sound, "a number is out of range");
    return sound ? (uint64_t)value : 0;
}

/* -1 if it was not measured, or the column is missing. */
static int64_t next_measure(struct loader *loader)
{
    bool is_null = loader->field->is_null;
    int64_t value = next_any(loader);
    return is_null || value < 0 ? -1 : value;
}

static uint32_t next_u32(struct loader *loader)
{
    return (uint32_t)next_up_to(loader, UINT32_MAX);
}

/* An id in an array of `count` rows. */
static uint32_t next_id(struct loader *loader, ptrdiff_t count)
{
    int64_t id = next_any(loader);
    bool sound = id >= 0 && id < count;
    require(loader, sound, "a row refers to one that is missing");
    return sound ? (uint32_t)id : 0;
}

/* Reads the row's own id, which must follow the `count` rows so far. */
static void expect_id(struct loader *loader, ptrdiff_t count)
{
    require(loader, next_any(loader) == count, "a row is missing");
}

/* A copy with a NUL after it, or NULL. `size` may be NULL. */
static const char *next_bytes(struct loader *loader, size_t *size)
{
    const struct field *field = loader->field++;
    if (!field->bytes)
        return NULL;
    char *copy = memcpy(xcalloc(field->size + 1, 1), field->bytes, field->size);
    arrput(loader->profile->owned, copy);
    if (size)
        *size = field->size;
    return copy;
}

static const char *next_text(struct loader *loader)
{
    const char *text = next_bytes(loader, NULL);
    return text ? text : "";
}

static void load_capture(struct loader *loader, struct profile *profile)
{
    struct capture_row *capture = &profile->capture;
    expect_id(loader, 1);
    capture->started_at_ns = next_up_to(loader, INT64_MAX);
    capture->hz = next_u32(loader);
    capture->cpus = next_u32(loader);
    capture->mode = next_text(loader);
    capture->host = next_text(loader);
    capture->kernel = next_text(loader);
    capture->title = next_text(loader);
    capture->wide = next_any(loader);
    capture->measured_sys = next_any(loader);
    capture->measured_waits = next_any(loader);
    capture->measured_faults = next_any(loader);
    capture->architecture = next_text(loader);
    capture->ending = (enum capture_ending)next_up_to(loader, ENDING_CLEAN);
    capture->shared_at_ns = next_up_to(loader, INT64_MAX);
    capture->filters = next_u32(loader);
    capture->categories = next_u32(loader);
    capture->is_window = next_any(loader);
    capture->measured_memory = next_any(loader);
}

static void load_note(struct loader *loader, struct profile *profile)
{
    struct note note = {0};
    note.code = next_text(loader);
    note.message = next_text(loader);
    arrput(profile->notes, note);
}

static void load_note_subject(struct loader *loader, struct profile *profile)
{
    struct note_subject subject;
    subject.note = next_id(loader, arrlen(profile->notes) + 1);
    subject.pid = (int32_t)next_any(loader);
    subject.name = next_bytes(loader, NULL);
    if (subject.note)
        arrput(profile->note_subjects, subject);
}

static void load_container(struct loader *loader, struct profile *profile)
{
    struct container_row container;
    expect_id(loader, arrlen(profile->containers));
    container.name = next_text(loader);
    container.cgroup = next_text(loader);
    arrput(profile->containers, container);
}

static void load_process(struct loader *loader, struct profile *profile)
{
    struct process_row process;
    expect_id(loader, arrlen(profile->processes));
    process.pid = (int32_t)next_any(loader);
    process.ns_pid = (int32_t)next_any(loader);
    process.command = next_text(loader);
    process.container = next_id(loader, arrlen(profile->containers));
    process.title = next_bytes(loader, NULL);
    arrput(profile->processes, process);
}

static void load_thread(struct loader *loader, struct profile *profile)
{
    struct thread_row thread;
    expect_id(loader, arrlen(profile->threads));
    thread.process = next_id(loader, arrlen(profile->processes));
    thread.tid = (int32_t)next_any(loader);
    thread.name = next_text(loader);
    thread.python_name = next_bytes(loader, NULL);
    arrput(profile->threads, thread);
}

static void load_source(struct loader *loader, struct profile *profile)
{
    struct source_row source = {0};
    expect_id(loader, arrlen(profile->sources));
    source.path = next_text(loader);
    source.text = next_bytes(loader, &source.size);
    source.shared = next_u32(loader);
    arrput(profile->sources, source);
}

static void load_object(struct loader *loader, struct profile *profile)
{
    (void)profile;
    expect_id(loader, arrlen(loader->objects));
    const char *path = next_text(loader);
    arrput(loader->objects, path);
}

static void load_mapping(struct loader *loader, struct profile *profile)
{
    struct mapping_row mapping;
    expect_id(loader, arrlen(profile->mappings));
    mapping.path = next_text(loader);
    mapping.build_id = next_bytes(loader, NULL);
    mapping.address = (uint64_t)next_any(loader);
    mapping.size = (uint64_t)next_any(loader);
    mapping.offset = (uint64_t)next_any(loader);
    arrput(profile->mappings, mapping);
}

static void load_function(struct loader *loader, struct profile *profile)
{
    struct function function = {0};
    expect_id(loader, arrlen(profile->functions));
    function.row.name = next_text(loader);
    function.row.signature = next_bytes(loader, NULL);
    function.row.kind = (enum function_kind)next_up_to(loader, KIND_KERNEL);
    function.row.role = (enum function_role)next_up_to(loader, ROLE_IDLE_WORKER);
    function.row.object = loader->objects[next_id(loader, arrlen(loader->objects))];
    function.row.source = next_id(loader, arrlen(profile->sources));
    function.row.first_line = next_u32(loader);
    function.row.version = next_u32(loader);
    arrput(profile->functions, function);
}

static void load_code(struct loader *loader, struct profile *profile)
{
    struct code code = {0};
    expect_id(loader, arrlen(profile->codes));
    code.row.function = next_id(loader, arrlen(profile->functions));
    code.row.address = (uint64_t)next_any(loader);
    code.row.bytes = (const uint8_t *)next_bytes(loader, &code.row.size);
    arrput(profile->codes, code);
}

static void load_code_line(struct loader *loader, struct profile *profile)
{
    struct code_line_row line;
    uint32_t id = next_id(loader, arrlen(profile->codes));
    if (id == 0)
        return;
    struct code *code = &profile->codes[id];
    if (loader->field->number == 0) /* they start again when lines have been recovered */
        arrfree(code->lines);
    expect_id(loader, arrlen(code->lines));
    line.offset = next_u32(loader);
    line.depth = next_u32(loader);
    line.function = next_id(loader, arrlen(profile->functions));
    line.source = next_id(loader, arrlen(profile->sources));
    line.line = next_u32(loader);
    /* Code is stored when it is first met, so before recovery has told where its function is. */
    if (!code->lines && line.function)
        code->row.function = line.function;
    arrput(code->lines, line);
}

static void load_obstacle(struct loader *loader, struct profile *profile)
{
    struct obstacle_row row;
    uint32_t code = next_id(loader, arrlen(profile->codes));
    row.loop_source = next_id(loader, arrlen(profile->sources));
    row.loop_line = next_u32(loader);
    row.within = next_text(loader);
    row.kind = next_text(loader);
    row.source = next_id(loader, arrlen(profile->sources));
    row.line = next_u32(loader);
    row.cause = next_text(loader);
    row.cure = next_text(loader);
    row.remedy = next_text(loader);
    row.is_proved = next_any(loader);
    if (code)
        arrput(profile->codes[code].obstacles, row);
}

static void load_location(struct loader *loader, struct profile *profile)
{
    struct location location = {.frame_count = 1};
    expect_id(loader, arrlen(profile->locations));
    location.row.address = (uint64_t)next_any(loader);
    location.row.code = next_id(loader, arrlen(profile->codes));
    location.row.mapping = next_id(loader, arrlen(profile->mappings));
    location.row.shared_code = next_u32(loader);
    arrput(profile->locations, location);
}

static void load_frame(struct loader *loader, struct profile *profile)
{
    struct location *location = &profile->locations[next_id(loader, arrlen(profile->locations))];
    uint32_t depth = (uint32_t)next_up_to(loader, SCHEMA_DEPTH_LIMIT - 1);
    if (depth == 0) /* perhaps in place of earlier ones, which had no lines or no names */
        location->first_frame = (uint32_t)arrlen(profile->frames);
    location->frame_count = depth + 1;
    require(loader, location->first_frame + depth == arrlenu(profile->frames), "a row is missing");

    struct frame_row frame;
    frame.function = next_id(loader, arrlen(profile->functions));
    frame.source = next_id(loader, arrlen(profile->sources));
    frame.line = next_u32(loader);
    frame.user = next_any(loader);
    frame.approximate = next_any(loader);
    arrput(profile->frames, frame);
}

static void check_stack(struct loader *loader, const struct profile *profile, struct stack stack)
{
    uint64_t frames = 0;
    for (uint32_t i = 0; i < stack.depth; i++) {
        uint32_t location = profile->stack_locations[stack.first + i];
        if (location >= arrlenu(profile->locations)) {
            require(loader, false, "a stack refers to a location that is missing");
            return;
        }
        frames += profile->locations[location].frame_count;
    }
    loader->frames += frames;
    require(loader, frames <= STACK_FRAME_LIMIT && loader->frames <= loader->most_frames,
            "its stacks have more frames than the limit");
}

static void load_stack_block(struct loader *loader, struct profile *profile)
{
    expect_id(loader, arrlen(profile->stacks));
    const struct field *data = loader->field;
    size_t at = arrlenu(profile->stack_locations);
    require(loader, stack_block_unpack(data->bytes, data->size, &profile->stack_locations),
            "a block of stacks does not inflate");
    size_t end = arrlenu(profile->stack_locations);
    require(loader, end <= loader->most_stack_numbers,
            "its stacks have more frames than the limit");
    while (at < end && !loader->tables.fault) {
        struct stack stack = {.first = (uint32_t)at + 1, .depth = profile->stack_locations[at]};
        at += 1 + (size_t)stack.depth;
        require(loader, at <= end, "a stack is cut short");
        /* However well it deflates, a real stack comes with a sample, which takes room. */
        require(loader, arrlenu(profile->stacks) < loader->tables.database->size,
                "it holds more than its size allows");
        if (!loader->tables.fault)
            check_stack(loader, profile, stack);
        arrput(profile->stacks, stack);
    }
}

static void load_interval(struct loader *loader, struct profile *profile)
{
    struct interval_row interval;
    expect_id(loader, arrlen(profile->intervals));
    interval.start_ns = next_up_to(loader, INT64_MAX);
    interval.end_ns = next_up_to(loader, INT64_MAX);
    interval.walked_in_kernel = next_up_to(loader, COUNT_LIMIT);
    interval.walked_from_copy = next_up_to(loader, COUNT_LIMIT);
    interval.lost = next_up_to(loader, COUNT_LIMIT);
    interval.counted_ns = next_up_to(loader, INT64_MAX);
    interval.cache_misses = next_up_to(loader, INT64_MAX);
    interval.blocked_ns = next_measure(loader);
    require(loader, interval.start_ns <= interval.end_ns, "an interval ends before it starts");
    arrput(profile->intervals, interval);
}

static void load_sample_kind(struct loader *loader, struct profile *profile)
{
    (void)profile;
    expect_id(loader, arrlen(loader->kinds));
    const char *name = next_text(loader), *class = next_text(loader), *unit = next_text(loader);
    arrput(loader->kinds, sample_kind_named(name, class, unit));
}

/* The same for a stack or a location, which an outline does not have. */
static uint32_t next_code_id(struct loader *loader, ptrdiff_t count)
{
    if (!loader->is_outline)
        return next_id(loader, count);
    loader->field++;
    return 0;
}

static void load_sample(struct loader *loader, struct profile *profile)
{
    struct sample sample;
    sample.interval = next_id(loader, arrlen(profile->intervals));
    sample.row.stack = next_code_id(loader, arrlen(profile->stacks));
    sample.row.thread = next_id(loader, arrlen(profile->threads));
    sample.row.raw_leaf = next_code_id(loader, arrlen(profile->locations));
    uint32_t kind = next_id(loader, arrlen(loader->kinds));
    sample.row.kind = loader->kinds ? loader->kinds[kind] : SAMPLE_KIND_COUNT;
    sample.row.cut = (enum stack_cut)next_up_to(loader, CUT_32_BIT);
    sample.row.count = next_up_to(loader, COUNT_LIMIT);
    sample.row.ns = next_up_to(loader, INT64_MAX);
    require(loader, profile->capture.hz > 0, "the sampling rate is missing");
    if (sample.row.kind == SAMPLE_KIND_COUNT)
        loader->left_out_samples = true;
    else
        arrput(profile->samples, sample);
}

static void load_usage(struct loader *loader, struct profile *profile)
{
    struct usage usage;
    usage.interval = next_id(loader, arrlen(profile->intervals));
    usage.row.process = next_id(loader, arrlen(profile->processes));
    usage.row.rss_bytes = next_any(loader);
    usage.row.peak_rss_bytes = next_any(loader);
    usage.row.read_bytes = next_any(loader);
    usage.row.written_bytes = next_any(loader);
    usage.row.blocked_ns = next_measure(loader);
    usage.row.cpus = next_measure(loader);
    arrput(profile->usages, usage);
}

static void load_throttling(struct loader *loader, struct profile *profile)
{
    struct throttling throttling;
    throttling.interval = next_id(loader, arrlen(profile->intervals));
    throttling.container = next_id(loader, arrlen(profile->containers));
    throttling.throttled_ns = next_up_to(loader, INT64_MAX);
    arrput(profile->throttlings, throttling);
}

static void load_calls(struct loader *loader, struct profile *profile)
{
    struct calls calls;
    struct call_row *row = &calls.row;
    calls.interval = next_id(loader, arrlen(profile->intervals));
    row->thread = next_id(loader, arrlen(profile->threads));
    row->location = next_id(loader, arrlen(profile->locations));
    row->first_ns = next_any(loader);
    row->last_ns = next_any(loader);
    uint64_t *amounts[] = {&row->pause_ns,  &row->ns,         &row->thread_ns,
                           &row->calls,     &row->timed_ns,   &row->timed_thread_ns,
                           &row->stretches, &row->clock_ns,   &row->lead_ns,
                           &row->gap_ns,    &row->hit_cost_ns};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = next_up_to(loader, INT64_MAX);
    arrput(profile->calls, calls);
}

static void load_compilation(struct loader *loader, struct profile *profile)
{
    struct compilation compilation;
    compilation.interval = next_id(loader, arrlen(profile->intervals));
    compilation.row.process = next_id(loader, arrlen(profile->processes));
    compilation.row.name = next_text(loader);
    compilation.row.signature = next_text(loader);
    compilation.row.path = next_text(loader);
    compilation.row.line = next_u32(loader);
    compilation.row.ns = next_up_to(loader, INT64_MAX);
    compilation.row.cache = (enum cache_use)next_up_to(loader, CACHE_MISS);
    uint32_t hitch = next_u32(loader);
    compilation.row.hitch = hitch <= HITCH_LAST ? (enum cache_hitch)hitch : HITCH_UNKNOWN;
    compilation.row.is_callee = next_any(loader);
    arrput(profile->compilations, compilation);
}

static void load_footprint(struct loader *loader, struct profile *profile)
{
    struct footprint footprint = {0};
    struct footprint_row *row = &footprint.row;
    expect_id(loader, arrlen(profile->footprints) + 1);
    footprint.interval = next_id(loader, arrlen(profile->intervals));
    row->process = next_id(loader, arrlen(profile->processes));
    uint64_t *amounts[] = {&row->ns,          &row->peak_ns,   &row->bytes,
                           &row->peak_bytes,  &row->overcount, &row->peak_overcount,
                           &row->shared_bytes};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = next_up_to(loader, BYTES_LIMIT);
    row->is_whole = next_any(loader);
    row->fate = (enum process_fate)next_up_to(loader, FATE_KILLED);
    arrput(profile->footprints, footprint);
}

static void load_holding(struct loader *loader, struct profile *profile)
{
    struct holding_row row;
    uint32_t footprint = next_id(loader, arrlen(profile->footprints) + 1);
    row.holder = next_u32(loader);
    row.thread = next_id(loader, arrlen(profile->threads));
    row.stack = next_id(loader, arrlen(profile->stacks));
    row.bytes = next_up_to(loader, BYTES_LIMIT);
    row.peak_bytes = next_up_to(loader, BYTES_LIMIT);
    row.allocated_bytes = next_up_to(loader, INT64_MAX);
    row.tenure = (enum tenure)next_up_to(loader, TENURE_DOUBTED);
    if (footprint)
        arrput(profile->footprints[footprint - 1].holdings, row);
}

/* What was added after format 1, or may have only packed rows, is optional. */
static const struct table_loader {
    void (*load_row)(struct loader *loader, struct profile *profile);
    struct table_shape shape;
    bool is_detail; /* and so no part of an outline */
} table_loaders[] = {
    {load_capture,
     {"capture",
      {"id", "started_at_ns", "hz", "cpus", "mode", "host", "kernel", "title", "wide",
       "measured_sys", "measured_waits", "measured_faults", "?architecture", "?ending",
       "?shared_at_ns", "?filters", "?categories", "?is_window", "?measured_memory"}},
     false},
    {load_note, {"note", {"code", "message"}}, false},
    {load_note_subject, {"?note_subject", {"note", "pid", "name"}}, false},
    {load_container, {"container", {"id", "name", "cgroup"}}, false},
    {load_process, {"process", {"id", "pid", "ns_pid", "command", "container", "?title"}}, false},
    {load_thread, {"thread", {"id", "process", "tid", "name", "?python_name"}}, false},
    {load_source, {"source", {"id", "path", "text", "?shared"}}, true},
    {load_object, {"object", {"id", "path"}}, true},
    {load_mapping, {"?mapping", {"id", "path", "build_id", "address", "size", "offset"}}, true},
    {load_function,
     {"?function",
      {"id", "name", "signature", "kind", "role", "object", "source", "first_line", "version"}},
     true},
    {load_code, {"code", {"id", "function", "address", "bytes"}}, true},
    {load_code_line,
     {"?code_line", {"code", "position", "offset", "depth", "function", "source", "line"}},
     true},
    {load_obstacle,
     {"?obstacle",
      {"code", "loop_source", "loop_line", "within", "kind", "source", "line", "cause", "cure",
       "remedy", "proved"}},
     true},
    {load_location, {"?location", {"id", "address", "code", "?mapping", "?shared_code"}}, true},
    {load_frame,
     {"?frame", {"location", "depth", "function", "source", "line", "user", "approximate"}},
     true},
    {load_stack_block, {"stack_block", {"first_stack", "data"}}, true},
    {load_interval,
     {"interval",
      {"id", "start_ns", "end_ns", "walked_in_kernel", "walked_from_copy", "lost", "counted_ns",
       "cache_misses", "?blocked_ns"}},
     false},
    {load_sample_kind, {"?sample_kind", {"id", "name", "class", "unit"}}, false},
    {load_sample,
     {"sample", {"interval", "stack", "thread", "raw_leaf", "kind", "cut", "count", "ns"}},
     false},
    {load_usage,
     {"usage",
      {"interval", "process", "rss_bytes", "peak_rss_bytes", "read_bytes", "written_bytes",
       "?blocked_ns", "?cpus"}},
     true},
    {load_throttling, {"throttling", {"interval", "container", "throttled_ns"}}, true},
    {load_calls,
     {"?calls",
      {"interval", "thread", "location", "first_ns", "last_ns", "pause_ns", "ns", "thread_ns",
       "calls", "timed_ns", "timed_thread_ns", "stretches", "clock_ns", "lead_ns", "gap_ns",
       "hit_cost_ns"}},
     true},
    {load_compilation,
     {"?compilation",
      {"interval", "process", "name", "signature", "path", "line", "ns", "cache", "hitch",
       "callee"}},
     true},
    {load_footprint,
     {"?footprint",
      {"id", "interval", "process", "ns", "peak_ns", "bytes", "peak_bytes", "overcount",
       "peak_overcount", "shared_bytes", "whole", "fate"}},
     true},
    {load_holding,
     {"?holding",
      {"footprint", "holder", "thread", "stack", "bytes", "peak_bytes", "allocated_bytes",
       "tenure"}},
     true},
};

static void take_row(const struct field *fields, void *context)
{
    struct loader *loader = context;
    loader->field = fields;
    loader->load_row(loader, loader->profile);
}

static void load_rows(struct loader *loader, uint32_t format)
{
    struct profile *profile = loader->profile;
    arrput(loader->objects, NULL);
    for (size_t i = 0; format < 2 && i < COUNT_OF(format_1_kinds); i++)
        arrput(loader->kinds, format_1_kinds[i]);
    for (size_t i = 0; i < COUNT_OF(table_loaders); i++) {
        if (loader->is_outline && table_loaders[i].is_detail)
            continue;
        loader->load_row = table_loaders[i].load_row;
        tables_read(&loader->tables, &table_loaders[i].shape, take_row, loader);
    }
    if (format < 2)
        profile->capture.architecture = FORMAT_1_ARCHITECTURE;
    if (loader->left_out_samples) {
        struct note note = {
            .code = "newer_recording",
            .message = "A newer jitline made this recording, and measured something that this "
                       "one does not know. That is left out: upgrade jitline to see it."};
        arrput(profile->notes, note);
    }
    arrfree(loader->objects);
    arrfree(loader->kinds);
}

static int load_tables(struct profile *profile, struct database *database, const char *name,
                       enum load_extent extent, struct error *err)
{
    struct loader loader = {
        .profile = profile,
        .is_outline = extent == LOAD_OUTLINE,
        .most_frames = MIN(FRAMES_PER_BYTE * database->size, TOTAL_FRAME_LIMIT),
        .most_stack_numbers = MIN(STACK_NUMBERS_PER_BYTE * database->size, STACK_NUMBER_LIMIT),
    };
    tables_open(&loader.tables, database);
    load_rows(&loader, database->format);
    tables_close(&loader.tables);
    if (loader.tables.fault) {
        char cause[256];
        snprintf(cause, sizeof(cause), "table '%s': %s", loader.tables.table, loader.tables.fault);
        return database_damaged(name, cause, err);
    }
    /* A writer killed at once leaves no rate, and no samples to need one. */
    if (!profile->capture.hz)
        profile->capture.hz = 1;
    profile_merge_functions(profile);
    return 0;
}

static void note_cut_short(struct profile *profile)
{
    array_each (note, profile->notes)
        if (strcmp(note->code, "cut_short") == 0) /* it was saved from one that was */
            return;
    uint64_t length_ns = arrlen(profile->intervals) ? arrlast(profile->intervals).end_ns : 0;
    time_t end = (time_t)((profile->capture.started_at_ns + length_ns) / NS_PER_S);
    struct tm fields;
    char when[32];
    strftime(when, sizeof(when), "%F %T", localtime_r(&end, &fields));
    char *message = xasprintf("The recording was cut short at %s: jitline was killed or failed, "
                              "or the file was copied while it was being written.",
                              when);
    arrput(profile->owned, message);
    arrput(profile->notes, ((struct note){.code = "cut_short", .message = message}));
}

static struct profile *load(int fd, const char *path, enum load_extent extent, struct error *err)
{
    const char *name = path ? path : "the recording";
    struct profile *profile = profile_new();
    struct database database;
    bool has_writer = placement_has_writer(fd); /* first, as the writer may finish meanwhile */
    if (database_open(&database, fd, path, name, err) < 0 ||
        load_tables(profile, &database, name, extent, err) < 0) {
        profile_free(profile);
        profile = NULL;
    } else if (profile->capture.ending == ENDING_CUT_SHORT && has_writer) {
        profile->capture.ending = ENDING_UNKNOWN;
    } else if (profile->capture.ending == ENDING_CUT_SHORT) {
        note_cut_short(profile);
    }
    database_close(&database);
    return profile;
}

struct profile *profile_load_file(int fd, const char *path, struct error *err)
{
    return load(fd, path, LOAD_ALL, err);
}

struct profile *profile_load_live(int fd, const char *path, enum load_extent extent,
                                  struct error *err)
{
    /* Without access to its log, a recording may be caught in the middle of a commit. */
    struct profile *profile = NULL;
    for (int tries = 0; !profile && tries < TRIES; tries++)
        profile = load(fd, path, extent, err);
    return profile;
}
