/* A day of pushing, a request each minute, on a clock of the test's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/retries.h"
#include "base/clock.h"
#include "base/containers.h"

#define MINUTE_NS (60 * NS_PER_S)

enum {
    REQUESTS = 24 * 60
};

static struct fate {
    unsigned tries;
    uint64_t first_wait_ns;
    bool is_delivered;
} fates[REQUESTS];

/* Returns the number of tries, once every request is done with. */
static unsigned simulate(enum delivery (*server)(unsigned request, uint64_t now_ns))
{
    memset(fates, 0, sizeof(fates));
    struct retries retries = {0};
    char **names = NULL;
    unsigned made = 0, tries = 0;
    for (uint64_t now = 1; made < REQUESTS || arrlen(names);) {
        assert_true(now < MINUTE_NS * REQUESTS * 2);
        if (made < REQUESTS && now >= made * MINUTE_NS)
            arrput(names, xasprintf("%04u", made++));
        struct turn turn = retries_next(&retries, names, now);
        if (!turn.name) {
            uint64_t until_next = made < REQUESTS ? made * MINUTE_NS - now : UINT64_MAX;
            now += turn.wait_ns < until_next ? turn.wait_ns : until_next;
            continue;
        }
        unsigned request = (unsigned)strtoul(turn.name, NULL, 10);
        if (!fates[request].tries++)
            fates[request].first_wait_ns = now - request * MINUTE_NS;
        tries++;
        enum delivery delivery = server(request, now += NS_PER_MS);
        fates[request].is_delivered = delivery == DELIVERED;
        if (!retries_note(&retries, turn.name, delivery, 0, now))
            continue;
        size_t place = 0;
        while (names[place] != turn.name)
            place++;
        free(names[place]);
        arrdel(names, place);
    }
    arrfree(names);
    retries_free(&retries);
    return tries;
}

static enum delivery always_throttle(unsigned request, uint64_t now_ns)
{
    (void)request, (void)now_ns;
    return THROTTLED;
}

/* The server may take the other series of each, so they must not fall behind. */
static void test_requests_that_are_all_throttled_are_tried_at_once_and_a_few_times(void **state)
{
    (void)state;
    assert_int_equal(simulate(always_throttle), REQUESTS * MOST_STRIKES);
    for (unsigned i = 0; i < REQUESTS; i++)
        assert_true(fates[i].first_wait_ns < NS_PER_S);
}

static enum delivery choke_on_one(unsigned request, uint64_t now_ns)
{
    (void)now_ns;
    return request == 3 ? TRY_LATER : DELIVERED;
}

static void test_a_request_that_alone_always_fails_is_given_up(void **state)
{
    (void)state;
    simulate(choke_on_one);
    assert_in_range(fates[3].tries, MOST_STRIKES, 40);
    for (unsigned i = 0; i < REQUESTS; i++)
        assert_true(fates[i].is_delivered == (i != 3) && fates[i].first_wait_ns < 3 * MINUTE_NS);
}

static enum delivery down_for_ten_hours(unsigned request, uint64_t now_ns)
{
    (void)request;
    return now_ns > 5 * MINUTE_NS && now_ns < 605 * MINUTE_NS ? TRY_LATER : DELIVERED;
}

static void test_an_outage_costs_no_request_and_few_tries(void **state)
{
    (void)state;
    assert_in_range(simulate(down_for_ten_hours), REQUESTS, REQUESTS + 310);
    for (unsigned i = 0; i < REQUESTS; i++)
        assert_true(fates[i].is_delivered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_requests_that_are_all_throttled_are_tried_at_once_and_a_few_times),
        cmocka_unit_test(test_a_request_that_alone_always_fails_is_given_up),
        cmocka_unit_test(test_an_outage_costs_no_request_and_few_tries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
