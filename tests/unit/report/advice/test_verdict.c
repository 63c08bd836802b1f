#include "recording_fixture.h"

#include "report/advice/verdict.h"

#define EVERYTHING ((struct query){0})
#define WAIT(milliseconds, what, ...)                                                              \
    add_sample((struct sample_row){.kind = (what), .count = 1, .ns = (milliseconds)*NS_PER_MS},    \
               (uint32_t[]){__VA_ARGS__, 0})

/* The fixture's process and main thread. At its rate, a sample is 10 ms. */
enum {
    PROCESS = 1,
    MAIN = 1
};

static uint32_t user_line(const char *name, enum function_kind kind, uint32_t line)
{
    uint32_t source = add_source("/app/job.py", "def job():\n  a()\n  b()\n  c()\n  d()\n");
    enum function_role role = kind == KIND_PYTHON ? ROLE_INTERPRETER : ROLE_NUMBA;
    struct function_row function = {.name = name, .kind = kind, .role = role, .source = source};
    return add_frame(
        (struct frame_row){writer_add_function(writer, &function), source, line, true, false});
}

static uint32_t job(uint32_t line)
{
    return user_line("job", KIND_PYTHON, line);
}

static uint32_t native(const char *name)
{
    return library(name, KIND_NATIVE, ROLE_NATIVE);
}

static uint32_t kernel(const char *name)
{
    return library(name, KIND_KERNEL, ROLE_SUPPORT);
}

static uint32_t compiler(const char *name)
{
    return library(name, KIND_PYTHON, ROLE_COMPILE);
}

static void measure_waits(void)
{
    struct capture_row capture = test_capture;
    capture.cpus = 8;
    capture.measured_waits = capture.measured_faults = true;
    writer_set_capture(writer, &capture);
}

static void use_thread(int32_t tid)
{
    thread = writer_add_thread(writer, &(struct thread_row){PROCESS, tid, "worker", NULL});
}

static void next_second(uint64_t start)
{
    writer_add_interval(
        writer, &(struct interval_row){.start_ns = start * NS_PER_S, (start + 1) * NS_PER_S});
}

/* The bound, then each finding's code, line, share and gain. */
static void assert_verdict(const char *expected)
{
    finish();
    struct profile *profile = load(RECORDING);
    struct tally *tally = tally_build(profile, &EVERYTHING);
    struct verdict *verdict = verdict_build(tally, &EVERYTHING);
    char found[256];
    int length = snprintf(found, sizeof(found), "%s", verdict->bound ? verdict->bound : "none");
    array_each (finding, verdict->findings)
        length += snprintf(found + length, sizeof(found) - (size_t)length, ", %s:%u %.2f %.2fx",
                           finding->code, finding->line, finding->share, finding->speedup);
    verdict_free(verdict);
    tally_free(tally);
    profile_free(profile);
    assert_string_equal(found, expected);
}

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
    assert_verdict("compiling");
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

static void test_joining_a_thread_does_not_hide_what_it_waits_for(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_LOCK, job(2));
    use_thread(11);
    WAIT(900, SAMPLE_WAIT_NETWORK, job(3));
    for (int32_t tid = 12; tid < 20; tid++) {
        use_thread(tid);
        WAIT(1000, SAMPLE_WAIT_LOCK, job(4));
    }
    assert_verdict("network, network:3 0.90 10.00x");
    assert_contains(print("text", "summary", EVERYTHING), "Waits\n"
                                                          "    1.000 s  lock      job.py:2   a()\n"
                                                          "    0.900 s  net/pipe  job.py:3   b()\n"
                                                          "    8.000 s  idle ");
    assert_contains(print("text", "threads", EVERYTHING), "8.000       10        8   idle threads");
    assert_contains(print("text", "lines", EVERYTHING), "└ waits: 8.000 s lock");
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
    SAMPLES(40, SAMPLE_USER, job(3), allocate);
    assert_verdict("interpreter, python_loop:3 0.40 1.67x");
}

static void test_only_the_three_greatest_gains_are_given(void **state)
{
    (void)state;
    SAMPLES(26, SAMPLE_USER, job(2), compiler("compile"));
    SAMPLES(28, SAMPLE_SYS, job(3), kernel("ksys_write"));
    SAMPLES(22, SAMPLE_SYS, job(4), kernel("asm_exc_page_fault"));
    SAMPLES(24, SAMPLE_USER, job(5), library("Dispatcher_call", KIND_NATIVE, ROLE_DISPATCH));
    assert_verdict("system_calls, system_calls:3 0.28 1.39x, compile:2 0.26 1.35x, "
                   "dispatch:5 0.24 1.32x");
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
    writer_add_usage(writer, &(struct usage_row){PROCESS, 100000000, 100000000, 2000000, -1});
    next_second(1);
    writer_add_usage(writer, &(struct usage_row){PROCESS, 700000000, 1500000000, 3000000, -1});
    next_second(2);
    writer_add_usage(writer, &(struct usage_row){PROCESS, 300000000, 1500000000, 0, -1});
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
        RECORDING_TEST(test_serial_work_before_a_parallel_phase_counts_at_its_full_length),
        RECORDING_TEST(test_a_parallel_phase_does_not_make_up_for_a_sleep),
        RECORDING_TEST(test_a_busy_machine_is_not_the_programs_bound),
        RECORDING_TEST(test_a_quota_is_the_programs_bound),
        RECORDING_TEST(test_joining_a_thread_does_not_hide_what_it_waits_for),
        RECORDING_TEST(test_waiting_for_pages_is_told_from_reading_a_file),
        RECORDING_TEST(test_dispatch_is_no_finding_while_the_body_outweighs_it),
        RECORDING_TEST(test_an_extensions_use_of_cpython_is_not_the_interpreting_of_its_caller),
        RECORDING_TEST(test_only_the_three_greatest_gains_are_given),
        RECORDING_TEST(test_too_little_evidence_gives_no_verdict_and_no_finding),
        RECORDING_TEST(test_memory_and_bytes_are_given_over_time_and_in_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
