/* Loads a recording table by table, each after those that it refers to. */
#include "profile/load.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/containers.h"
#include "profile/database.h"
#include "profile/schema.h"
#include "profile/stack_block.h"

/* Far above real use, and low enough to bound a report's time and keep its sums exact. */
#define STACK_NUMBER_LIMIT (1ULL << 28)
#define STACK_FRAME_LIMIT (1ULL << 16)
#define TOTAL_FRAME_LIMIT (1ULL << 30)
#define COUNT_LIMIT (1LL << 32)

/*
 * A small file must not stand for huge stacks. A real stack has at most some 1,300 locations, and
 * comes with a sample, which takes a dozen bytes.
 */
#define STACK_NUMBERS_PER_BYTE 128
#define FRAMES_PER_BYTE 512

struct loader {
    struct profile *profile;
    sqlite3_stmt *row;
    int column;      /* the next one to read */
    int64_t budget;  /* bytes left: pages that loop or overlap yield more than the file holds */
    uint64_t frames; /* in all stacks */
    uint64_t most_frames, most_stack_numbers;
    const char *fault; /* what is wrong with the current table */
};

static void require(struct loader *loader, bool condition, const char *fault)
{
    if (!condition && !loader->fault)
        loader->fault = fault;
}

static int64_t next_any(struct loader *loader)
{
    return sqlite3_column_int64(loader->row, loader->column++);
}

static uint64_t next_up_to(struct loader *loader, int64_t most)
{
    int64_t value = next_any(loader);
    bool sound = value >= 0 && value <= most;
    require(loader, sound, "a number is out of range");
    return sound ? (uint64_t)value : 0;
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
    int column = loader->column++;
    if (sqlite3_column_type(loader->row, column) == SQLITE_NULL)
        return NULL;
    const void *bytes = sqlite3_column_blob(loader->row, column);
    size_t length = bytes ? (size_t)sqlite3_column_bytes(loader->row, column) : 0;
    char *copy = xcalloc(length + 1, 1);
    if (length)
        memcpy(copy, bytes, length);
    arrput(loader->profile->owned, copy);
    loader->budget -= (int64_t)length;
    if (size)
        *size = length;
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
}

static void load_note(struct loader *loader, struct profile *profile)
{
    struct note note;
    next_any(loader);
    note.code = next_text(loader);
    note.message = next_text(loader);
    arrput(profile->notes, note);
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
    arrput(profile->processes, process);
}

static void load_thread(struct loader *loader, struct profile *profile)
{
    struct thread_row thread;
    expect_id(loader, arrlen(profile->threads));
    thread.process = next_id(loader, arrlen(profile->processes));
    thread.tid = (int32_t)next_any(loader);
    thread.name = next_text(loader);
    arrput(profile->threads, thread);
}

static void load_source(struct loader *loader, struct profile *profile)
{
    struct source_row source = {0};
    expect_id(loader, arrlen(profile->sources));
    source.path = next_text(loader);
    source.text = next_bytes(loader, &source.size);
    arrput(profile->sources, source);
}

static void load_object(struct loader *loader, struct profile *profile)
{
    expect_id(loader, arrlen(profile->objects));
    const char *path = next_text(loader);
    arrput(profile->objects, path);
}

static void load_function(struct loader *loader, struct profile *profile)
{
    struct function function = {0};
    expect_id(loader, arrlen(profile->functions));
    function.row.name = next_text(loader);
    function.row.signature = next_bytes(loader, NULL);
    function.row.kind = (enum function_kind)next_up_to(loader, KIND_KERNEL);
    function.row.role = (enum function_role)next_up_to(loader, ROLE_IDLE_WORKER);
    function.row.object = profile->objects[next_id(loader, arrlen(profile->objects))];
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

static void load_location(struct loader *loader, struct profile *profile)
{
    struct location location = {.frame_count = 1};
    expect_id(loader, arrlen(profile->locations));
    location.row.address = (uint64_t)next_any(loader);
    location.row.code = next_id(loader, arrlen(profile->codes));
    arrput(profile->locations, location);
}

static void load_frame(struct loader *loader, struct profile *profile)
{
    struct location *location = &profile->locations[next_id(loader, arrlen(profile->locations))];
    uint32_t depth = (uint32_t)next_up_to(loader, SCHEMA_DEPTH_LIMIT - 1);
    if (depth == 0)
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
    const uint8_t *data = sqlite3_column_blob(loader->row, 1);
    int size = sqlite3_column_bytes(loader->row, 1);
    loader->budget -= size;
    size_t at = arrlenu(profile->stack_locations);
    require(loader, stack_block_unpack(data, (size_t)size, &profile->stack_locations),
            "a block of stacks does not inflate");
    size_t end = arrlenu(profile->stack_locations);
    require(loader, end <= loader->most_stack_numbers,
            "its stacks have more frames than the limit");
    while (at < end && !loader->fault) {
        struct stack stack = {.first = (uint32_t)at + 1, .depth = profile->stack_locations[at]};
        at += 1 + (size_t)stack.depth;
        require(loader, at <= end, "a stack is cut short");
        /* However well it deflates, a real stack comes with a sample, which takes room. */
        require(loader, --loader->budget >= 0, "it holds more than its size allows");
        if (!loader->fault)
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
    require(loader, interval.start_ns <= interval.end_ns, "an interval ends before it starts");
    arrput(profile->intervals, interval);
}

static void load_sample(struct loader *loader, struct profile *profile)
{
    struct sample sample;
    sample.interval = next_id(loader, arrlen(profile->intervals));
    sample.row.stack = next_id(loader, arrlen(profile->stacks));
    sample.row.thread = next_id(loader, arrlen(profile->threads));
    sample.row.raw_leaf = next_id(loader, arrlen(profile->locations));
    sample.row.kind = (enum sample_kind)next_up_to(loader, SAMPLE_WAIT_OTHER);
    sample.row.cut = (enum stack_cut)next_up_to(loader, CUT_32_BIT);
    sample.row.count = next_up_to(loader, COUNT_LIMIT);
    sample.row.ns = next_up_to(loader, INT64_MAX);
    require(loader, profile->capture.hz > 0, "the sampling rate is missing");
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

static const struct table {
    const char *name;
    void (*load_row)(struct loader *loader, struct profile *profile);
} tables[] = {
    {"capture", load_capture},
    {"note", load_note},
    {"container", load_container},
    {"process", load_process},
    {"thread", load_thread},
    {"source", load_source},
    {"object", load_object},
    {"function", load_function},
    {"code", load_code},
    {"code_line", load_code_line},
    {"location", load_location},
    {"frame", load_frame},
    {"stack_block", load_stack_block},
    {"interval", load_interval},
    {"sample", load_sample},
    {"usage", load_usage},
    {"throttling", load_throttling},
};

/* Rows come in the order of their primary key. */
static void load_table(struct loader *loader, struct database *database, const struct table *table)
{
    require(loader, database_has_table(database, table->name), "it is missing or was altered");
    if (loader->fault)
        return;
    char *sql = xasprintf("SELECT * FROM %s NOT INDEXED", table->name);
    int status = sqlite3_prepare_v2(database->db, sql, -1, &loader->row, NULL);
    free(sql);
    if (status == SQLITE_OK) {
        while (!loader->fault && (status = sqlite3_step(loader->row)) == SQLITE_ROW) {
            loader->column = 0;
            table->load_row(loader, loader->profile);
            loader->budget -= loader->column;
            require(loader, loader->budget >= 0, "it holds more than its size allows");
        }
    }
    require(loader, status == SQLITE_DONE, sqlite3_errstr(status));
    sqlite3_finalize(loader->row);
}

static int load_tables(struct profile *profile, struct database *database, const char *name,
                       struct error *err)
{
    struct loader loader = {
        .profile = profile,
        .budget = (int64_t)database->size,
        .most_frames = MIN(FRAMES_PER_BYTE * database->size, TOTAL_FRAME_LIMIT),
        .most_stack_numbers = MIN(STACK_NUMBERS_PER_BYTE * database->size, STACK_NUMBER_LIMIT),
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        load_table(&loader, database, &tables[i]);
        if (loader.fault) {
            char cause[256];
            snprintf(cause, sizeof(cause), "table '%s': %s", tables[i].name, loader.fault);
            return database_damaged(name, cause, err);
        }
    }
    /* A writer killed at once leaves no rate, and no samples to need one. */
    if (!profile->capture.hz)
        profile->capture.hz = 1;
    profile_merge_functions(profile);
    return 0;
}

struct profile *profile_load_file(int fd, const char *path, struct error *err)
{
    const char *name = path ? path : "the recording";
    struct profile *profile = profile_new();
    struct database database;
    if (database_open(&database, fd, path, name, err) < 0 ||
        load_tables(profile, &database, name, err) < 0) {
        profile_free(profile);
        profile = NULL;
    }
    database_close(&database);
    return profile;
}
