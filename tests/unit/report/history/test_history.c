/* The timeline of a long recording, and what trimming leaves of notes and text. */
#include "recording_fixture.h"

#include "report/history/trim.h"

#define MIDNIGHT (1699920000 * NS_PER_S) /* 2023-11-14 UTC */
#define MINUTE (60 * NS_PER_S)

static uint32_t thread_in(const char *container, int32_t pid)
{
    uint32_t id = writer_add_container(writer, &(struct container_row){container, container});
    uint32_t process = writer_add_process(writer, &(struct process_row){pid, 1, "app", id, NULL});
    return writer_add_thread(writer, &(struct thread_row){process, pid, "app", NULL});
}

/* A week in which "web" uses half a CPU, "batch" two for a minute, and a day is missing. */
static void write_week(uint64_t start_ns, const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
    struct capture_row capture = test_capture;
    capture.started_at_ns = start_ns;
    capture.wide = true;
    writer_set_capture(writer, &capture);
    uint32_t web = thread_in("web", 1), batch = thread_in("batch", 2);
    uint32_t work = library("work", KIND_NATIVE, ROLE_NATIVE);
    for (uint64_t minute = 0; minute < 7 * 1440UL; minute++) {
        if (minute / 1440 == 2)
            continue;
        writer_add_interval(writer, &(struct interval_row){.start_ns = minute * MINUTE,
                                                           .end_ns = (minute + 1) * MINUTE});
        thread = web;
        SAMPLES(3000, SAMPLE_USER, work);
        thread = batch;
        if (minute == 4 * 1440 + 187)
            SAMPLES(12000, SAMPLE_USER, work);
    }
}

static void test_a_weeks_timeline_shows_a_minutes_spike_and_a_gap(void **state)
{
    (void)state;
    write_week(MIDNIGHT, "UTC");
    const char *text = print("text", "timeline", (struct query){0});
    assert_contains(text, "A row is 6 h");
    assert_contains(text, "\n2023-11-18T00:00:00   0.51  ██████████   2.50   0.50   0.01\n");
    assert_contains(text, "not recorded for 1 d, from 2023-11-16T00:00:00 to 2023-11-17T00:00:00");
    assert_null(strstr(text, "2023-11-16T06"));
    assert_contains(text, "batch rose most, to 2.00");
    assert_contains(text, "--since 2023-11-18T03:07:00 --until 2023-11-18T03:08:00");
}

static void test_a_minute_with_a_few_more_samples_is_no_spike(void **state)
{
    (void)state;
    thread = thread_in("web", 1);
    uint32_t work = library("work", KIND_NATIVE, ROLE_NATIVE);
    for (uint64_t minute = 0; minute < 600; minute++) {
        writer_add_interval(writer, &(struct interval_row){.start_ns = minute * MINUTE,
                                                           .end_ns = (minute + 1) * MINUTE});
        SAMPLES(minute == 100 ? 32 : 20, SAMPLE_USER, work);
    }
    assert_contains(print("text", "timeline", (struct query){0}), "A row is");
    assert_null(strstr(printed, "rose most"));
}

static void test_times_have_their_zone_when_the_clocks_change(void **state)
{
    (void)state;
    write_week(MIDNIGHT - 18 * 1440UL * MINUTE, "CET-1CEST,M3.5.0,M10.5.0/3");
    assert_contains(print("text", "timeline", (struct query){0}),
                    "--since 2023-10-31T04:07:00+0100 --until 2023-10-31T04:08:00+0100");
}

static void add_line(int32_t pid, const char *name, uint32_t source, uint32_t first_line)
{
    struct function_row row = {
        .name = name, .kind = KIND_PYTHON, .source = source, .first_line = first_line};
    thread = thread_in(name, pid);
    SAMPLES(5, SAMPLE_USER,
            add_frame((struct frame_row){writer_add_function(writer, &row), source, first_line + 1,
                                         .user = true}));
}

static void test_trimming_takes_other_processes_out_of_shared_files_and_notes(void **state)
{
    (void)state;
    uint32_t source = add_source("/lib.py", "def f():\n    one()\ndef fg():\n    two()\n");
    add_line(1, "f", source, 1);
    add_line(2, "fg", source, 3);
    uint32_t both = writer_add_note(writer, "both", "It concerns fg(int (*)(int)), f.");
    writer_add_note_subject(writer, both, 0, "f");
    writer_add_note_subject(writer, both, 0, "fg");
    writer_add_note_subject(writer, writer_add_note(writer, "theirs", "Of 2."), 2, NULL);
    writer_add_note(writer, "all", "Of the capture.");
    finish();
    struct profile *profile = load(RECORDING);
    struct query query = {0};
    arrput(query.pids, 1);
    struct kept_rows kept = trim_profile(profile, &query, false);
    assert_string_equal(profile->sources[source].text, "def f():\n    one()\n\f");
    assert_int_equal(arrlen(profile->notes), 2);
    assert_string_equal(profile->notes[0].message, "It concerns …, f.");
    assert_string_equal(profile->notes[1].code, "all");
    assert_int_equal(arrlen(profile->note_subjects), 1);
    kept_rows_clear(&kept);
    query_clear(&query);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_weeks_timeline_shows_a_minutes_spike_and_a_gap),
        RECORDING_TEST(test_a_minute_with_a_few_more_samples_is_no_spike),
        RECORDING_TEST(test_times_have_their_zone_when_the_clocks_change),
        RECORDING_TEST(test_trimming_takes_other_processes_out_of_shared_files_and_notes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
