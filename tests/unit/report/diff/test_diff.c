/* Diffs of recordings whose truth is known. */
#include <math.h>

#include "recording_fixture.h"
#include "report/diff/align.h"
#include "report/diff/formats.h"

enum {
    MOST_LINES = 40,
    TRIALS = 60
};

/* A function that starts on line 1, with the samples of each line from 2 on. */
struct program {
    const char *text, *name, *signature, *path;
    uint64_t samples[MOST_LINES];
    uint64_t without_line;
    uint64_t compiling; /* beneath line 2 */
    uint64_t calls;     /* all of them timed; 0 if they were not counted */
    bool is_window;
    uint32_t hz;
    double busy; /* the part of the time that it is on a CPU */
};

static const char three_lines[] = "def f():\n    a = first()\n    b = second()\n    c = third()\n";
static struct diff diff;

static struct profile *record(struct program program)
{
    finish();
    writer = writer_create(RECORDING, &err);
    struct capture_row capture = test_capture;
    capture.hz = program.hz ? program.hz : 1000;
    capture.is_window = program.is_window;
    writer_set_capture(writer, &capture);
    uint32_t process = writer_add_process(writer, &(struct process_row){10, 1, "python", 0, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 10, "main", NULL});
    double total = (double)(program.without_line + program.compiling);
    for (size_t i = 0; i < MOST_LINES; i++)
        total += (double)program.samples[i];
    double wall = total / capture.hz / (program.busy > 0 ? program.busy : 1);
    writer_add_interval(writer, &(struct interval_row){.end_ns = (uint64_t)(wall * NS_PER_S)});
    uint32_t source = add_source(program.path ? program.path : "/a.py", program.text);
    struct function_row row = {program.name ? program.name : "a.f",
                               program.signature,
                               KIND_NUMBA,
                               ROLE_NUMBA,
                               .source = source,
                               .first_line = 1};
    uint32_t function = writer_add_function(writer, &row);
    for (uint32_t i = 0; i < MOST_LINES; i++)
        if (program.samples[i])
            SAMPLES(program.samples[i], SAMPLE_USER,
                    add_frame((struct frame_row){function, source, i + 2, .user = true}));
    if (program.compiling)
        SAMPLES(program.compiling, SAMPLE_USER,
                add_frame((struct frame_row){function, source, 2, .user = true}),
                library("compile", KIND_NATIVE, ROLE_COMPILE));
    if (program.without_line)
        SAMPLES(program.without_line, SAMPLE_USER,
                add_frame((struct frame_row){function, .user = true}));
    uint64_t ns = (uint64_t)(total * NS_PER_S / capture.hz);
    if (program.calls)
        writer_add_calls(
            writer,
            &(struct call_row){thread, add_frame((struct frame_row){function, .user = true}),
                               .last_ns = (int64_t)(wall * NS_PER_S), .ns = ns, .thread_ns = ns,
                               .calls = program.calls, .timed_ns = ns, .timed_thread_ns = ns});
    finish();
    return load(RECORDING);
}

static void forget(void)
{
    diff_clear(&diff);
    for (enum side side = BEFORE; side < SIDES; side++)
        profile_free((struct profile *)diff.sides[side].profile);
    diff = (struct diff){0};
}

static void compare(struct program before, struct program after)
{
    forget();
    diff.sides[BEFORE] = (struct diff_side){.path = "before", .profile = record(before)};
    diff.sides[AFTER] = (struct diff_side){.path = "after", .profile = record(after)};
    diff.noise_percent = DEFAULT_NOISE_PERCENT;
    diff.basis = BASIS_COUNT;
    diff_build(&diff);
}

static const struct line_change *line_pair(uint32_t before, uint32_t after)
{
    array_each (line, diff.lines)
        if (line->line[BEFORE] == before && line->line[AFTER] == after)
            return line;
    fail_msg("line %u is not paired with line %u", before, after);
    abort();
}

static size_t changed_lines(void)
{
    size_t count = 0;
    array_each (line, diff.lines)
        count += line->change.significance == CHANGE_SIGNIFICANT;
    return count;
}

static const char *written(typeof(diff_write_text) write)
{
    size_t size;
    free(printed);
    FILE *out = open_memstream(&printed, &size);
    write(&diff, &(struct report_options){0}, out);
    fclose(out);
    return printed;
}

static void test_lines_are_matched_by_text_through_insertions_moves_and_edits(void **state)
{
    (void)state;
    compare(
        (struct program){"def f():\n  x += 1\n  moved()\n  keep()\n  x += 1\n  z = y / 255.0\n"
                         "  end()\n  dropped = old\n",
                         .samples = {100, 200, 300, 400, 500, 600, 700}},
        (struct program){"def f():\r\n\t# new\r\n\tx+=1\r\n\tkeep()\r\n\tx += 1\r\n"
                         "\tz = y / 256.0\r\n\tend()\r\n\tmoved()\r\n\twith lock:\r\n\t\trun()\r\n",
                         .samples = {0, 100, 300, 400, 50, 600, 200, 0, 800}});
    assert_int_equal(arrlen(diff.lines), 8);
    static const uint32_t same[][2] = {{2, 3}, {3, 8}, {4, 4}, {5, 5}, {7, 7}};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_true(change_seconds(&line_pair(same[i][0], same[i][1])->change) == 0);
    assert_true(line_pair(6, 6)->edited);
    assert_int_equal(line_pair(8, 0)->change.samples[BEFORE], 700);
    assert_int_equal(line_pair(0, 10)->change.samples[AFTER], 800);
    assert_int_equal(changed_lines(), 2); /* the function gained, so the new line's time "moved" */
    assert_contains(written(diff_write_text), "a.py:10 + run()");
    assert_contains(printed, "was   z = y / 255.0");
}

static void test_a_line_that_lost_all_its_samples_is_not_called_removed(void **state)
{
    (void)state;
    compare((struct program){three_lines, .samples = {500, 0, 500}},
            (struct program){"def f():\n\n    a = first()\n    b = second()\n    c = third()\n",
                             .samples = {0, 500}});
    assert_int_equal(line_pair(4, 5)->change.significance, CHANGE_SIGNIFICANT);
}

static void test_a_function_is_followed_to_other_types_or_a_copy_of_its_file(void **state)
{
    (void)state;
    struct program before = {three_lines, "a.f", "float64", .samples = {900}};
    struct program copies[] = {{three_lines, "a.f", "float32", .samples = {400}},
                               {three_lines, "b.f", "float64", "/b.py", .samples = {400}},
                               {three_lines, "b.f", "float32", "/b.py", .samples = {400}},
                               {three_lines, "__main__.f", "float64", .samples = {400}}};
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        compare(before, copies[i]);
        assert_int_equal(arrlen(diff.functions), 1);
        assert_float_equal(change_seconds(&line_pair(2, 2)->change), -0.5, 1e-6);
    }
    compare(before, (struct program){three_lines, "a.g", "float64", .samples = {400}});
    assert_int_equal(arrlen(diff.functions), 2);
}

static void test_recordings_at_different_rates_are_compared_in_seconds(void **state)
{
    (void)state;
    compare((struct program){three_lines, .samples = {3000, 1000}},
            (struct program){three_lines, .samples = {290, 110}, .hz = 100});
    assert_contains(written(diff_write_text), "No significant difference.");
}

static void test_a_longer_recording_blames_no_line_but_one_that_stands_out(void **state)
{
    (void)state;
    struct program before = {three_lines, .samples = {1000, 1000, 1000}};
    compare(before, (struct program){three_lines, .samples = {2000, 2030, 1980}});
    assert_int_equal(changed_lines(), 0);
    assert_true(diff_grew_beyond(&diff, 90));
    assert_false(diff_grew_beyond(&diff, 110));
    compare(before, (struct program){three_lines, .samples = {2000, 4000, 1980}});
    assert_int_equal(changed_lines(), 1);
    assert_int_equal(line_pair(3, 3)->change.significance, CHANGE_SIGNIFICANT);
}

static void test_a_total_is_surer_of_a_busy_thread_than_of_short_bursts(void **state)
{
    (void)state;
    compare((struct program){three_lines, .samples = {500}},
            (struct program){three_lines, .samples = {550}});
    assert_true(diff_grew_beyond(&diff, 5));
    compare((struct program){three_lines, .samples = {500}, .busy = 0.01},
            (struct program){three_lines, .samples = {550}, .busy = 0.01});
    assert_false(diff_grew_beyond(&diff, 5));
}

static void test_compiling_is_on_no_line_and_may_vary_more_than_a_loop(void **state)
{
    (void)state;
    struct program before = {three_lines, .samples = {0, 2000}, .compiling = 7000};
    compare(before, (struct program){three_lines, .samples = {0, 2000}, .compiling = 7800});
    assert_contains(written(diff_write_text), "No significant difference.");
    compare(before, (struct program){three_lines, .samples = {0, 2000}, .compiling = 9000});
    assert_int_equal(diff.functions[0].overhead, OVERHEAD_COMPILE);
    assert_int_equal(diff.functions[0].change.significance, CHANGE_SIGNIFICANT);
    assert_int_equal(changed_lines(), 0);
}

static void test_a_rewritten_line_is_paired_with_the_one_it_replaced(void **state)
{
    (void)state;
    compare(
        (struct program){
            "def f():\n  a = min(max(round(v / 255.0), 0), 1)\n  keep()\n  slow(a, b)\n",
            .samples = {900, 100, 500}},
        (struct program){"def f():\n  extra()\n  a = v > 127\n  keep()\n  # Why.\n  yield q\n",
                         .samples = {50, 100, 100, 0, 200}});
    assert_true(line_pair(2, 3)->edited && line_pair(4, 6)->edited);
    assert_int_equal(line_pair(0, 2)->change.samples[AFTER], 50);
}

static void test_a_line_that_took_over_a_stall_is_not_called_slower(void **state)
{
    (void)state;
    compare((struct program){three_lines, .samples = {3000, 20}},
            (struct program){three_lines, .samples = {500, 780}});
    assert_int_equal(line_pair(3, 3)->change.significance, CHANGE_MOVED);
    assert_null(strstr(written(diff_write_text), "slower"));
    assert_contains(printed, "2.4× faster");
}

static void test_windows_are_compared_as_rates(void **state)
{
    (void)state;
    struct program before = {three_lines, .samples = {1000, 500}, .busy = 0.5, .is_window = true};
    compare(before,
            (struct program){three_lines, .samples = {3010, 1490}, .busy = 0.5, .is_window = true});
    assert_contains(written(diff_write_text), "No significant difference.");
    assert_contains(written(diff_write_json), "\"basis\": \"rate\"");
    assert_contains(written(diff_write_html), "Comparing rates");
    compare(before, (struct program){three_lines, .samples = {1000, 1000}, .busy = 0.666,
                                     .is_window = true});
    assert_true(diff_grew_beyond(&diff, 30));
    assert_int_equal(changed_lines(), 1);
    assert_float_equal(change_seconds(&line_pair(3, 3)->change), 1.0 / 6, 0.01);
}

static void test_runs_of_a_set_time_are_compared_by_the_call(void **state)
{
    (void)state;
    struct program slow = {three_lines, .samples = {3000, 1000}, .calls = 100};
    struct program fast = {three_lines, .samples = {1700, 2300}, .calls = 230};
    compare(slow, fast);
    assert_contains(written(diff_write_text), "A call of f is 2.3× faster (-57%): 17.4 ms");
    assert_string_equal(diff.notes[0].code, "unequal_work");
    assert_int_equal(line_pair(2, 2)->change.significance, CHANGE_SIGNIFICANT);
    assert_int_equal(line_pair(3, 3)->change.significance, CHANGE_NOISE);
    assert_false(diff_calls_grew_beyond(&diff, 0));
    compare(fast, slow);
    assert_true(diff_calls_grew_beyond(&diff, 100) && !diff_grew_beyond(&diff, 0));
}

static void test_more_calls_of_the_same_cost_blame_no_line(void **state)
{
    (void)state;
    compare((struct program){three_lines, .samples = {1500, 500}, .calls = 100},
            (struct program){three_lines, .samples = {3020, 980}, .calls = 200});
    assert_int_equal(changed_lines(), 0);
    assert_contains(written(diff_write_text), "But the runs did unequal work.");
}

static void test_lines_that_a_recording_lacks_are_noted_and_not_blamed(void **state)
{
    (void)state;
    compare((struct program){three_lines, .without_line = 1000},
            (struct program){three_lines, .samples = {500, 500}});
    assert_int_equal(arrlen(diff.lines), 0);
    assert_string_equal(diff.notes[0].code, "lines_on_one_side");
    compare((struct program){.samples = {500}}, (struct program){three_lines, .samples = {500}});
    assert_string_equal(diff.notes[0].code, "lines_by_number");
    compare((struct program){0}, (struct program){0});
    assert_null(strstr(written(diff_write_text), "nan"));
    assert_contains(written(diff_write_json), "\"change_percent\": null");
}

/* Each sample falls on one of 40 lines; the first has 30% of the time, and any extra. */
static struct program simulate(unsigned short seed[3], double extra)
{
    struct program program = {.text = NULL};
    int count = (int)(3000 * (1 + extra) * (0.98 + 0.04 * erand48(seed)));
    for (int i = 0; i < count; i++) {
        bool first = erand48(seed) * (1 + extra) < 0.3 + extra;
        program.samples[first ? 0 : 1 + (size_t)(pow(erand48(seed), 3) * (MOST_LINES - 1))]++;
    }
    return program;
}

static void test_chance_is_not_significant_and_a_slowdown_of_a_tenth_is(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    int false_alarms = 0, found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct program before = simulate(seed, 0);
        compare(before, simulate(seed, 0));
        false_alarms += changed_lines() > 0 || diff.total.significance != CHANGE_NOISE;
        compare(before, simulate(seed, 0.1));
        found += changed_lines() == 1 &&
                 line_pair(2, 2)->change.significance == CHANGE_SIGNIFICANT &&
                 diff_grew_beyond(&diff, 5);
    }
    assert_in_range(false_alarms, 0, 1);
    assert_in_range(found, TRIALS - 2, TRIALS);
}

static void test_no_line_is_aligned_twice_and_equal_lines_are_never_left_apart(void **state)
{
    (void)state;
    static char *const words[] = {"", "x+=1", "x+=2", "return", "}", "total=total+1"};
    unsigned short seed[3] = {4, 5, 6};
    for (int trial = 0; trial < 500; trial++) {
        char **lines[SIDES] = {0};
        for (enum side side = BEFORE; side < SIDES; side++)
            for (long i = nrand48(seed) % 20; i > 0; i--)
                arrput(lines[side], words[(size_t)nrand48(seed) % COUNT_OF(words)]);
        struct aligned_line *aligned = align_lines(lines[BEFORE], lines[AFTER]);
        int uses[20] = {0};
        for (size_t i = 0; i < arrlenu(lines[BEFORE]); i++) {
            if (aligned[i].after == UNALIGNED || !lines[AFTER])
                continue;
            assert_int_equal(uses[aligned[i].after]++, 0);
            assert_true(aligned[i].edited == (lines[BEFORE][i] != lines[AFTER][aligned[i].after]));
        }
        for (size_t i = 0; i < arrlenu(lines[BEFORE]); i++)
            for (size_t j = 0; aligned[i].after == UNALIGNED && j < arrlenu(lines[AFTER]); j++)
                assert_true(uses[j] || lines[BEFORE][i] != lines[AFTER][j]);
        free(aligned);
        arrfree(lines[BEFORE]);
        arrfree(lines[AFTER]);
    }
}

static void test_hostile_text_stays_text_in_every_format(void **state)
{
    (void)state;
    struct program program = {"def f():\n  '<script>\033[2J\xff'\n", "<script>\033]0;\"\n;",
                              "<script>\033", "/<script>\033[31m.py", .samples = {500}};
    struct program edited = program;
    edited.text = "def f():\n  '<script>\033[1J\xff'\n";
    edited.signature = "\033<script>";
    compare(program, edited);
    assert_true(line_pair(2, 2)->edited);
    assert_null(strpbrk(written(diff_write_text), "\033\xff"));
    assert_contains(printed, "<script>\\x1b[2J\\xff");
    assert_null(strpbrk(written(diff_write_json), "\033\xff"));
    assert_null(strpbrk(written(diff_write_html), "\033\xff"));
    assert_null(strstr(printed, "<script"));
    forget();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_lines_are_matched_by_text_through_insertions_moves_and_edits),
        RECORDING_TEST(test_a_line_that_lost_all_its_samples_is_not_called_removed),
        RECORDING_TEST(test_a_function_is_followed_to_other_types_or_a_copy_of_its_file),
        RECORDING_TEST(test_recordings_at_different_rates_are_compared_in_seconds),
        RECORDING_TEST(test_a_longer_recording_blames_no_line_but_one_that_stands_out),
        RECORDING_TEST(test_a_total_is_surer_of_a_busy_thread_than_of_short_bursts),
        RECORDING_TEST(test_compiling_is_on_no_line_and_may_vary_more_than_a_loop),
        RECORDING_TEST(test_a_rewritten_line_is_paired_with_the_one_it_replaced),
        RECORDING_TEST(test_a_line_that_took_over_a_stall_is_not_called_slower),
        RECORDING_TEST(test_windows_are_compared_as_rates),
        RECORDING_TEST(test_runs_of_a_set_time_are_compared_by_the_call),
        RECORDING_TEST(test_more_calls_of_the_same_cost_blame_no_line),
        RECORDING_TEST(test_lines_that_a_recording_lacks_are_noted_and_not_blamed),
        RECORDING_TEST(test_chance_is_not_significant_and_a_slowdown_of_a_tenth_is),
        RECORDING_TEST(test_no_line_is_aligned_twice_and_equal_lines_are_never_left_apart),
        RECORDING_TEST(test_hostile_text_stays_text_in_every_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
