#include "recording_fixture.h"

#include <jansson.h>

#include "report/analysis/moment.h"
#include "report/analysis/source_text.h"

#define EVERYTHING ((struct query){0})

static const char halftone[] = "@njit\r\n"
                               "def dither(img):\r\n"
                               "    \"\"\"Dithers.\r\n"
                               "    In place.\"\"\"\r\n"
                               "    work = img.copy()\r\n"
                               "    # each pixel\r\n"
                               "    for x in range(9):\r\n"
                               "        new = np.round(x)\r\n"
                               "        unused = 2\r\n"
                               "    return work\r\n"
                               "\r\n"
                               "dither(image)\r\n";

static uint32_t dither_line(uint32_t line)
{
    uint32_t source = add_source("/app/halftone.py", halftone);
    struct function_row function = {
        "halftone.dither", "uint8[:, ::1]", KIND_NUMBA, ROLE_NUMBA, NULL, source, 1, 0};
    uint32_t id = writer_add_function(writer, &function);
    uint32_t code = writer_add_code(writer, &(struct code_row){.function = id});
    struct code_line_row lines[] = {{0, 0, id, source, 5},
                                    {1, 0, id, source, 7},
                                    {2, 0, id, source, 8},
                                    {3, 0, id, source, 10}};
    writer_set_code_lines(writer, code, lines, COUNT_OF(lines));
    return add_frame((struct frame_row){id, source, line, true, false});
}

/* 100 samples, so that a count is also a percentage. */
static void record_halftone(void)
{
    uint32_t python = library("eval", KIND_NATIVE, ROLE_INTERPRETER);
    uint32_t dispatch = library("Dispatcher_call", KIND_NATIVE, ROLE_DISPATCH);
    uint32_t source = add_source("/v/site-packages/numba/np/arraymath.py", NULL);
    struct function_row round = {.name = "np.round", .role = ROLE_NUMBA, .source = source};
    uint32_t rounding = add_frame(
        (struct frame_row){writer_add_function(writer, &round), source, 3792, false, false});
    SAMPLES(40, SAMPLE_USER, python, dispatch, dither_line(8));
    SAMPLES(12, SAMPLE_USER, python, dispatch, dither_line(8), rounding,
            library("rint", KIND_NATIVE, ROLE_NATIVE));
    SAMPLES(8, SAMPLE_SYS, python, dispatch, dither_line(5),
            library("asm_exc_page_fault", KIND_KERNEL, ROLE_SUPPORT));
    SAMPLES(2, SAMPLE_INTERRUPT, python, dispatch, dither_line(8),
            library("handle_irq", KIND_KERNEL, ROLE_SUPPORT));
    SAMPLES(3, SAMPLE_USER, python, dither_line(7), dither_line(7), dither_line(0));
    SAMPLES(25, SAMPLE_USER, python, library("compile", KIND_NATIVE, ROLE_COMPILE), python);
    SAMPLES(5, SAMPLE_USER, python, dispatch, library("malloc", KIND_NATIVE, ROLE_SUPPORT));
    SAMPLES(4, SAMPLE_USER, python);
    SAMPLES(1, SAMPLE_USER, python, library("sort", KIND_NATIVE, ROLE_NATIVE));
}

static void test_the_summary_annotates_the_hot_function(void **state)
{
    (void)state;
    record_halftone();
    assert_string_equal(
        print("text", "summary", EVERYTHING),
        "python halftone.py    1.0 s wall   0.90 s user   0.10 s sys   100 samples, 0 lost\n"
        "CPU-bound on 1 thread.   Numba 65%   compiling 25%   dispatch 5%   interpreter 4%   "
        "native 1%\n1.00 cores used\n\n"
        "halftone.py   dither(uint8[:, ::1])   63.0%\n"
        "   user    sys  line\n"
        "                   1   @njit\n"
        "                   2   def dither(img):\n"
        "          8.0%     5       work = img.copy()\n"
        "                           └ 8.0% page fault\n"
        "                   7       for x in range(9):\n"
        "  52.0%            8           new = np.round(x)\n"
        "                               └ 12.0% np.round   numba/np/arraymath.py:3792\n"
        "      -            9           unused = 2\n"
        "                  10       return work\n"
        "   3.0%            ?   (no line information)\n\n"
        "Other functions\n"
        "   user    sys\n"
        "   5.0%          malloc\n"
        "   4.0%          eval\n"
        "   1.0%          sort\n\n"
        "On no line\n"
        "  25.0%          compiling\n"
        "          2.0%   interrupts\n\n"
        "- no machine code (optimised away or merged)\n");
    assert_contains(print("text", "lines", EVERYTHING), "\n                   6       # each");
    assert_true(strstr(printed, "malloc   5.0%") < strstr(printed, "eval   4.0%"));
    assert_contains(print("text", "containers", EVERYTHING), "None of these processes");
    assert_contains(print("text", "functions", EVERYTHING),
                    "55.0%   8.0%    0.630  63.0%    0.630   halftone.dither(uint8[:, ::1])");
    assert_contains(print("text", "threads", EVERYTHING), "1.000       10       10   main");
}

static void test_json_has_exact_figures_and_null_for_the_unmeasured(void **state)
{
    (void)state;
    record_halftone();
    json_t *root = json_loads(print("json", "", EVERYTHING), 0, NULL);
    double numba, user, total, beneath;
    const char *source;
    assert_int_equal(json_unpack(root, "{s{sf} s[{ss sf sf sn s[{sf}]}]}", "categories", "numba",
                                 &numba, "lines", "source", &source, "user_s", &user, "total_s",
                                 &total, "wait_s", "beneath", "user_s", &beneath),
                     0);
    assert_string_equal(source, "        new = np.round(x)");
    assert_true(numba == 0.65 && user == 0.52 && total == 0.52 && beneath == 0.12);
    json_decref(root);
}

static void test_filters_and_raw_charging_select_the_right_samples(void **state)
{
    (void)state;
    record_halftone();
    uint32_t box = writer_add_container(writer, &(struct container_row){"web", "/d-abcdef1.scope"});
    uint32_t process = writer_add_process(writer, &(struct process_row){20, 1, "other", box, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 21, "worker", NULL});
    writer_add_interval(writer,
                        &(struct interval_row){.start_ns = NS_PER_S, .end_ns = 2 * NS_PER_S});
    add_sample((struct sample_row){.count = 7, .raw_leaf = library("raw", KIND_JIT, ROLE_NATIVE)},
               (uint32_t[]){library("late", KIND_JIT, ROLE_NATIVE), 0});

    struct query queries[5] = {{.has_since = true, .since_ns = NS_PER_S}};
    arrput(queries[1].pids, 20);
    arrput(queries[2].threads, "work*");
    arrput(queries[3].containers, "abcd");
    arrput(queries[4].functions, "la?e");
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        assert_string_equal(print("folded", "", queries[i]), "late 7\n");
    struct query file = {0};
    arrput(file.files, "np/*.py");
    assert_contains(print("text", "summary", file), " 100.0%            8");
    assert_string_equal(print("folded", "", (struct query){.categories = 1U << CATEGORY_COMPILE}),
                        "eval;compile;eval 25\n");
    assert_contains(print("folded", "", (struct query){.no_skid_correction = true}), "raw 7\n");
    assert_contains(print("text", "functions", (struct query){.no_roll_up = true}), "0.120   rint");
    assert_contains(print("text", "containers", EVERYTHING), "0.070   web");
}

static void test_idle_workers_are_told_apart_from_their_work(void **state)
{
    (void)state;
    uint32_t pool = library("gomp_barrier_wait", KIND_NATIVE, ROLE_IDLE_WORKER);
    SAMPLES(30, SAMPLE_USER, pool);
    SAMPLES(70, SAMPLE_USER, pool, dither_line(8));
    assert_contains(print("text", "summary", EVERYTHING), "Numba 100%");
    assert_contains(printed, "30.0%          idle workers");
    assert_contains(print("json", "", EVERYTHING), "\"idle_worker_s\": 0.3,");
}

static void test_a_target_s_text_stays_text(void **state)
{
    (void)state;
    SAMPLES(1, SAMPLE_USER, library("a;b\n\033[2J\xff\"", KIND_JIT, ROLE_NATIVE));
    writer_add_note(writer, "odd", "\033[2J");
    assert_string_equal(print("folded", "", EVERYTHING), "a:b\\x0a\\x1b[2J\\xff\" 1\n");
    for (const struct view *view = report_views; view->name; view++)
        assert_null(strpbrk(print("text", view->name, EVERYTHING), "\033\xff"));
    json_t *root = json_loads(print("json", "", EVERYTHING), 0, NULL);
    assert_non_null(root);
    json_decref(root);
}

static void test_source_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf#\r\nx = 'é'\r\n", "x = 'é'"},
        {"# coding: latin-1\rx = '\xe9'\r", "x = 'é'"},
        {"\f# a\fb\n\f\tx", "        x"},
        {"\n日本\tx", "日本    x"},
        {"# coding=euc_jp\n\xc6\xfc", "日"},
        {"# coding: nonsense\n\xe9", "\\xe9"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        add_source("a.py", cases[i][0]);
    finish();
    struct profile *profile = load(RECORDING);
    struct source_texts *texts = source_texts_new(profile);
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        char *line = source_line_plain(texts, i + 1, 2, TABS_EXPANDED);
        assert_string_equal(line, cases[i][1]);
        assert_null(source_line_plain(texts, i + 1, 3, TABS_KEPT));
        free(line);
    }
    source_texts_free(texts);
    profile_free(profile);
}

static void test_times_are_durations_times_of_day_or_rfc_3339(void **state)
{
    (void)state;
    setenv("TZ", "UTC", 1);
    tzset();
    int64_t start_ns = 1700000000 * NS_PER_S; /* on 2023-11-14 at 22:13:20 */
    struct span recorded = {start_ns, start_ns + NS_PER_S};
    struct moment since, until;
    struct query query = {0};
    assert_true(moment_parse("2023-11-14T23:13:21.5+01:00", &since));
    assert_true(moment_parse("22:14", &until));
    moment_set_range(&query, recorded, since, until, 1700000010);
    assert_int_equal(query.since_ns, 1500 * NS_PER_MS);
    assert_int_equal(query.until_ns, 40 * NS_PER_S);
    assert_false(moment_parse("25:00", &since));
    assert_false(moment_parse("2023-02-30T00:00:00Z", &since));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_the_summary_annotates_the_hot_function),
        RECORDING_TEST(test_json_has_exact_figures_and_null_for_the_unmeasured),
        RECORDING_TEST(test_filters_and_raw_charging_select_the_right_samples),
        RECORDING_TEST(test_idle_workers_are_told_apart_from_their_work),
        RECORDING_TEST(test_a_target_s_text_stays_text),
        RECORDING_TEST(test_source_reads_the_same_however_it_was_saved),
        RECORDING_TEST(test_times_are_durations_times_of_day_or_rfc_3339),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
