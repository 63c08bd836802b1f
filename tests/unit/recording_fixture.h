/* A scratch directory, a writer in it, and short ways to fill a recording and report on it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "profile/series.h"
#include "profile/writer.h"
#include "report/report.h"

#define RECORDING "test.jitline"
#define RECORDING_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static const struct capture_row test_capture = {
    .started_at_ns = 1700000000 * NS_PER_S,
    .hz = 100,
    .mode = "bpf",
    .title = "python halftone.py",
    .measured_sys = true,
    .architecture = "x86_64",
};

static char *directory;
static struct writer *writer;
static uint32_t thread;
static struct error err;
static char *printed;

static inline int set_up(void **state)
{
    (void)state;
    directory = xstrdup("/tmp/jitline test XXXXXX");
    if (!mkdtemp(directory) || chdir(directory) < 0 || !(writer = writer_create(RECORDING, &err)))
        return -1;
    writer_set_capture(writer, &test_capture);
    uint32_t process = writer_add_process(writer, &(struct process_row){10, 1, "python", 0, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 10, "main", NULL});
    writer_add_interval(writer, &(struct interval_row){.end_ns = NS_PER_S, .blocked_ns = -1});
    return 0;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline void finish(void)
{
    assert_int_equal(writer_close(writer, &err), 0);
    writer = NULL;
}

static inline int tear_down(void **state)
{
    (void)state;
    finish();
    int result = chdir("/") | nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(directory);
    return result;
}

static inline uint32_t add_source(const char *path, const char *text)
{
    return writer_add_source(
        writer, &(struct source_row){.path = path, .text = text, .size = text ? strlen(text) : 0});
}

static inline uint32_t add_frame(struct frame_row frame)
{
    uint32_t location = writer_add_location(writer, &(struct location_row){0});
    writer_set_frames(writer, location, &frame, 1);
    return location;
}

/* A location in code that is not the user's. */
static inline uint32_t library(const char *name, enum function_kind kind, enum function_role role)
{
    struct function_row function = {.name = name, .kind = kind, .role = role};
    return add_frame((struct frame_row){.function = writer_add_function(writer, &function)});
}

/* `stack` ends with 0. */
static inline void add_sample(struct sample_row sample, const uint32_t *stack)
{
    size_t depth = 0;
    while (stack[depth])
        depth++;
    sample.thread = thread;
    sample.stack = writer_add_stack(writer, stack, depth);
    writer_add_sample(writer, &sample);
}

#define SAMPLES(how_many, what, ...)                                                               \
    add_sample((struct sample_row){.kind = (what), .count = (how_many)},                           \
               (uint32_t[]){__VA_ARGS__, 0})

/* Adds samples of a function named "work", and returns their location. */
static inline uint32_t add_work(uint64_t count)
{
    uint32_t location = library("work", KIND_NATIVE, ROLE_NATIVE);
    SAMPLES(count, SAMPLE_USER, location);
    return location;
}

static inline void alter(const char *sql)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(RECORDING, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static inline struct profile *load(const char *path)
{
    int fd = profile_open(path, &err);
    if (fd < 0)
        return NULL;
    struct profile *profile = profile_load(fd, path, &err);
    close(fd);
    return profile;
}

/* Valid until the next call. */
static inline const char *print(const char *format, const char *view, struct query query)
{
    finish();
    struct profile *profile = load(RECORDING);
    assert_non_null(profile);
    size_t size;
    free(printed);
    FILE *out = open_memstream(&printed, &size);
    struct report_options options = {.query = query, .view = report_view_named(view)};
    report_format_named(format)->write(profile, &options, out);
    fclose(out);
    profile_free(profile);
    query_clear(&query);
    return printed;
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in:\n%s", part, text);
}
