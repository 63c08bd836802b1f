/* The symbols are as Numba 0.56 and 0.68 write them, with the long flags tag cut short. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/containers.h"
#include "code/numba/names.h"

#define TAGS "B2v1B8c8tJTIcFE"
#define F "_ZN8__main__1f" TAGS
#define PARFOR "_ZN13_3cdynamic_3e36__numba_parfor_gufunc_0x7f0123456789" TAGS "x"

static const struct example {
    const char *symbol, *debug_name, *text;
    enum function_role role;
    bool user;
} examples[] = {
#define USER(symbol, text)                                                                         \
    {                                                                                              \
        symbol, NULL, text, ROLE_NUMBA, true                                                       \
    }
    USER(F, "__main__.f()"),
    USER(F "5ArrayIhLi2E1C7mutable7alignedEd", "__main__.f(uint8[:, ::1], float64)"),
    USER(F "5ArrayIfLi2E1F8readonly7alignedE", "__main__.f(readonly float32[::1, :])"),
    USER(F "5ArrayI10complex128Li1E1A7mutable7alignedE", "__main__.f(complex128[:])"),
    USER(F "5ArrayIdLi0E1C7mutable7alignedE", "__main__.f(array(float64, 0d, C))"),
    USER(F "8UniTupleIxLi2EE5TupleIbvE", "__main__.f(UniTuple(int64, 2), Tuple(bool, none))"),
    USER(F "6RecordILi663EE12unicode_type", "__main__.f(Record#663, unicode_type)"),
    USER(F "23Literal_5bint_5d_283_29", "__main__.f(Literal[int](3))"),
    USER(F "30list_28int64_29_3civ_3dNone_3e", "__main__.f(list(int64))"),
    USER(F "N21omitted_28default_3d16_25_29E", "__main__.f(omitted(default=1.25))"),
    USER("_ZN1m7conv_2d12_3clocals_3e12_3clambda_3e" TAGS "x",
         "m.conv_2d.<locals>.<lambda>(int64)"),
    USER("_ZN1m15gr_c3_b6_c3_9fe" TAGS "x", "m.größe(int64)"),
    USER("_ZN11__mp_main__1f" TAGS "x", "__main__.f(int64)"),
    USER("_ZN11numba_tools1f" TAGS "x", "numba_tools.f(int64)"),
    USER("__ufunc__." F "d", "__main__.f(float64)"),
    USER("__gufunc__." PARFOR, "<parallel loop 0x7f0123456789>"),
    {"__gufunc__." PARFOR, F "d", "__main__.f(float64)", ROLE_NUMBA, true},
    {F "d", "f", "__main__.f(float64)", ROLE_NUMBA, true},
    {"_ZN7cpython8__main__1f" TAGS "d", NULL, "__main__.f [python wrapper](float64)", ROLE_DISPATCH,
     false},
    {"cfunc." F "d", "f", "__main__.f [cfunc wrapper](float64)", ROLE_DISPATCH, false},
    {"_ZN13_3cdynamic_3e13jit_wrapper_f" TAGS "d", NULL, "<dynamic>.jit_wrapper_f(float64)",
     ROLE_NUMBA, false},
    {"NRT_decref", NULL, "NRT_decref", ROLE_NUMBA, false},
    {"_ZN5numba2np4impl" TAGS "d", "impl", "numba.np.impl(float64)", ROLE_NUMBA, false},
    {"_ZN5numba6called2np5roundB2v0E", "np.round", "np.round", ROLE_NUMBA, false},
    {"_ZN13_3cdynamic_3e22__numba_array_expr_0x7" TAGS "d", NULL, "<array expression>", ROLE_NUMBA,
     false},
};

static void check(struct numba_name *name, const struct example *example)
{
    char *text = numba_name_format(name);
    assert_string_equal(text, example->text);
    assert_int_equal(name->role, example->role);
    assert_int_equal(name->user, example->user);
    free(text);
    numba_name_clear(name);
}

static void test_symbols_read_as_the_user_wrote_them(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct numba_name name;
        assert_true(numba_name_parse(examples[i].symbol, examples[i].debug_name, &name));
        check(&name, &examples[i]);
    }
}

static void test_a_perf_map_gives_back_the_same_names(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct numba_name name;
        assert_true(numba_name_parse_perf_map(examples[i].text, &name));
        check(&name, &examples[i]);
    }
}

static void test_other_runtimes_are_not_taken_for_numba(void **state)
{
    (void)state;
    static const char *const entries[] = {
        "JS:*foo /a.js:1:2",
        "LazyCompile:~f",
        "RegExp:a.b(c)",
        "py::f:/x.py",
        "Ljava/lang/String;::hashCode",
        "int java.lang.String.hashCode()",
        "java.lang.String.hashCode()",
        "org.app.Main.run(int, long)",
        "StubRoutines (1)",
        "Interpreter",
        "_ZN3foo3barEi",
        "",
    };
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct numba_name name;
        assert_false(numba_name_parse_perf_map(entries[i], &name));
    }
}

static void test_cut_and_deeply_nested_symbols_are_safe(void **state)
{
    (void)state;
    struct numba_name name;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        for (size_t length = 0; length < strlen(examples[i].symbol); length++) {
            char *cut = xstrndup(examples[i].symbol, length);
            bool parsed = numba_name_parse(cut, NULL, &name);
            assert_int_equal(parsed, name.name != NULL);
            numba_name_clear(&name);
            free(cut);
        }
    }
    static char nested[60000] = F;
    for (size_t at = strlen(F); at + 4 < sizeof(nested); at += 3)
        memcpy(nested + at, "1TI", sizeof("1TI"));
    assert_true(numba_name_parse(nested, NULL, &name));
    assert_null(name.signature);
    numba_name_clear(&name);
    assert_false(numba_name_parse("_ZN99999999999999999999999f", NULL, &name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_symbols_read_as_the_user_wrote_them),
        cmocka_unit_test(test_a_perf_map_gives_back_the_same_names),
        cmocka_unit_test(test_other_runtimes_are_not_taken_for_numba),
        cmocka_unit_test(test_cut_and_deeply_nested_symbols_are_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
