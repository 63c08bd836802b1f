/* Steady growth, and the shapes that must not pass for it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "report/history/growth.h"

#define READINGS 120

static double rate_of(double (*bytes_at)(int second))
{
    struct reading readings[READINGS];
    for (int second = 0; second < READINGS; second++)
        readings[second] = (struct reading){second, bytes_at(second)};
    return growth_of(readings, READINGS).per_s;
}

static double leak(int second)
{
    return 2e6 * second;
}

static double leak_under_temporaries(int second)
{
    return leak(second) + (second % 7 ? 900e6 : 0);
}

static double late_leak(int second)
{
    return second < 60 ? 0 : leak(second - 60);
}

static double leak_freed_on_return(int second)
{
    return second < READINGS - 3 ? leak(second) : 0;
}

static void a_leak_has_its_rate(void **state)
{
    (void)state;
    assert_float_equal(rate_of(leak), 2e6, 1e4);
    assert_float_equal(rate_of(leak_under_temporaries), 2e6, 1e4);
    assert_float_equal(rate_of(late_leak), 2e6, 1e4);
    assert_float_equal(rate_of(leak_freed_on_return), 2e6, 1e4);
}

static double two_teeth(int second)
{
    return leak(second % 60);
}

static double cache_that_fills(int second)
{
    return leak(second < 70 ? second : 70);
}

static double one_step(int second)
{
    return second < 50 ? 1e6 : 500e6;
}

static double nothing(int second)
{
    return 0 * second;
}

static void what_stops_or_falls_has_none(void **state)
{
    (void)state;
    assert_true(rate_of(two_teeth) == 0);
    assert_true(rate_of(cache_that_fills) == 0);
    assert_true(rate_of(one_step) == 0);
    assert_true(rate_of(nothing) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_has_its_rate),
        cmocka_unit_test(what_stops_or_falls_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
