#include "profile/writer.h"

#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "profile/block.h"
#include "profile/deflate.h"
#include "profile/digest.h"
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
    ADD_FUNCTION,
    ADD_CODE_LINE,
    ADD_LOCATION,
    ADD_FRAME,
    ADD_OBSTACLE,
    ADD_COMPILATION,
    ADD_FOOTPRINT,
    ADD_HOLDING,
    FIRST_WITH_SQL, /* those above always add to a block, and the next do in a dense file */
    ADD_SOURCE = FIRST_WITH_SQL,
    ADD_OBJECT,
    ADD_MAPPING,
    PACKED_TABLE_COUNT,
    ADD_PACKED = PACKED_TABLE_COUNT,
    SET_CAPTURE,
    SET_ENDING,
    ADD_NOTE,
    SET_NOTE,
    ADD_NOTE_SUBJECT,
    ADD_CONTAINER,
    ADD_PROCESS,
    ADD_THREAD,
    SET_SOURCE_TEXT,
    ADD_CODE,
    ADD_STACK_BLOCK,
    ADD_INTERVAL,
    ADD_SAMPLE_KIND,
    ADD_SAMPLE,
    ADD_USAGE,
    ADD_THROTTLING,
    ADD_CALLS,
    STATEMENT_COUNT,
};

/* The writer supplies a first column that is named "id". */
static const struct packed_table {
    const char *name;
    const char *columns[SCHEMA_COLUMN_LIMIT + 1];
} packed_tables[PACKED_TABLE_COUNT] = {
    [ADD_FUNCTION] = {"function",
                      {"id", "name", "signature", "kind", "role", "object", "source", "first_line",
                       "version"}},
    [ADD_CODE_LINE] = {"code_line",
                       {"code", "position", "offset", "depth", "function", "source", "line"}},
    [ADD_LOCATION] = {"location", {"id", "address", "code", "mapping", "shared_code"}},
    [ADD_FRAME] = {"frame",
                   {"location", "depth", "function", "source", "line", "user", "approximate"}},
    [ADD_OBSTACLE] = {"obstacle",
                      {"code", "loop_source", "loop_line", "within", "kind", "source", "line",
                       "cause", "cure", "remedy", "proved"}},
    [ADD_COMPILATION] = {"compilation",
                         {"interval", "process", "name", "signature", "path", "line", "ns", "cache",
                          "hitch", "callee"}},
    [ADD_FOOTPRINT] = {"footprint",
                       {"id", "interval", "process", "ns", "peak_ns", "bytes", "peak_bytes",
                        "overcount", "peak_overcount", "shared_bytes", "whole", "fate"}},
    [ADD_HOLDING] = {"holding",
                     {"footprint", "holder", "thread", "stack", "bytes", "peak_bytes",
                      "allocated_bytes", "tenure"}},
    [ADD_SOURCE] = {"source", {"id", "path", "text", "shared"}},
    [ADD_OBJECT] = {"object", {"id", "path"}},
    [ADD_MAPPING] = {"mapping", {"id", "path", "build_id", "address", "size", "offset"}},
};

static const char *const statement_sql[STATEMENT_COUNT] = {
    [ADD_PACKED] = "INSERT INTO packed VALUES (NULL, ?, ?)",
    [SET_CAPTURE] =
        "REPLACE INTO capture VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [SET_ENDING] = "UPDATE capture SET ending = ?",
    [ADD_NOTE] = "INSERT INTO note VALUES (NULL, ?, ?)",
    [SET_NOTE] = "UPDATE note SET message = ?2 WHERE id = ?1",
    [ADD_NOTE_SUBJECT] = "INSERT INTO note_subject VALUES (?, ?, ?)",
    [ADD_CONTAINER] = "INSERT INTO container VALUES (NULL, ?, ?)",
    [ADD_PROCESS] = "INSERT INTO process VALUES (NULL, ?, ?, ?, ?, ?)",
    [ADD_THREAD] = "INSERT INTO thread VALUES (NULL, ?, ?, ?, ?)",
    [ADD_SOURCE] = "INSERT INTO source VALUES (NULL, ?, ?)",
    [SET_SOURCE_TEXT] = "UPDATE source SET text_zlib = ?2 WHERE id = ?1",
    [ADD_OBJECT] = "INSERT INTO object VALUES (NULL, ?)",
    [ADD_MAPPING] = "INSERT INTO mapping VALUES (NULL, ?, ?, ?, ?, ?)",
    [ADD_CODE] = "INSERT INTO code VALUES (NULL, ?, ?, ?)",
    [ADD_STACK_BLOCK] = "INSERT INTO stack_block VALUES (?, ?)",
    [ADD_INTERVAL] = "INSERT INTO interval VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_SAMPLE_KIND] = "INSERT INTO sample_kind VALUES (?, ?, ?, ?)",
    [ADD_SAMPLE] = "INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                   "SET count = count + excluded.count, ns = ns + excluded.ns",
    [ADD_USAGE] = "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_THROTTLING] = "INSERT INTO throttling VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                       "SET throttled_ns = throttled_ns + excluded.throttled_ns",
    [ADD_CALLS] = "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
};

struct writer {
    char *path;
    struct store store;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct pending_rows blocks[PACKED_TABLE_COUNT];
    uint32_t packed_rows[PACKED_TABLE_COUNT];
    uint8_t *deflated; /* the bytes of the latest field that deflated() made */
    struct known_row *known_rows, *known_stacks;
    uint8_t *stack_block; /* the stacks after `stored_stacks` */
    uint32_t stored_stacks, stack_count;
    uint32_t interval;
    bool is_dense, failed;
    struct error failure;
};

static struct field number(uint64_t value)
{
    return (struct field){.number = (int64_t)value};
}

static struct field text(const char *value)
{
    return (struct field){.type = FIELD_TEXT, .bytes = value, .size = value ? strlen(value) : 0};
}

static struct field blob(const void *bytes, size_t size)
{
    return (struct field){.type = FIELD_BLOB, .bytes = bytes, .size = bytes ? size : 0};
}

/* Valid until the next call. */
static struct field deflated(struct writer *writer, const void *bytes, size_t size)
{
    free(writer->deflated);
    writer->deflated = bytes ? deflate_value(bytes, size, &size) : NULL;
    return blob(writer->deflated, size);
}

/* Expands to an array and its length. */
#define VALUES(...) (const struct field[]){__VA_ARGS__}, COUNT_OF(((struct field[]){__VA_ARGS__}))

static void check(struct writer *writer, bool succeeded)
{
    if (!succeeded && !writer->failed) {
        writer->failed = true;
        store_error(writer->store.db, writer->path, &writer->failure);
    }
}

static int bind(sqlite3_stmt *statement, int position, const struct field *value)
{
    if (value->type == FIELD_NUMBER)
        return sqlite3_bind_int64(statement, position, value->number);
    if (value->type == FIELD_BLOB)
        return sqlite3_bind_blob64(statement, position, value->bytes, value->size, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, position, value->bytes, value->size, SQLITE_STATIC,
                               SQLITE_UTF8);
}

static uint32_t run_sql(struct writer *writer, enum statement which, const struct field *values,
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

static void store_block(struct writer *writer, enum statement which)
{
    if (!writer->blocks[which].size)
        return;
    size_t size;
    const struct packed_table *table = &packed_tables[which];
    uint8_t *bytes = block_encode(&writer->blocks[which], table->columns, &size);
    run_sql(writer, ADD_PACKED, VALUES(text(table->name), deflated(writer, bytes, size)));
    free(bytes);
}

static uint32_t add_to_block(struct writer *writer, enum statement which,
                             const struct field *values, size_t count)
{
    uint32_t id = ++writer->packed_rows[which];
    size_t first = strcmp(packed_tables[which].columns[0], "id") == 0;
    struct field row[SCHEMA_COLUMN_LIMIT] = {number(id)};
    memcpy(row + first, values, count * sizeof(*values));
    block_add(&writer->blocks[which], row, first + count);
    if (block_is_full(&writer->blocks[which]))
        store_block(writer, which);
    return id;
}

/* Returns the id of the row that it added, if its table has ids. */
static uint32_t execute(struct writer *writer, enum statement which, const struct field *values,
                        size_t count)
{
    bool is_packed = which < (writer->is_dense ? PACKED_TABLE_COUNT : FIRST_WITH_SQL);
    return (is_packed ? add_to_block : run_sql)(writer, which, values, count);
}

static struct digest digest_of(enum statement which, const struct field *values, size_t count)
{
    struct digest digest = {.low = which};
    for (size_t i = 0; i < count; i++)
        digest = values[i].bytes ? digest_add(digest, values[i].bytes, values[i].size)
                                 : DIGEST(digest.low, digest.high, values[i].number);
    return digest;
}

static uint32_t add_once(struct writer *writer, enum statement which, const struct field *values,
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
    uint8_t *data = deflate_stream(writer->stack_block, arrlenu(writer->stack_block), &size);
    execute(writer, ADD_STACK_BLOCK, VALUES(number(writer->stored_stacks + 1), blob(data, size)));
    free(data);
    arrfree(writer->stack_block);
    writer->stored_stacks = writer->stack_count;
}

static struct writer *create(const char *path, bool is_dense, struct error *err)
{
    struct store store;
    if (store_create(&store, path, is_dense, err) < 0)
        return NULL;
    struct writer *writer = xcalloc(1, sizeof(*writer));
    writer->path = xstrdup(path);
    writer->store = store;
    writer->is_dense = is_dense;
    for (size_t i = FIRST_WITH_SQL; i < STATEMENT_COUNT; i++)
        check(writer, sqlite3_prepare_v2(store.db, statement_sql[i], -1, &writer->statements[i],
                                         NULL) == SQLITE_OK);
    for (enum sample_kind kind = 0; kind < STORED_KIND_COUNT; kind++) {
        const struct sample_class_words *class = &sample_classes[sample_kinds[kind].class];
        execute(writer, ADD_SAMPLE_KIND,
                VALUES(number(kind), text(sample_kinds[kind].name), text(class->name),
                       text(class->unit)));
    }
    if (writer->failed) {
        writer_close(writer, err);
        placement_undo(path, getpid());
        return NULL;
    }
    return writer;
}

static struct writer *settle(struct writer *writer, const char *path, struct error *err)
{
    if (!writer || placement_settle(path, getpid(), err) == 0)
        return writer;
    writer_close(writer, NULL);
    placement_undo(path, getpid());
    return NULL;
}

struct writer *writer_create_on_trial(const char *path, struct error *err)
{
    return create(path, false, err);
}

struct writer *writer_create(const char *path, struct error *err)
{
    return settle(create(path, false, err), path, err);
}

struct writer *writer_create_dense(const char *path, struct error *err)
{
    return settle(create(path, true, err), path, err);
}

int writer_commit(struct writer *writer, struct error *err)
{
    for (enum statement table = 0; table < PACKED_TABLE_COUNT; table++)
        store_block(writer, table);
    store_stacks(writer);
    if (!writer->failed)
        check(writer, store_commit(&writer->store) == SQLITE_OK);
    if (writer->failed && err)
        *err = writer->failure;
    return writer->failed ? -1 : 0;
}

int writer_sync(struct writer *writer, struct error *err)
{
    return writer_commit(writer, err) < 0 ? -1
                                          : placement_sync(writer->store.lock, writer->path, err);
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
    free(writer->deflated);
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
                   number(capture->measured_waits), number(capture->measured_faults),
                   text(capture->architecture), number(capture->ending),
                   number(capture->shared_at_ns), number(capture->filters),
                   number(capture->categories), number(capture->is_window),
                   number(capture->measured_memory)));
}

void writer_mark_ended(struct writer *writer)
{
    execute(writer, SET_ENDING, VALUES(number(ENDING_CLEAN)));
}

uint32_t writer_add_container(struct writer *writer, const struct container_row *container)
{
    return add_once(writer, ADD_CONTAINER, VALUES(text(container->name), text(container->cgroup)));
}

uint32_t writer_add_source(struct writer *writer, const struct source_row *source)
{
    if (writer->is_dense)
        return add_once(
            writer, ADD_SOURCE,
            VALUES(text(source->path), blob(source->text, source->size), number(source->shared)));
    return add_once(writer, ADD_SOURCE,
                    VALUES(text(source->path), deflated(writer, source->text, source->size)));
}

uint32_t writer_begin_source(struct writer *writer, const char *path)
{
    return execute(writer, ADD_SOURCE, VALUES(text(path), blob(NULL, 0)));
}

void writer_set_source_text(struct writer *writer, uint32_t source, const char *bytes, size_t size)
{
    execute(writer, SET_SOURCE_TEXT, VALUES(number(source), deflated(writer, bytes, size)));
}

uint32_t writer_add_mapping(struct writer *writer, const struct mapping_row *mapping)
{
    return add_once(writer, ADD_MAPPING,
                    VALUES(text(mapping->path), text(mapping->build_id), number(mapping->address),
                           number(mapping->size), number(mapping->offset)));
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
                    VALUES(number(thread->process), number(thread->tid), text(thread->name),
                           text(thread->python_name)));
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

uint32_t writer_add_note(struct writer *writer, const char *code, const char *message)
{
    return add_once(writer, ADD_NOTE, VALUES(text(code), text(message)));
}

void writer_add_note_subject(struct writer *writer, uint32_t note, int32_t pid, const char *name)
{
    add_once(writer, ADD_NOTE_SUBJECT, VALUES(number(note), number(pid), text(name)));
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
                          number(process->container), text(process->title)));
}

uint32_t writer_add_code(struct writer *writer, const struct code_row *code)
{
    return execute(writer, ADD_CODE,
                   VALUES(number(code->function), number(code->address),
                          deflated(writer, code->bytes, code->size)));
}

uint32_t writer_add_location(struct writer *writer, const struct location_row *location)
{
    return execute(writer, ADD_LOCATION,
                   VALUES(number(location->address), number(location->code),
                          number(location->mapping), number(location->shared_code)));
}

void writer_set_frames(struct writer *writer, uint32_t location, const struct frame_row *frames,
                       size_t count)
{
    for (size_t i = 0; i < count && i < SCHEMA_DEPTH_LIMIT; i++)
        execute(writer, ADD_FRAME,
                VALUES(number(location), number(i), number(frames[i].function),
                       number(frames[i].source), number(frames[i].line), number(frames[i].user),
                       number(frames[i].approximate)));
}

void writer_set_code_lines(struct writer *writer, uint32_t code, const struct code_line_row *lines,
                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        execute(writer, ADD_CODE_LINE,
                VALUES(number(code), number(i), number(lines[i].offset), number(lines[i].depth),
                       number(lines[i].function), number(lines[i].source), number(lines[i].line)));
}

void writer_add_obstacle(struct writer *writer, uint32_t code, const struct obstacle_row *row)
{
    execute(writer, ADD_OBSTACLE,
            VALUES(number(code), number(row->loop_source), number(row->loop_line),
                   text(row->within), text(row->kind), number(row->source), number(row->line),
                   text(row->cause), text(row->cure), text(row->remedy), number(row->is_proved)));
}

void writer_add_interval(struct writer *writer, const struct interval_row *interval)
{
    writer->interval =
        execute(writer, ADD_INTERVAL,
                VALUES(number(interval->start_ns), number(interval->end_ns),
                       number(interval->walked_in_kernel), number(interval->walked_from_copy),
                       number(interval->lost), number(interval->counted_ns),
                       number(interval->cache_misses), number(interval->blocked_ns)));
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
                   number(usage->written_bytes), number(usage->blocked_ns), number(usage->cpus)));
}

void writer_add_compilation(struct writer *writer, const struct compilation_row *row)
{
    execute(writer, ADD_COMPILATION,
            VALUES(number(writer->interval), number(row->process), text(row->name),
                   text(row->signature), text(row->path), number(row->line), number(row->ns),
                   number(row->cache), number(row->hitch), number(row->is_callee)));
}

void writer_add_footprint(struct writer *writer, const struct footprint_row *row)
{
    execute(writer, ADD_FOOTPRINT,
            VALUES(number(writer->interval), number(row->process), number(row->ns),
                   number(row->peak_ns), number(row->bytes), number(row->peak_bytes),
                   number(row->overcount), number(row->peak_overcount), number(row->shared_bytes),
                   number(row->is_whole), number(row->fate)));
}

void writer_add_holding(struct writer *writer, const struct holding_row *row)
{
    execute(writer, ADD_HOLDING,
            VALUES(number(writer->packed_rows[ADD_FOOTPRINT]), number(row->holder),
                   number(row->thread), number(row->stack), number(row->bytes),
                   number(row->peak_bytes), number(row->allocated_bytes), number(row->tenure)));
}

void writer_add_throttling(struct writer *writer, uint32_t container, uint64_t throttled_ns)
{
    execute(writer, ADD_THROTTLING,
            VALUES(number(writer->interval), number(container), number(throttled_ns)));
}

void writer_add_calls(struct writer *writer, const struct call_row *row)
{
    execute(writer, ADD_CALLS,
            VALUES(number(writer->interval), number(row->thread), number(row->location),
                   number(row->first_ns), number(row->last_ns), number(row->pause_ns),
                   number(row->ns), number(row->thread_ns), number(row->calls),
                   number(row->timed_ns), number(row->timed_thread_ns), number(row->stretches),
                   number(row->clock_ns), number(row->lead_ns), number(row->gap_ns),
                   number(row->hit_cost_ns)));
}
