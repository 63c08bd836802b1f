/* Which waits hold a program up, and which are those of threads with no work. */
#include "verdict_fixture.h"

/* The rest of a wait that began in an earlier second. */
#define STILL_WAITING(what, ...)                                                                   \
    add_sample((struct sample_row){.kind = (what), .ns = NS_PER_S}, (uint32_t[]){__VA_ARGS__, 0})

/* In a program's own executable, which has symbols but no source. */
static uint32_t program(const char *name)
{
    struct function_row function = {
        .name = name, .kind = KIND_NATIVE, .role = ROLE_NATIVE, .object = "/usr/bin/server"};
    return add_frame(
        (struct frame_row){.function = writer_add_function(writer, &function), .user = true});
}

static void test_joining_a_thread_does_not_hide_what_it_waits_for(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_LOCK, job(2), standard("threading.Thread.join"));
    use_thread(11);
    WAIT(900, SAMPLE_WAIT_NETWORK, job(3));
    for (int32_t tid = 12; tid < 20; tid++) {
        use_thread(tid);
        WAIT(1000, SAMPLE_WAIT_LOCK, job(4), standard("queue.Queue.get"),
             standard("threading.Condition.wait"));
    }
    assert_verdict("network, network:3 0.90 10.00x");
    assert_contains(print("text", "summary", EVERYTHING),
                    "Waits\n"
                    "    0.900 s  net/pipe  job.py:3   b()   in thread worker\n"
                    "    1.000 s  lock      job.py:2   a()\n"
                    "    8.000 s  idle ");
    assert_contains(print("text", "threads", EVERYTHING), "8.000       10        8   idle threads");
    assert_contains(print("text", "lines", EVERYTHING), "└ waits: 8.000 s lock");
}

static void test_an_event_loop_is_idle_and_gets_no_advice(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_NETWORK, job(2), standard("asyncio.base_events.BaseEventLoop._run_once"),
         standard("selectors.EpollSelector.select"), libc("epoll_wait"));
    assert_verdict("idle");
    assert_contains(print("text", "summary", EVERYTHING), "1.000 s  idle      job.py:2");
}

static void test_one_socket_with_a_timeout_is_the_network(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_NETWORK, job(2), standard("socket.SocketIO.readinto"), libc("poll"));
    assert_verdict("network, network:2 1.00 100.00x");
}

static void test_a_server_whose_handlers_take_turns_to_wait_is_not_idle(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_NETWORK, job(2), standard("socket.socket.accept"), libc("accept4"));
    for (int32_t tid = 11; tid < 20; tid++) {
        use_thread(tid);
        WAIT(100, SAMPLE_WAIT_NETWORK, job(3), libc("recv"));
    }
    assert_verdict("waiting");
}

static void test_a_heartbeat_is_not_blamed_for_the_main_threads_wait(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_NETWORK, job(2), libc("recv"));
    use_thread(11);
    WAIT(1000, SAMPLE_WAIT_SLEEP, job(3));
    assert_verdict("network, network:2 1.00 100.00x");
}

static void test_polling_for_a_worker_is_not_blamed_for_its_wait(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_SLEEP, job(2));
    use_thread(11);
    SAMPLES(40, SAMPLE_USER, job(4), native("parse"));
    WAIT(600, SAMPLE_WAIT_DISK, job(3));
    assert_verdict("disk, disk:3 0.60 2.50x");
}

static void test_a_launchers_join_and_a_runtimes_threads_rank_nowhere(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_LOCK, program("main"), native("CallJavaMainInNewThread"));
    use_thread(11);
    SAMPLES(15, SAMPLE_USER, program("Calculator.main"));
    WAIT(850, SAMPLE_WAIT_TIMED_LOCK, program("Calculator.main"), native("JVM_Sleep"),
         libc("pthread_cond_timedwait"));
    use_thread(12);
    WAIT(1000, SAMPLE_WAIT_TIMED_LOCK, native("WatcherThread::run"),
         libc("pthread_cond_timedwait"));
    assert_verdict("waiting");
    assert_contains(print("text", "summary", EVERYTHING), "0.850 s  lock      JVM_Sleep");
    assert_null(strstr(printed, "CallJavaMain"));
    assert_null(strstr(printed, "WatcherThread"));
}

static void test_a_poll_of_unknown_purpose_is_described_by_its_callers(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_NETWORK, program("PostmasterMain"), program("LockRelationOid"),
         program("LockAcquireExtended"), program("ProcSleep"), program("WaitLatch"),
         program("WaitEventSetWait"), libc("epoll_wait"));
    assert_verdict("waiting");
    assert_contains(print("text", "summary", EVERYTHING), "events    WaitEventSetWait");
    assert_contains(printed, "← WaitLatch ← ProcSleep ← LockAcquireExtended");
    assert_null(strstr(printed, "net"));
}

static void record_two_threads_on_locks(enum sample_kind kind)
{
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_LOCK, job(2), standard("threading.Thread.join"));
    use_thread(11);
    STILL_WAITING(kind, job(4));
    use_thread(12);
    STILL_WAITING(kind, job(3));
}

static void test_locks_that_no_thread_can_release_are_a_deadlock(void **state)
{
    (void)state;
    record_two_threads_on_locks(SAMPLE_WAIT_LOCK);
    assert_verdict("lock, deadlock:3 1.00 0.00x, deadlock:4 1.00 0.00x");
    assert_null(strstr(print("text", "summary", EVERYTHING), "idle"));
    assert_contains(print("json", "", EVERYTHING), "\"max_speedup\": null");
}

static void test_locks_with_timeouts_are_no_deadlock(void **state)
{
    (void)state;
    record_two_threads_on_locks(SAMPLE_WAIT_TIMED_LOCK);
    assert_null(strstr(print("json", "", EVERYTHING), "deadlock"));
}

static void test_a_sleeper_may_hold_the_locks_or_not_so_nothing_is_diagnosed(void **state)
{
    (void)state;
    record_two_threads_on_locks(SAMPLE_WAIT_LOCK);
    use_thread(13);
    WAIT(1000, SAMPLE_WAIT_SLEEP, job(5));
    assert_verdict("waiting");
}

static void test_no_gain_is_beyond_what_the_cpus_allow(void **state)
{
    (void)state;
    measure_waits();
    writer_add_interval(writer, &(struct interval_row){.start_ns = NS_PER_S,
                                                       .end_ns = 2 * NS_PER_S,
                                                       .blocked_ns = 600 * NS_PER_MS});
    /* 3.2 s of work take 0.4 s on 8 CPUs, however long the threads queue for them. */
    for (int32_t tid = 11; tid < 11 + 320; tid++) {
        use_thread(tid);
        SAMPLES(1, SAMPLE_USER, job(2), native("sort"));
        WAIT(390, SAMPLE_WAIT_CPU, job(2));
        WAIT(600, SAMPLE_WAIT_SLEEP, job(3));
    }
    assert_verdict("sleep, sleep:3 0.60 2.50x");
}

static void test_threads_that_sleep_in_turn_never_block_the_program(void **state)
{
    (void)state;
    measure_waits();
    writer_add_interval(writer,
                        &(struct interval_row){.start_ns = NS_PER_S, .end_ns = 2 * NS_PER_S});
    for (int32_t tid = 11; tid < 15; tid++) {
        use_thread(tid);
        SAMPLES(25, SAMPLE_USER, job(2), native("sort"));
        WAIT(750, SAMPLE_WAIT_SLEEP, job(3));
    }
    assert_verdict("cpu");
}

static void test_waiting_for_a_person_to_type_is_not_the_network(void **state)
{
    (void)state;
    measure_waits();
    uint32_t source = add_source("/app/ask.py", "name = input('Who? ')\n");
    struct function_row ask = {
        .name = "ask", .kind = KIND_PYTHON, .role = ROLE_INTERPRETER, .source = source};
    WAIT(1000, SAMPLE_WAIT_NETWORK,
         add_frame((struct frame_row){writer_add_function(writer, &ask), source, 1, true, false}),
         libc("read"));
    assert_verdict("waiting");
}

static void test_a_stopped_process_says_so(void **state)
{
    (void)state;
    measure_waits();
    WAIT(1000, SAMPLE_WAIT_STOPPED, job(2));
    assert_verdict("stopped");
    assert_contains(print("text", "summary", EVERYTHING), "1.000 s  stopped   job.py:2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_joining_a_thread_does_not_hide_what_it_waits_for),
        RECORDING_TEST(test_an_event_loop_is_idle_and_gets_no_advice),
        RECORDING_TEST(test_one_socket_with_a_timeout_is_the_network),
        RECORDING_TEST(test_a_server_whose_handlers_take_turns_to_wait_is_not_idle),
        RECORDING_TEST(test_a_heartbeat_is_not_blamed_for_the_main_threads_wait),
        RECORDING_TEST(test_polling_for_a_worker_is_not_blamed_for_its_wait),
        RECORDING_TEST(test_a_launchers_join_and_a_runtimes_threads_rank_nowhere),
        RECORDING_TEST(test_a_poll_of_unknown_purpose_is_described_by_its_callers),
        RECORDING_TEST(test_locks_that_no_thread_can_release_are_a_deadlock),
        RECORDING_TEST(test_locks_with_timeouts_are_no_deadlock),
        RECORDING_TEST(test_a_sleeper_may_hold_the_locks_or_not_so_nothing_is_diagnosed),
        RECORDING_TEST(test_no_gain_is_beyond_what_the_cpus_allow),
        RECORDING_TEST(test_threads_that_sleep_in_turn_never_block_the_program),
        RECORDING_TEST(test_waiting_for_a_person_to_type_is_not_the_network),
        RECORDING_TEST(test_a_stopped_process_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
