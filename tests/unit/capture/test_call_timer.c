/* Timing and estimating calls, on simulated threads whose truth is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/containers.h"
#include "capture/calls/timer.h"
#include "report/analysis/call_estimate.h"

#define PERIOD_NS 1001001
#define HIT_NS 10000
#define TURN_EVERY_NS (200 * NS_PER_MS)
#define TURN_HITS 25

/* A thread that calls a function, does something else, and so on. */
struct thread {
    uint64_t call_ns, between_ns, seconds;
    double spread; /* each call's length is off by up to this part */
};

struct outcome {
    struct call_estimate estimate;
    double calls;
};

static struct outcome simulate(struct thread thread)
{
    unsigned short seed[3] = {7, 8, 9};
    struct call_timer timer = {0};
    struct call_row *rows = NULL;
    struct outcome outcome = {0};
    uint64_t now = NS_PER_S, tick = now + PERIOD_NS, next_turn = now, armed_ns = 0, sampled_ns = 0;
    for (unsigned hits_left = 0; now < (thread.seconds + 1) * NS_PER_S; outcome.calls++) {
        double factor = 1 + thread.spread * (2 * erand48(seed) - 1);
        uint64_t length = (uint64_t)((double)thread.call_ns * factor);
        if (!hits_left && now >= next_turn) {
            hits_left = TURN_HITS;
            armed_ns = now;
        }
        if (hits_left) {
            timer_add_hit(&timer, (struct hit){now, now - armed_ns});
            length += HIT_NS;
        }
        if (hits_left && !--hits_left) {
            timer_stop(&timer);
            arrput(rows, timer_take_row(&timer));
            next_turn = now + TURN_EVERY_NS;
        }
        uint64_t returned = now + length;
        for (now = returned + thread.between_ns; tick < now; tick += PERIOD_NS) {
            timer_add_sample(&timer, tick, PERIOD_NS, tick<returned, hits_left> 0);
            sampled_ns += tick < returned ? PERIOD_NS : 0;
        }
    }
    timer_stop(&timer);
    arrput(rows, timer_take_row(&timer));
    struct timed_calls *timed = NULL;
    array_each (row, rows) {
        row->hit_cost_ns = HIT_NS;
        arrput(timed, ((struct timed_calls){.row = *row}));
    }
    outcome.estimate = call_estimate(timed, (double)sampled_ns, PERIOD_NS);
    arrfree(timed);
    arrfree(rows);
    return outcome;
}

static void test_calls_of_any_length_and_share_are_counted_within_a_twentieth(void **state)
{
    (void)state;
    for (uint64_t call_ns = 100000; call_ns <= 100 * NS_PER_MS; call_ns *= 10) {
        for (uint64_t thirds = 0; thirds <= 6; thirds += 2) {
            struct outcome outcome =
                simulate((struct thread){call_ns, call_ns * thirds / 3, 20, 0.3});
            if (fabs(outcome.estimate.count / outcome.calls - 1) > 0.05)
                fail_msg("%.0f of %.0f calls of %ju ns, %ju thirds of that apart",
                         outcome.estimate.count, outcome.calls, call_ns, thirds);
        }
    }
}

static void test_calls_that_are_too_brief_or_too_few_have_no_count(void **state)
{
    (void)state;
    struct call_estimate brief = simulate((struct thread){2000, 1000, 2, 0}).estimate;
    assert_true(brief.count == 0 && brief.are_tiny);
    struct call_estimate few = simulate((struct thread){NS_PER_S, 0, 2, 0}).estimate;
    assert_true(few.count == 0 && !few.are_tiny);
}

static void test_a_call_under_way_at_either_end_of_a_turn_is_not_timed(void **state)
{
    (void)state;
    struct call_timer timer = {0};
    for (uint64_t time = 1; time <= 12; time++) {
        if (time == 4 || time == 9)
            timer_add_hit(&timer, (struct hit){time, time});
        timer_add_sample(&timer, time, 1, true, true);
    }
    timer_stop(&timer);
    struct call_row row = timer_take_row(&timer);
    assert_int_equal(row.calls, 1);
    assert_int_equal(row.timed_ns, 5);
    assert_int_equal(row.clock_ns, 5);
    assert_int_equal(row.ns, 12);
}

static void test_turns_in_step_with_the_sampling_are_not_taken_for_bursts(void **state)
{
    (void)state;
    /* Each second has 200 calls of 1.5 ms in cycles of 2 ms, but no turn has a sample outside. */
    struct call_row row = {.last_ns = NS_PER_S,
                           .ns = 300 * NS_PER_MS,
                           .thread_ns = 400 * NS_PER_MS,
                           .calls = 12,
                           .timed_ns = 24 * NS_PER_MS,
                           .timed_thread_ns = 24 * NS_PER_MS,
                           .clock_ns = 24 * NS_PER_MS,
                           .gap_ns = 2 * NS_PER_MS};
    struct timed_calls *rows = NULL;
    for (int second = 0; second < 30; second++)
        arrput(rows, ((struct timed_calls){row, .origin_ns = (double)second * NS_PER_S}));
    assert_float_equal(call_estimate(rows, 30 * (double)row.ns, NS_PER_MS).count, 6000, 1);
    arrfree(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calls_of_any_length_and_share_are_counted_within_a_twentieth),
        cmocka_unit_test(test_calls_that_are_too_brief_or_too_few_have_no_count),
        cmocka_unit_test(test_a_call_under_way_at_either_end_of_a_turn_is_not_timed),
        cmocka_unit_test(test_turns_in_step_with_the_sampling_are_not_taken_for_bursts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
