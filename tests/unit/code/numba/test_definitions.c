#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "code/numba/definitions.h"

static int set_up(void **state)
{
    *state = definitions_new();
    return 0;
}

static int tear_down(void **state)
{
    definitions_free(*state);
    return 0;
}

/* `mangled` is a symbol with %d for its compile counter. */
static uint32_t number(void **state, const char *mangled, int counter, struct definition seen)
{
    char symbol[128];
    struct numba_name name;
    snprintf(symbol, sizeof(symbol), mangled, counter);
    assert_true(numba_name_parse(symbol, NULL, &name));
    seen.name = &name;
    uint32_t found = definitions_number(*state, &seen);
    numba_name_clear(&name);
    return found;
}

#define OF_FLOAT "_ZN8__main__1fB2v%dEd"
#define OF_INTEGER "_ZN8__main__1fB2v%dEx"
#define CLOSURE "_ZN8__main__4make12_3clocals_3e1fB2v%dEd"
#define IN(process) ((struct definition){.pid = (process)})

static void test_a_function_compiled_again_in_one_process_is_a_new_definition(void **state)
{
    assert_int_equal(number(state, OF_FLOAT, 1, IN(10)), 0);
    assert_int_equal(number(state, OF_INTEGER, 2, IN(10)), 0);
    assert_int_equal(number(state, OF_FLOAT, 3, IN(10)), 1);
    assert_int_equal(number(state, OF_FLOAT, 1, IN(10)), 0);
}

static void test_workers_share_definitions_whatever_their_order_of_compiling(void **state)
{
    assert_int_equal(number(state, OF_FLOAT, 1, IN(10)), 0);
    assert_int_equal(number(state, OF_FLOAT, 2, IN(10)), 1);
    assert_int_equal(number(state, OF_FLOAT, 7, IN(11)), 0);
    assert_int_equal(number(state, OF_FLOAT, 2, IN(12)), 1);
}

static void test_with_text_the_place_decides(void **state)
{
    struct definition seen = {.path = "/a.py", .source = 1, .first_line = 5, .has_text = true};
    assert_int_equal(number(state, OF_FLOAT, 1, seen), 0);
    assert_int_equal(number(state, OF_FLOAT, 2, seen), 0);
    seen.first_line = 9;
    assert_int_equal(number(state, OF_FLOAT, 3, seen), 1);
    seen.source = 2;
    assert_int_equal(number(state, OF_FLOAT, 4, seen), 2);
}

static void test_the_closures_of_one_factory_are_one_function(void **state)
{
    assert_int_equal(number(state, CLOSURE, 1, IN(10)), 0);
    assert_int_equal(number(state, CLOSURE, 2, IN(10)), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_function_compiled_again_in_one_process_is_a_new_definition),
        TEST(test_workers_share_definitions_whatever_their_order_of_compiling),
        TEST(test_with_text_the_place_decides),
        TEST(test_the_closures_of_one_factory_are_one_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
