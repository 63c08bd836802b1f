/* Recordings read as one, and saved as one. */
#include "recording_fixture.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "profile/save.h"
#include "profile/series.h"
#include "report/analysis/moment.h"
#include "report/analysis/tally.h"
#include "report/export/exports.h"

#define MIDNIGHT (1699920000 * NS_PER_S) /* 2023-11-14 UTC */
#define MINUTE (60 * NS_PER_S)

struct part {
    const char *name; /* NULL for the agent's */
    uint64_t start_ns;
    uint32_t hz;
    uint64_t count;
    const char *text;
    int padding; /* rows before the ones that matter, so that ids differ between parts */
};

/* A minute in which one process spends `count` samples on line 2 of app.py. */
static void write_part(struct part part)
{
    finish();
    mkdir("parts", 0700);
    char *name = part.name ? xstrdup(part.name) : series_file_name(part.start_ns);
    char *path = xasprintf("parts/%s", name);
    writer = writer_create(path, &err);
    free(name);
    free(path);
    struct capture_row capture = test_capture;
    capture.started_at_ns = part.start_ns;
    capture.hz = part.hz ?: 100;
    writer_set_capture(writer, &capture);
    for (int i = 0; i < part.padding; i++) {
        const char other[] = {(char)('a' + i), '\0'};
        uint32_t box = writer_add_container(writer, &(struct container_row){other, other});
        uint32_t idle =
            writer_add_process(writer, &(struct process_row){i + 50, 1, other, box, NULL});
        writer_add_thread(writer, &(struct thread_row){idle, i + 50, other, NULL});
        add_source(other, other);
        writer_add_stack(writer, (uint32_t[]){library(other, KIND_NATIVE, ROLE_NATIVE)}, 1);
    }
    uint32_t web = writer_add_container(writer, &(struct container_row){"web", "/web"});
    uint32_t process =
        writer_add_process(writer, &(struct process_row){10, 1, "python", web, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 10, "main", NULL});
    uint32_t source = add_source("/app.py", part.text ?: "def f():\n    work()\n");
    uint32_t function = writer_add_function(
        writer, &(struct function_row){.name = "f", .role = ROLE_NUMBA, .source = source});
    uint32_t code = writer_add_code(writer, &(struct code_row){function, 64, (uint8_t[]){0xc3}, 1});
    writer_set_code_lines(writer, code, &(struct code_line_row){0, 0, function, source, 2}, 1);
    uint32_t line =
        writer_add_location(writer, &(struct location_row){.address = 64, .code = code});
    writer_set_frames(writer, line, &(struct frame_row){function, source, 2, .user = true}, 1);
    writer_add_interval(writer, &(struct interval_row){.end_ns = MINUTE});
    SAMPLES(part.count, SAMPLE_USER, line, library("sin", KIND_NATIVE, ROLE_SUPPORT));
    writer_add_usage(writer, &(struct usage_row){.process = process, .read_bytes = 7});
    writer_add_throttling(writer, web, 5);
    writer_add_note(writer, "kind", "the same in every part");
    finish();
}

static void test_what_recordings_share_is_kept_once(void **state)
{
    (void)state;
    write_part((struct part){.start_ns = MIDNIGHT, .count = 3});
    write_part((struct part){.start_ns = MIDNIGHT + MINUTE, .count = 4, .padding = 3});
    struct profile *profile = load("parts");
    struct tally *tally = tally_build(profile, &(struct query){0});
    assert_int_equal(tally->wall_ns, 2 * MINUTE);
    assert_int_equal(arrlen(tally->threads), 1);
    assert_string_equal(profile->containers[tally->containers[0].id].name, "web");
    assert_int_equal(tally->lines[0].cost.user, 7);
    assert_int_equal(tally->lines[0].line, 2);
    assert_string_equal(tally->lines[0].beneath[0].name, "sin");
    assert_int_equal(profile->samples[0].row.stack, profile->samples[1].row.stack);
    assert_int_equal(arrlen(profile->codes), 2);
    assert_int_equal(arrlen(profile->notes), 1);
    assert_int_equal(profile->usages[1].interval, 2);
    assert_int_equal(profile->usages[1].row.process, tally->processes[0].id);
    assert_int_equal(profile->throttlings[1].container, tally->containers[0].id);
    tally_free(tally);
    profile_free(profile);
}

static void test_the_same_recording_twice_counts_once(void **state)
{
    (void)state;
    write_part((struct part){.start_ns = MIDNIGHT, .count = 3});
    write_part((struct part){.start_ns = MIDNIGHT + MINUTE, .count = 4});
    write_part((struct part){.name = "copy.jitline", .start_ns = MIDNIGHT, .count = 3});
    struct profile *profile = load("parts");
    struct tally *tally = tally_build(profile, &(struct query){0});
    assert_int_equal(tally->wall_ns, 2 * MINUTE);
    assert_int_equal(tally->cost.user, 7);
    assert_int_equal(arrlen(profile->usages), 2);
    assert_int_equal(arrlen(profile->throttlings), 2);
    tally_free(tally);
    profile_free(profile);
}

static void test_a_file_that_was_edited_in_between_keeps_both_texts(void **state)
{
    (void)state;
    write_part((struct part){.start_ns = MIDNIGHT, .count = 3});
    write_part((struct part){.start_ns = MIDNIGHT + MINUTE, .count = 4, .text = "def f():\n new"});
    struct profile *profile = load("parts");
    struct tally *tally = tally_build(profile, &(struct query){0});
    assert_int_equal(tally->lines[0].cost.user, 4);
    assert_contains(profile->sources[tally->lines[0].source].text, "new");
    assert_int_equal(tally->lines[1].cost.user, 3);
    assert_contains(profile->sources[tally->lines[1].source].text, "work");
    tally_free(tally);
    profile_free(profile);
}

static void test_any_names_and_rates_give_the_right_times(void **state)
{
    (void)state;
    write_part((struct part){"a.jitline", MIDNIGHT + MINUTE, .hz = 99, .count = 99});
    write_part((struct part){"b.jitline", MIDNIGHT, .hz = 19, .count = 38});
    struct profile *profile = load("parts");
    assert_int_equal(profile->capture.started_at_ns, MIDNIGHT);
    assert_int_equal(profile->intervals[2].start_ns, MINUTE);
    struct tally *first =
        tally_build(profile, &(struct query){.has_until = true, .until_ns = MINUTE});
    struct tally *both = tally_build(profile, &(struct query){0});
    assert_float_equal(tally_seconds(first, first->cost.user), 2, 1e-6);
    assert_float_equal(tally_seconds(both, both->cost.user), 3, 1e-6);
    assert_string_equal(arrlast(profile->notes).code, "mixed_rates");
    tally_free(first);
    tally_free(both);
    profile_free(profile);
}

/* The samples from `since` until `until`. Fails if a recording had to be left out. */
static uint64_t samples_between(const char *since, const char *until)
{
    struct moment from, to;
    assert_true(moment_parse(since, &from));
    assert_true(moment_parse(until, &to));
    int fd = profile_open("parts", &err);
    struct series *series = series_open(fd, "parts", &err);
    struct query query = {0};
    struct profile *profile = moment_load(series, &query, from, to, &err);
    array_each (note, profile->notes)
        assert_string_not_equal(note->code, "recording_left_out");
    struct tally *tally = tally_build(profile, &query);
    uint64_t count = tally->cost.user;
    tally_free(tally);
    profile_free(profile);
    series_close(series);
    close(fd);
    return count;
}

static void test_a_range_reads_only_its_recordings(void **state)
{
    (void)state;
    setenv("TZ", "UTC", 1);
    tzset();
    static const uint64_t minutes[] = {182, 183, 189, 190, 1439, 1440, 1441};
    for (size_t i = 0; i < COUNT_OF(minutes); i++)
        write_part((struct part){.start_ns = MIDNIGHT + minutes[i] * MINUTE, .count = 1U << i});
    close(creat("parts/20231114T120000.000Z.jitline", 0600));
    assert_int_equal(samples_between("03:03", "03:10"), 2 + 4);
    assert_int_equal(samples_between("03:00", "03:10"), 1 + 2 + 4);
    assert_int_equal(samples_between("1m", "8m"), 2 + 4);
    assert_int_equal(samples_between("2023-11-15T00:00:00Z", "2023-11-15T00:01:00Z"), 32);
    unlink("parts/20231114T120000.000Z.jitline");
    assert_int_equal(samples_between("23:59", "00:01"), 16 + 32);
}

static char *as_json(const char *path)
{
    char *text;
    size_t size;
    struct profile *profile = load(path);
    FILE *out = open_memstream(&text, &size);
    report_write_json(profile, &(struct report_options){0}, out);
    fclose(out);
    profile_free(profile);
    return text;
}

static void test_a_saved_series_reports_as_its_directory_does(void **state)
{
    (void)state;
    write_part((struct part){.start_ns = MIDNIGHT, .count = 3, .padding = 2});
    write_part((struct part){.start_ns = MIDNIGHT + MINUTE, .count = 4, .text = "def f():\n new"});
    struct profile *profile = load("parts");
    assert_int_equal(profile_save(profile, "saved.jitline", &err), 0);
    profile_free(profile);
    char *before = as_json("parts"), *after = as_json("saved.jitline");
    assert_contains(before, "work()");
    assert_string_equal(before, after);
    free(before);
    free(after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_what_recordings_share_is_kept_once),
        RECORDING_TEST(test_the_same_recording_twice_counts_once),
        RECORDING_TEST(test_a_file_that_was_edited_in_between_keeps_both_texts),
        RECORDING_TEST(test_any_names_and_rates_give_the_right_times),
        RECORDING_TEST(test_a_range_reads_only_its_recordings),
        RECORDING_TEST(test_a_saved_series_reports_as_its_directory_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
