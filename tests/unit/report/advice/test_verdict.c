#include "verdict_fixture.h"

static void test_the_gain_follows_amdahls_law_and_the_trigger_pays_for_compiling(void **state)
{
    (void)state;
    SAMPLES(40, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(20, SAMPLE_USER, job(2), compiler("compile"), user_line("overload", KIND_PYTHON, 5));
    SAMPLES(40, SAMPLE_USER, job(3), native("sort"));
    assert_verdict("compiling, compile:2 0.60 2.50x");
    assert_contains(print("text", "summary", EVERYTHING), "└ 60.0% compiling");
    assert_contains(printed, "1. job.py:2   Compiling takes 60% of CPU time. With cache=True");
}

static void test_loading_the_cache_is_no_reason_to_ask_for_one(void **state)
{
    (void)state;
    SAMPLES(100, SAMPLE_USER, job(2), compiler("numba.core.caching.Cache.load_overload"));
    SAMPLES(10, SAMPLE_USER, job(2), compiler("numba.core.dispatcher.Dispatcher.compile"));
    assert_verdict("loading");
    assert_null(strstr(print("text", "summary", EVERYTHING), "compiling"));
    assert_contains(printed, "└ 100.0% loading Numba's cache");
}

static void look_up_and_compile(void)
{
    SAMPLES(30, SAMPLE_USER, job(2), compiler("numba.core.caching.Cache.load_overload"));
    SAMPLES(69, SAMPLE_USER, job(2), compiler("numba.core.compiler.compile_extra"));
    SAMPLES(1, SAMPLE_USER, job(2), compiler("numba.core.caching.Cache.save_overload"));
}

static void test_a_miss_loads_nothing_and_is_no_reason_to_ask_for_a_cache(void **state)
{
    (void)state;
    look_up_and_compile();
    assert_contains(print("text", "summary", EVERYTHING), "└ 100.0% compiling");
    assert_contains(printed, "It was not in Numba's cache.");
    assert_null(strstr(printed, "cache=True"));
}

static void test_a_hit_beside_a_miss_is_still_loading(void **state)
{
    (void)state;
    look_up_and_compile();
    SAMPLES(100, SAMPLE_USER, job(3), compiler("numba.core.caching.Cache.load_overload"),
            compiler("numba.core.caching.CompileResultCacheImpl.rebuild"));
    assert_contains(print("text", "summary", EVERYTHING), "└ 50.0% loading Numba's cache");
}

static void test_serial_work_before_a_parallel_phase_counts_at_its_full_length(void **state)
{
    (void)state;
    measure_waits();
    SAMPLES(100, SAMPLE_USER, job(2), compiler("compile"));
    next_second(1);
    SAMPLES(100, SAMPLE_USER, job(3), native("gemm"));
    use_thread(11);
    SAMPLES(100, SAMPLE_USER, native("gemm"));
    assert_verdict("cpu, compile:2 0.33 2.00x");
}

static void test_a_parallel_phase_does_not_make_up_for_a_sleep(void **state)
{
    (void)state;
    measure_waits();
    SAMPLES(100, SAMPLE_USER, job(2), native("gemm"));
    for (int32_t tid = 11; tid < 18; tid++) {
        use_thread(tid);
        SAMPLES(100, SAMPLE_USER, native("gemm"));
    }
    thread = MAIN;
    for (uint64_t second = 1; second < 4; second++) {
        next_second(second);
        WAIT(1000, SAMPLE_WAIT_SLEEP, job(3));
    }
    assert_verdict("sleep, sleep:3 0.75 4.00x");
}

static void record_work_and_waiting_for_a_cpu(void)
{
    measure_waits();
    SAMPLES(30, SAMPLE_USER, job(2), native("sort"));
    WAIT(700, SAMPLE_WAIT_CPU, job(2));
    next_second(1);
    SAMPLES(30, SAMPLE_USER, job(2), native("sort"));
    WAIT(700, SAMPLE_WAIT_CPU, job(2));
}

static void test_a_busy_machine_is_not_the_programs_bound(void **state)
{
    (void)state;
    record_work_and_waiting_for_a_cpu();
    assert_verdict("cpu");
    assert_contains(print("text", "summary", EVERYTHING), "threads waited 1.40 s for one.");
    assert_null(strstr(printed, "Waits"));
}

static void test_a_quota_is_the_programs_bound(void **state)
{
    (void)state;
    record_work_and_waiting_for_a_cpu();
    uint32_t box = writer_add_container(writer, &(struct container_row){"web", "/web"});
    writer_add_throttling(writer, box, 1400 * NS_PER_MS);
    assert_verdict("cpu_quota");
    assert_contains(print("text", "summary", EVERYTHING), "quota: web for 1.40 s.");
    assert_contains(print("json", "", EVERYTHING), "\"throttled_s\": 1.4");
}

static void test_a_share_beside_a_line_is_that_lines_or_says_whose(void **state)
{
    (void)state;
    SAMPLES(23, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(22, SAMPLE_USER, job(3), compiler("compile"));
    SAMPLES(22, SAMPLE_USER, job(4), compiler("compile"));
    SAMPLES(33, SAMPLE_USER, job(5), native("sort"));
    assert_contains(print("text", "summary", EVERYTHING),
                    "job.py:2   Compiling takes 23% of CPU time on this line, and 67% in the whole "
                    "program.");
}

static void test_importing_and_exiting_are_not_the_interpreters_figure(void **state)
{
    (void)state;
    SAMPLES(35, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(30, SAMPLE_USER, job(3), standard("importlib._bootstrap._find_and_load"));
    SAMPLES(20, SAMPLE_USER, library("Py_FinalizeEx", KIND_NATIVE, ROLE_INTERPRETER));
    SAMPLES(15, SAMPLE_USER, job(4));
    assert_contains(print("text", "summary", EVERYTHING), "by compiling.");
    assert_contains(printed, "compiling 35%   importing 30%   exiting 20%   interpreter 15%");
    assert_contains(printed, "On no line\n  20.0%          exiting\n");
}

static void test_compiling_is_not_the_bound_beside_a_greater_figure(void **state)
{
    (void)state;
    SAMPLES(30, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(25, SAMPLE_USER, job(3), standard("importlib._bootstrap._find_and_load"));
    SAMPLES(45, SAMPLE_USER, job(4));
    assert_verdict("interpreter, python_loop:4 0.45 1.82x, compile:2 0.30 1.43x");
}

static void test_one_long_call_of_a_built_in_is_no_python_loop(void **state)
{
    (void)state;
    SAMPLES(200, SAMPLE_USER, job(2), library("list_sort_impl", KIND_NATIVE, ROLE_INTERPRETER));
    SAMPLES(1, SAMPLE_USER, job(2));
    assert_verdict("interpreter");
    assert_contains(print("text", "summary", EVERYTHING), "by Python's built-ins.");
    assert_contains(printed, "└ 99.5% built-ins");
}

static void test_a_category_keeps_its_findings_and_drops_the_others(void **state)
{
    (void)state;
    SAMPLES(300, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(50, SAMPLE_USER, job(3), user_line("body", KIND_NUMBA, 4));
    SAMPLES(50, SAMPLE_USER, job(3), user_line("body", KIND_NUMBA, 5), libc("malloc"));
    assert_verdict_of((struct query){.categories = 1 << CATEGORY_NUMBA},
                      "none, allocation:5 0.50 100.00x");
}

static void test_freeing_is_charged_to_the_one_line_that_allocates(void **state)
{
    (void)state;
    uint32_t release = library("NRT_decref", KIND_NUMBA, ROLE_NUMBA);
    SAMPLES(40, SAMPLE_USER, user_line("body", KIND_NUMBA, 2), libc("malloc"));
    SAMPLES(30, SAMPLE_USER, user_line("body", KIND_NUMBA, 4), release, libc("free"));
    SAMPLES(20, SAMPLE_USER, user_line("body", KIND_NUMBA, 4), release);
    SAMPLES(10, SAMPLE_USER, user_line("body", KIND_NUMBA, 5), release);
    assert_contains(print("text", "lines", EVERYTHING), "90.0%            2   a()");
    assert_contains(printed, "└ 50.0% freeing");
    assert_contains(printed, "└ 10.0% NRT_decref");
}

static void test_freeing_stays_where_it_is_if_several_lines_allocate(void **state)
{
    (void)state;
    SAMPLES(40, SAMPLE_USER, user_line("body", KIND_NUMBA, 2), libc("malloc"));
    SAMPLES(30, SAMPLE_USER, user_line("body", KIND_NUMBA, 3), libc("malloc"));
    SAMPLES(30, SAMPLE_USER, user_line("body", KIND_NUMBA, 4), libc("free"));
    assert_contains(print("text", "lines", EVERYTHING),
                    "4   c()\n                       └ 30.0% freeing");
}

static void test_waiting_for_pages_is_told_from_reading_a_file(void **state)
{
    (void)state;
    measure_waits();
    SAMPLES(900, SAMPLE_MAJOR_FAULT, job(2), native("memcpy"));
    WAIT(700, SAMPLE_WAIT_DISK, job(2), native("memcpy"));
    WAIT(300, SAMPLE_WAIT_DISK, job(3), native("read"));
    assert_verdict("swapping, swapping:2 0.70 3.33x, disk:3 0.30 1.43x");
    assert_contains(print("text", "lines", EVERYTHING), "0.700        900     2");
}

static void test_dispatch_is_no_finding_while_the_body_outweighs_it(void **state)
{
    (void)state;
    uint32_t dispatcher = library("Dispatcher_call", KIND_NATIVE, ROLE_DISPATCH);
    SAMPLES(30, SAMPLE_USER, job(2), dispatcher,
            library("PyLong_FromLong", KIND_NATIVE, ROLE_INTERPRETER));
    SAMPLES(70, SAMPLE_USER, job(2), dispatcher, user_line("body", KIND_NUMBA, 5));
    assert_verdict("cpu");
    assert_contains(print("text", "summary", EVERYTHING), "Numba 70%   dispatch 30%");
    assert_contains(printed, "└ 30.0% dispatch");
}

static void test_an_extensions_use_of_cpython_is_not_the_interpreting_of_its_caller(void **state)
{
    (void)state;
    uint32_t allocate = library("PyObject_Malloc", KIND_NATIVE, ROLE_INTERPRETER);
    SAMPLES(35, SAMPLE_USER, job(2), native("convert"), allocate);
    SAMPLES(25, SAMPLE_USER, job(2), native("convert"));
    SAMPLES(25, SAMPLE_USER, job(3), allocate);
    SAMPLES(15, SAMPLE_USER, job(3));
    assert_verdict("interpreter, python_loop:3 0.40 1.67x");
}

static void test_every_finding_is_given_with_the_greatest_gain_first(void **state)
{
    (void)state;
    SAMPLES(26, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(28, SAMPLE_SYS, job(3), kernel("ksys_write"));
    SAMPLES(22, SAMPLE_SYS, job(4), kernel("asm_exc_page_fault"));
    SAMPLES(24, SAMPLE_USER, job(5), library("Dispatcher_call", KIND_NATIVE, ROLE_DISPATCH));
    assert_verdict("system_calls, system_calls:3 0.28 1.39x, compile:2 0.26 1.35x, "
                   "dispatch:5 0.24 1.32x, page_faults:4 0.22 1.28x");
}

static void test_too_little_evidence_gives_no_verdict_and_no_finding(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, job(2), compiler("compile"));
    assert_verdict("none");
    assert_contains(print("text", "summary", EVERYTHING), "10% of the time: --waits shows why.");
}

static void test_memory_and_bytes_are_given_over_time_and_in_all(void **state)
{
    (void)state;
    SAMPLES(100, SAMPLE_USER, job(2));
    writer_add_usage(writer,
                     &(struct usage_row){PROCESS, 100000000, 100000000, 2000000, -1, -1, -1});
    next_second(1);
    writer_add_usage(writer,
                     &(struct usage_row){PROCESS, 700000000, 1500000000, 3000000, -1, -1, -1});
    next_second(2);
    writer_add_usage(writer, &(struct usage_row){PROCESS, 300000000, 1500000000, 0, -1, -1, -1});
    assert_contains(print("text", "summary", EVERYTHING), "peak RSS 1.5 GB ▂█▄   read 5.0 MB\n");
    assert_contains(print("json", "", EVERYTHING), "\"rss_bytes\": 700000000,");
    assert_contains(printed, "\"read_bytes\": 5000000,\n    \"written_bytes\": null,");
    struct query first = {.has_until = true, .until_ns = NS_PER_S};
    assert_contains(print("text", "summary", first), "peak RSS 100 MB   read 2.0 MB\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_the_gain_follows_amdahls_law_and_the_trigger_pays_for_compiling),
        RECORDING_TEST(test_loading_the_cache_is_no_reason_to_ask_for_one),
        RECORDING_TEST(test_a_miss_loads_nothing_and_is_no_reason_to_ask_for_a_cache),
        RECORDING_TEST(test_a_hit_beside_a_miss_is_still_loading),
        RECORDING_TEST(test_serial_work_before_a_parallel_phase_counts_at_its_full_length),
        RECORDING_TEST(test_a_parallel_phase_does_not_make_up_for_a_sleep),
        RECORDING_TEST(test_a_busy_machine_is_not_the_programs_bound),
        RECORDING_TEST(test_a_quota_is_the_programs_bound),
        RECORDING_TEST(test_a_share_beside_a_line_is_that_lines_or_says_whose),
        RECORDING_TEST(test_importing_and_exiting_are_not_the_interpreters_figure),
        RECORDING_TEST(test_compiling_is_not_the_bound_beside_a_greater_figure),
        RECORDING_TEST(test_one_long_call_of_a_built_in_is_no_python_loop),
        RECORDING_TEST(test_a_category_keeps_its_findings_and_drops_the_others),
        RECORDING_TEST(test_freeing_is_charged_to_the_one_line_that_allocates),
        RECORDING_TEST(test_freeing_stays_where_it_is_if_several_lines_allocate),
        RECORDING_TEST(test_waiting_for_pages_is_told_from_reading_a_file),
        RECORDING_TEST(test_dispatch_is_no_finding_while_the_body_outweighs_it),
        RECORDING_TEST(test_an_extensions_use_of_cpython_is_not_the_interpreting_of_its_caller),
        RECORDING_TEST(test_every_finding_is_given_with_the_greatest_gain_first),
        RECORDING_TEST(test_too_little_evidence_gives_no_verdict_and_no_finding),
        RECORDING_TEST(test_memory_and_bytes_are_given_over_time_and_in_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
