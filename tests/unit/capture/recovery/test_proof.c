#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "capture/recovery/proof.h"

#define WAVE "double f(double x) { return sin(x * 2.7) + 1; }"

struct compiled {
    char *bytes;
    size_t size;
};

/* In the large code model, as Numba's JIT compiles. */
static struct compiled compile(const char *source)
{
    char path[] = "/tmp/jitline-proof-XXXXXX";
    close(mkstemp(path));
    char *command = xasprintf("echo 'double sin(double), cos(double); %s' | "
                              "cc -O2 -fno-pic -mcmodel=large -c -x c - -o %s",
                              source, path);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c): the sources are ours
    struct compiled object;
    object.bytes = slurp_at(AT_FDCWD, path, 1 << 20, &object.size);
    unlink(path);
    free(command);
    return object;
}

static enum difference compare(const char *left, const char *right, const char *right_name)
{
    struct compiled a = compile(left), b = compile(right);
    struct image *live = image_new(a.bytes, a.size), *copy = image_new(b.bytes, b.size);
    enum difference difference = proof_compare(live, image_find_function(live, "f"), copy,
                                               image_find_function(copy, right_name));
    image_free(live);
    image_free(copy);
    free(a.bytes);
    free(b.bytes);
    return difference;
}

static void test_a_function_is_equal_wherever_it_and_its_constants_lie(void **state)
{
    (void)state;
    assert_int_equal(compare(WAVE, "double g(double x) { return cos(x) * 9.5; }" WAVE, "f"),
                     DIFFERENCE_NONE);
}

#define WITH(bytes) "void f(void) { __asm__(\".byte " bytes "\"); }"

static void test_only_the_unused_register_of_a_conversion_may_differ(void **state)
{
    (void)state;
    /* vcvtsi2sd xmm6, xmm8, rax, and then with xmm0 for xmm8, and with xmm7 for xmm6 */
    const char *live = WITH("0xc4,0xe1,0xbb,0x2a,0xf0");
    assert_int_equal(compare(live, WITH("0xc4,0xe1,0xfb,0x2a,0xf0"), "f"), DIFFERENCE_NONE);
    assert_int_equal(compare(live, WITH("0xc4,0xe1,0xbb,0x2a,0xf8"), "f"), DIFFERENCE_CODE);
    /* The same bytes as a number that is moved to eax */
    assert_int_equal(
        compare(WITH("0xb8,0xc4,0xe1,0xbb,0x2a"), WITH("0xb8,0xc4,0xe1,0xfb,0x2a"), "f"),
        DIFFERENCE_CODE);
}

static void test_each_kind_of_difference_is_found(void **state)
{
    (void)state;
    assert_int_equal(compare(WAVE, "double g(double x) { return sin(x * 2.7) + 1; }", "g"),
                     DIFFERENCE_NAME);
    assert_int_equal(compare(WAVE, "double f(double x) { return sin(x / 2.7) + 1; }", "f"),
                     DIFFERENCE_CODE);
    assert_int_equal(compare(WAVE, "double f(double x) { return cos(x * 2.7) + 1; }", "f"),
                     DIFFERENCE_CALLEE);
    assert_int_equal(compare(WAVE, "double f(double x) { return sin(x * 3.1) + 1; }", "f"),
                     DIFFERENCE_CONSTANT);
}

static void test_tables_are_compared_whole_and_through_pointers(void **state)
{
    (void)state;
#define TABLE(last)                                                                                \
    "static const int a[] = {1, 2, 3}, b[] = {4, 5, " last "};"                                    \
    "static const int *const rows[] = {a, b}; int f(int i, int j) { return rows[i][j]; }"
    assert_int_equal(compare(TABLE("6"), TABLE("6"), "f"), DIFFERENCE_NONE);
    assert_int_equal(compare(TABLE("6"), TABLE("7"), "f"), DIFFERENCE_CONSTANT);
}

static bool same_name(const char *left, const char *right)
{
    char *a = proof_lasting_name(left), *b = proof_lasting_name(right);
    bool same = strcmp(a, b) == 0;
    free(a);
    free(b);
    return same;
}

static void test_names_match_but_for_counters_and_addresses(void **state)
{
    (void)state;
    assert_true(same_name("_ZN1m1fB2v1B3abcEd", "_ZN1m1fB3v27B3abcEd"));
    assert_true(same_name("__gufunc__._ZN1m30__numba_parfor_gufunc_0x7f2be3B2v5Ed",
                          "__gufunc__._ZN1m30__numba_parfor_gufunc_0x55aa10B2v9Ed"));
    assert_false(same_name("_ZN1m1fB2v1B3abcEd", "_ZN1m1fB2v1B3abcEf"));
    assert_false(same_name("_ZN1m2f1B2v1B3abcEd", "_ZN1m2f2B2v1B3abcEd"));
    assert_false(same_name("_ZN1m1fB2v1B3abcEd", "cfunc._ZN1m1fB2v1B3abcEd"));
    assert_false(same_name("log2", "log10"));
}

static void test_a_damaged_object_is_refused_or_compared_safely(void **state)
{
    (void)state;
    struct compiled good = compile(WAVE);
    struct image *live = image_new(good.bytes, good.size);
    const struct image_symbol *function = image_find_function(live, "f");
    size_t refused = 0, unequal = 0;
    for (size_t at = 0; at < good.size; at++) {
        uint8_t *bytes = xmemdup(good.bytes, good.size);
        bytes[at] ^= 0xff;
        image_assign_addresses(bytes, good.size);
        struct image *copy = image_new(bytes, good.size);
        const struct image_symbol *other = copy ? image_find_function(copy, "f") : NULL;
        refused += !other;
        unequal += other && proof_compare(live, function, copy, other) != DIFFERENCE_NONE;
        image_free(copy);
        free(bytes);
    }
    assert_true(refused > 0);
    assert_true(unequal >= function->size + 2 * sizeof(double));
    image_free(live);
    free(good.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_function_is_equal_wherever_it_and_its_constants_lie),
        cmocka_unit_test(test_only_the_unused_register_of_a_conversion_may_differ),
        cmocka_unit_test(test_each_kind_of_difference_is_found),
        cmocka_unit_test(test_tables_are_compared_whole_and_through_pointers),
        cmocka_unit_test(test_names_match_but_for_counters_and_addresses),
        cmocka_unit_test(test_a_damaged_object_is_refused_or_compared_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
