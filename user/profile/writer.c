#include "profile/writer.h"

#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "profile/placement.h"
#include "profile/schema.h"
#include "profile/stack_block.h"
#include "profile/store.h"

enum {
    STACK_BLOCK_SIZE = SCHEMA_STACK_BLOCK_LIMIT / 4, /* leaves room for one more of any depth */
    /* Bounds memory. A stack that was forgotten is stored again, which changes no figure. */
    REMEMBERED_STACKS = 48 * 1024,
};

enum statement {
    SET_CAPTURE,
    ADD_NOTE,
    SET_NOTE,
    ADD_CONTAINER,
    ADD_PROCESS,
    ADD_THREAD,
    ADD_SOURCE,
    SET_SOURCE_TEXT,
    ADD_OBJECT,
    ADD_FUNCTION,
    ADD_CODE,
    CLEAR_CODE_LINES,
    ADD_CODE_LINE,
    ADD_LOCATION,
    CLEAR_FRAMES,
    ADD_FRAME,
    ADD_STACK_BLOCK,
    ADD_INTERVAL,
    ADD_SAMPLE,
    ADD_USAGE,
    ADD_THROTTLING,
    STATEMENT_COUNT,
};

static const char *const statement_sql[STATEMENT_COUNT] = {
    [SET_CAPTURE] = "REPLACE INTO capture VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_NOTE] = "INSERT INTO note VALUES (NULL, ?, ?)",
    [SET_NOTE] = "UPDATE note SET message = ?2 WHERE id = ?1",
    [ADD_CONTAINER] = "INSERT INTO container VALUES (NULL, ?, ?)",
    [ADD_PROCESS] = "INSERT INTO process VALUES (NULL, ?, ?, ?, ?)",
    [ADD_THREAD] = "INSERT INTO thread VALUES (NULL, ?, ?, ?)",
    [ADD_SOURCE] = "INSERT INTO source VALUES (NULL, ?, ?)",
    [SET_SOURCE_TEXT] = "UPDATE source SET text = ?2 WHERE id = ?1",
    [ADD_OBJECT] = "INSERT INTO object VALUES (NULL, ?)",
    [ADD_FUNCTION] = "INSERT INTO function VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_CODE] = "INSERT INTO code VALUES (NULL, ?, ?, ?)",
    [CLEAR_CODE_LINES] = "DELETE FROM code_line WHERE code = ?",
    [ADD_CODE_LINE] = "INSERT INTO code_line VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_LOCATION] = "INSERT INTO location VALUES (NULL, ?, ?)",
    [CLEAR_FRAMES] = "DELETE FROM frame WHERE location = ?",
    [ADD_FRAME] = "INSERT INTO frame VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_STACK_BLOCK] = "INSERT INTO stack_block VALUES (?, ?)",
    [ADD_INTERVAL] = "INSERT INTO interval VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_SAMPLE] = "INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                   "SET count = count + excluded.count, ns = ns + excluded.ns",
    [ADD_USAGE] = "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?)",
    [ADD_THROTTLING] = "INSERT INTO throttling VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                       "SET throttled_ns = throttled_ns + excluded.throttled_ns",
};

/* Rows are remembered by a digest, so that their text need not stay in memory. */
struct digest {
    uint64_t low, high;
};

struct known_row {
    struct digest key;
    uint32_t value;
};

struct writer {
    char *path;
    struct store store;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct known_row *known_rows, *known_stacks;
    uint8_t *stack_block; /* the stacks after `stored_stacks` */
    uint32_t stored_stacks, stack_count;
    uint32_t interval;
    bool failed;
    struct error failure;
};

struct value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB */
    int64_t number;
    const void *bytes; /* NULL is stored as NULL */
    size_t size;
};

static struct value number(uint64_t value)
{
    return (struct value){.type = SQLITE_INTEGER, .number = (int64_t)value};
}

static struct value text(const char *value)
{
    return (struct value){.type = SQLITE_TEXT, .bytes = value, .size = value ? strlen(value) : 0};
}

static struct value blob(const void *bytes, size_t size)
{
    return (struct value){.type = SQLITE_BLOB, .bytes = bytes, .size = bytes ? size : 0};
}

/* Expands to an array and its length. */
#define VALUES(...) (const struct value[]){__VA_ARGS__}, COUNT_OF(((struct value[]){__VA_ARGS__}))

static void check(struct writer *writer, bool succeeded)
{
    if (!succeeded && !writer->failed) {
        writer->failed = true;
        store_error(writer->store.db, writer->path, &writer->failure);
    }
}

static int bind(sqlite3_stmt *statement, int position, const struct value *value)
{
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, position, value->number);
    if (value->type == SQLITE_BLOB)
        return sqlite3_bind_blob64(statement, position, value->bytes, value->size, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, position, value->bytes, value->size, SQLITE_STATIC,
                               SQLITE_UTF8);
}

/* Returns the id of the row that it added, if its table has ids. */
static uint32_t execute(struct writer *writer, enum statement which, const struct value *values,
                        size_t count)
{
    sqlite3_stmt *statement = writer->statements[which];
    for (size_t i = 0; i < count && !writer->failed; i++)
        check(writer, bind(statement, (int)i + 1, &values[i]) == SQLITE_OK);
    if (writer->failed)
        return 0;
    check(writer, sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
    return writer->failed ? 0 : (uint32_t)sqlite3_last_insert_rowid(writer->store.db);
}

static struct digest digest_of(enum statement which, const struct value *values, size_t count)
{
    XXH128_hash_t hash = {.low64 = which};
    for (size_t i = 0; i < count; i++) {
        struct {
            XXH128_hash_t before, bytes;
            int64_t number;
        } link = {.before = hash, .number = values[i].number};
        if (values[i].bytes)
            link.bytes = XXH3_128bits(values[i].bytes, values[i].size);
        hash = XXH3_128bits(&link, sizeof(link));
    }
    return (struct digest){hash.low64, hash.high64};
}

static uint32_t add_once(struct writer *writer, enum statement which, const struct value *values,
                         size_t count)
{
    struct digest digest = digest_of(which, values, count);
    uint32_t id = hmget(writer->known_rows, digest);
    if (!id) {
        id = execute(writer, which, values, count);
        hmput(writer->known_rows, digest, id);
    }
    return id;
}

static void store_stacks(struct writer *writer)
{
    if (writer->stored_stacks == writer->stack_count)
        return;
    size_t size = 0;
    uint8_t *data = stack_block_pack(writer->stack_block, &size);
    if (!data && !writer->failed) {
        writer->failed = true;
        error_set(&writer->failure, "cannot write %s: out of memory", writer->path);
    }
    execute(writer, ADD_STACK_BLOCK, VALUES(number(writer->stored_stacks + 1), blob(data, size)));
    free(data);
    arrfree(writer->stack_block);
    writer->stored_stacks = writer->stack_count;
}

struct writer *writer_create_on_trial(const char *path, struct error *err)
{
    struct store store;
    if (store_create(&store, path, err) < 0)
        return NULL;
    struct writer *writer = xcalloc(1, sizeof(*writer));
    writer->path = xstrdup(path);
    writer->store = store;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        check(writer, sqlite3_prepare_v2(store.db, statement_sql[i], -1, &writer->statements[i],
                                         NULL) == SQLITE_OK);
    if (writer->failed) {
        writer_close(writer, err);
        placement_undo(path, getpid());
        return NULL;
    }
    return writer;
}

struct writer *writer_create(const char *path, struct error *err)
{
    struct writer *writer = writer_create_on_trial(path, err);
    if (!writer || placement_settle(path, getpid(), err) == 0)
        return writer;
    writer_close(writer, NULL);
    placement_undo(path, getpid());
    return NULL;
}

int writer_commit(struct writer *writer, struct error *err)
{
    store_stacks(writer);
    if (!writer->failed)
        check(writer, store_commit(&writer->store) == SQLITE_OK);
    if (writer->failed && err)
        *err = writer->failure;
    return writer->failed ? -1 : 0;
}

int writer_close(struct writer *writer, struct error *err)
{
    if (!writer)
        return 0;
    int result = writer_commit(writer, err);
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(writer->statements[i]);
    if (store_close(&writer->store, writer->path, result ? NULL : err) < 0)
        result = -1;
    hmfree(writer->known_rows);
    hmfree(writer->known_stacks);
    free(writer->path);
    free(writer);
    return result;
}

void writer_set_capture(struct writer *writer, const struct capture_row *capture)
{
    execute(writer, SET_CAPTURE,
            VALUES(number(capture->started_at_ns), number(capture->hz), number(capture->cpus),
                   text(capture->mode), text(capture->host), text(capture->kernel),
                   text(capture->title), number(capture->wide), number(capture->measured_sys),
                   number(capture->measured_waits), number(capture->measured_faults)));
}

uint32_t writer_add_container(struct writer *writer, const struct container_row *container)
{
    return add_once(writer, ADD_CONTAINER, VALUES(text(container->name), text(container->cgroup)));
}

uint32_t writer_add_source(struct writer *writer, const struct source_row *source)
{
    return add_once(writer, ADD_SOURCE,
                    VALUES(text(source->path), blob(source->text, source->size)));
}

uint32_t writer_begin_source(struct writer *writer, const char *path)
{
    return execute(writer, ADD_SOURCE, VALUES(text(path), blob(NULL, 0)));
}

void writer_set_source_text(struct writer *writer, uint32_t source, const char *bytes, size_t size)
{
    execute(writer, SET_SOURCE_TEXT, VALUES(number(source), blob(bytes, size)));
}

uint32_t writer_add_function(struct writer *writer, const struct function_row *function)
{
    uint32_t object =
        function->object ? add_once(writer, ADD_OBJECT, VALUES(text(function->object))) : 0;
    return add_once(writer, ADD_FUNCTION,
                    VALUES(text(function->name), text(function->signature), number(function->kind),
                           number(function->role), number(object), number(function->source),
                           number(function->first_line), number(function->version)));
}

uint32_t writer_add_thread(struct writer *writer, const struct thread_row *thread)
{
    return add_once(writer, ADD_THREAD,
                    VALUES(number(thread->process), number(thread->tid), text(thread->name)));
}

uint32_t writer_add_stack(struct writer *writer, const uint32_t *locations, size_t count)
{
    if (count > SCHEMA_DEPTH_LIMIT) {
        locations += count - SCHEMA_DEPTH_LIMIT;
        count = SCHEMA_DEPTH_LIMIT;
    }
    struct digest digest =
        digest_of(ADD_STACK_BLOCK, VALUES(blob(locations, count * sizeof(*locations))));
    uint32_t id = hmget(writer->known_stacks, digest);
    if (id)
        return id;
    if (hmlen(writer->known_stacks) == REMEMBERED_STACKS)
        hmfree(writer->known_stacks);
    id = ++writer->stack_count;
    hmput(writer->known_stacks, digest, id);
    stack_block_add(&writer->stack_block, locations, count);
    if (arrlen(writer->stack_block) >= STACK_BLOCK_SIZE)
        store_stacks(writer);
    return id;
}

void writer_add_note(struct writer *writer, const char *code, const char *message)
{
    add_once(writer, ADD_NOTE, VALUES(text(code), text(message)));
}

void writer_set_note(struct writer *writer, uint32_t *note, const char *code, const char *message)
{
    if (*note)
        execute(writer, SET_NOTE, VALUES(number(*note), text(message)));
    else
        *note = execute(writer, ADD_NOTE, VALUES(text(code), text(message)));
}

uint32_t writer_add_process(struct writer *writer, const struct process_row *process)
{
    return execute(writer, ADD_PROCESS,
                   VALUES(number(process->pid), number(process->ns_pid), text(process->command),
                          number(process->container)));
}

uint32_t writer_add_code(struct writer *writer, const struct code_row *code)
{
    return execute(
        writer, ADD_CODE,
        VALUES(number(code->function), number(code->address), blob(code->bytes, code->size)));
}

uint32_t writer_add_location(struct writer *writer, const struct location_row *location)
{
    return execute(writer, ADD_LOCATION, VALUES(number(location->address), number(location->code)));
}

void writer_set_frames(struct writer *writer, uint32_t location, const struct frame_row *frames,
                       size_t count)
{
    execute(writer, CLEAR_FRAMES, VALUES(number(location)));
    for (size_t i = 0; i < count && i < SCHEMA_DEPTH_LIMIT; i++)
        execute(writer, ADD_FRAME,
                VALUES(number(location), number(i), number(frames[i].function),
                       number(frames[i].source), number(frames[i].line), number(frames[i].user),
                       number(frames[i].approximate)));
}

void writer_set_code_lines(struct writer *writer, uint32_t code, const struct code_line_row *lines,
                           size_t count)
{
    execute(writer, CLEAR_CODE_LINES, VALUES(number(code)));
    for (size_t i = 0; i < count; i++)
        execute(writer, ADD_CODE_LINE,
                VALUES(number(code), number(i), number(lines[i].offset), number(lines[i].depth),
                       number(lines[i].function), number(lines[i].source), number(lines[i].line)));
}

void writer_add_interval(struct writer *writer, const struct interval_row *interval)
{
    writer->interval =
        execute(writer, ADD_INTERVAL,
                VALUES(number(interval->start_ns), number(interval->end_ns),
                       number(interval->walked_in_kernel), number(interval->walked_from_copy),
                       number(interval->lost), number(interval->counted_ns),
                       number(interval->cache_misses)));
}

void writer_add_sample(struct writer *writer, const struct sample_row *sample)
{
    execute(writer, ADD_SAMPLE,
            VALUES(number(writer->interval), number(sample->stack), number(sample->thread),
                   number(sample->raw_leaf), number(sample->kind), number(sample->cut),
                   number(sample->count), number(sample->ns)));
}

void writer_add_usage(struct writer *writer, const struct usage_row *usage)
{
    execute(writer, ADD_USAGE,
            VALUES(number(writer->interval), number(usage->process), number(usage->rss_bytes),
                   number(usage->peak_rss_bytes), number(usage->read_bytes),
                   number(usage->written_bytes)));
}

void writer_add_throttling(struct writer *writer, uint32_t container, uint64_t throttled_ns)
{
    execute(writer, ADD_THROTTLING,
            VALUES(number(writer->interval), number(container), number(throttled_ns)));
}
