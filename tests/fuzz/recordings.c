#include "recordings.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/embed.h"
#include "profile/deflate.h"
#include "profile/merge.h"
#include "profile/schema.h"
#include "profile/series.h"
#include "profile/shared.h"
#include "report/diff/formats.h"
#include "report/history/trim.h"
#include "report/report.h"

EMBED_FILE(format_1_sql, "user/profile/format_1.sql");
EMBED_FILE(recording_sql, "tests/fuzz/samples/recording.sql");

static struct input serialize(sqlite3 *db)
{
    sqlite3_int64 size;
    const uint8_t *bytes = sqlite3_serialize(db, "main", &size, 0);
    REQUIRE(bytes && sqlite3_close(db) == SQLITE_OK);
    return (struct input){bytes, (size_t)size};
}

static struct input build_draft(void)
{
    sqlite3 *db;
    char *sql = xasprintf("PRAGMA page_size = 512; PRAGMA application_id = %d; "
                          "PRAGMA user_version = %d; %s %s",
                          SCHEMA_APPLICATION_ID, SCHEMA_VERSION, format_1_sql, recording_sql);
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    REQUIRE(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK);
    free(sql);
    return serialize(db);
}

sqlite3 *recording_draft(void)
{
    static struct input draft;
    if (!draft.bytes)
        draft = build_draft();
    sqlite3 *db;
    sqlite3_int64 size = (sqlite3_int64)draft.size;
    uint8_t *copy = memcpy(sqlite3_malloc64(draft.size), draft.bytes, draft.size);
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    REQUIRE(sqlite3_deserialize(db, "main", copy, size, size,
                                SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE) ==
            SQLITE_OK);
    return db;
}

static void deflate_in_sql(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    size_t size;
    const void *bytes = sqlite3_value_blob(values[0]);
    uint8_t *stored = deflate_value(bytes, (size_t)sqlite3_value_bytes(values[0]), &size);
    sqlite3_result_blob(context, stored, (int)size, free);
}

struct input recording_finish(sqlite3 *draft, const char *last_sql)
{
    sqlite3_create_function(draft, "deflate", 1, SQLITE_UTF8, NULL, deflate_in_sql, NULL, NULL);
    REQUIRE(sqlite3_exec(draft,
                         "UPDATE stack_block SET data = deflate(data);"
                         "UPDATE code SET bytes_zlib = deflate(bytes_zlib);"
                         "UPDATE packed SET data_zlib = deflate(data_zlib)",
                         NULL, NULL, NULL) == SQLITE_OK);
    REQUIRE(sqlite3_exec(draft, last_sql, NULL, NULL, NULL) == SQLITE_OK);
    return serialize(draft);
}

static struct profile *load(struct input file)
{
    struct error err = {0};
    int fd = file_of(file);
    struct profile *profile = profile_load(fd, NULL, &err);
    REQUIRE(profile || (err.message[0] && err.remedy[0]));
    close(fd);
    return profile;
}

static struct profile *load_sound(void)
{
    struct input file = recording_finish(recording_draft(), "");
    struct profile *profile = load(file);
    REQUIRE(profile);
    sqlite3_free((void *)file.bytes);
    return profile;
}

static const struct profile *sound_profile(void)
{
    static struct profile *profile;
    if (!profile)
        profile = load_sound();
    return profile;
}

static uint32_t choose(uint32_t *choices, uint32_t among)
{
    uint32_t choice = *choices % among;
    *choices /= among;
    return choice;
}

static struct report_options choose_options(uint32_t *choices)
{
    struct report_options options = {0};
    struct query *query = &options.query;
    query->no_roll_up = choose(choices, 2);
    query->no_skid_correction = choose(choices, 2);
    query->interpreter_frames = choose(choices, 2);
    options.colour = choose(choices, 2);
    options.columns = 40 * choose(choices, 2);
    options.sort = choose(choices, SORT_NAME + 1);
    uint32_t filter = choose(choices, 8);
    if (filter == 1)
        arrput(query->threads, "w*");
    else if (filter == 2)
        arrput(query->containers, "web");
    else if (filter == 3)
        arrput(query->functions, "sc*");
    else if (filter == 4)
        arrput(query->files, "app.py");
    query->categories = filter == 5 ? 1U << CATEGORY_NUMBA : 0;
    query->has_since = filter == 6;
    query->since_ns = NS_PER_S;
    return options;
}

static char *printed;
static size_t printed_size;

static FILE *start_output(void)
{
    return open_memstream(&printed, &printed_size);
}

/* Whatever a recording holds, JSON is well formed, and text does nothing to a terminal. */
static void check_output(FILE *out, const char *format, const struct report_options *options)
{
    REQUIRE(fclose(out) == 0);
    if (strcmp(format, "json") == 0) {
        json_t *parsed = json_loadb(printed, printed_size, JSON_DECODE_INT_AS_REAL, NULL);
        REQUIRE(json_is_object(parsed));
        json_decref(parsed);
    } else if (strcmp(format, "text") == 0 || strcmp(format, "folded") == 0) {
        REQUIRE(strcspn(printed, &"\x1b\a\b\r\x7f"[options->colour]) == printed_size);
    }
    free(printed);
}

static void write_report(const struct profile *profile, const struct format *format,
                         const struct report_options *options)
{
    FILE *out = start_output();
    format->write(profile, options, out);
    check_output(out, format->name, options);
}

static void write_diffs(const struct profile *before, const struct profile *after,
                        const struct report_options *options)
{
    static const struct {
        const char *name;
        void (*write)(const struct diff *diff, const struct report_options *options, FILE *out);
    } formats[] = {{"text", diff_write_text}, {"json", diff_write_json}, {"html", diff_write_html}};
    struct diff diff = {
        .sides = {{.path = "before", .profile = before, .query = options->query},
                  {.path = "after", .profile = after, .query = options->query}},
        .noise_percent = DEFAULT_NOISE_PERCENT,
    };
    diff_build(&diff);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        FILE *out = start_output();
        formats[i].write(&diff, options, out);
        check_output(out, formats[i].name, options);
    }
    diff_grew_beyond(&diff, 1);
    diff_clear(&diff);
}

/* As for a directory of recordings. */
static struct profile *join(struct profile *profile, bool comes_first)
{
    struct merger *merger = merger_new();
    merger_add(merger, comes_first ? profile : sound_profile());
    merger_add(merger, comes_first ? sound_profile() : profile);
    profile_free(profile);
    return merger_finish(merger);
}

/* As for an agent's recording and its shared file. Takes over both. */
static struct profile *complete(struct profile *profile, struct profile *shared)
{
    profile->capture.shared_at_ns = shared->capture.started_at_ns;
    shared_complete(profile, shared);
    profile_free(shared);
    return profile;
}

/* What is left after trimming is still a profile that can be reported on. */
static void trim(struct profile *profile, struct report_options *options, bool without_source)
{
    struct kept_rows kept = trim_profile(profile, &options->query, without_source);
    kept_rows_clear(&kept);
    trim_recall(profile, &options->query);
    write_report(profile, report_format_named("json"), options);
}

bool examine_recording(struct input file, uint32_t choices, bool thorough)
{
    struct profile *profile = load(file);
    if (!profile)
        return false;
    bool comes_first = choose(&choices, 2);
    uint32_t company = choose(&choices, 4);
    if (company == 1)
        profile = join(profile, comes_first);
    else if (company == 2)
        profile = comes_first ? complete(profile, load_sound()) : complete(load_sound(), profile);
    struct report_options options = choose_options(&choices);
    uint32_t only = choose(&choices, 16);
    for (uint32_t i = 0; report_views[i].name; i++) {
        options.view = &report_views[i];
        if (thorough || i == only)
            write_report(profile, report_formats, &options);
    }
    for (uint32_t i = 1; report_formats[i].name; i++) {
        if (thorough || i == only)
            write_report(profile, &report_formats[i], &options);
    }
    if (thorough)
        write_diffs(comes_first ? profile : sound_profile(),
                    comes_first ? sound_profile() : profile, &options);
    if (thorough)
        trim(profile, &options, comes_first);
    query_clear(&options.query);
    profile_free(profile);
    return true;
}
