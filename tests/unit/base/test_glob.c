#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fnmatch.h>
#include <string.h>

#include "base/glob.h"

static void test_a_character_may_have_several_bytes(void **state)
{
    (void)state;
    assert_true(glob_matches("gr??e", "größe"));
    assert_false(glob_matches("gr????e", "größe"));
    assert_true(glob_matches("?算?", "計算🙂"));
    assert_false(glob_matches("*??", "算"));
    assert_true(glob_matches("gr[äöü]ße", "größe"));
    assert_false(glob_matches("gr[äü]*", "größe"));
    assert_true(glob_matches("gr[!äü]ße", "größe"));
    assert_true(glob_matches("[α-ω]", "λ"));
    assert_false(glob_matches("[α-ω]", "Λ"));
    assert_true(glob_matches("[[:upper:]][[:digit:]x]", "Λ7"));
    assert_false(glob_matches("[[:upper:]]", "λ"));
}

static void test_a_malformed_byte_is_one_character(void **state)
{
    (void)state;
    assert_true(glob_matches("?-?-?", "\xff-ö-\xc3"));
    assert_true(glob_matches("\xf6*", "\xf6x"));
    assert_false(glob_matches("ö", "\xf6"));
    assert_false(glob_matches("\xc3*", "ö"));
}

static void test_a_pasted_name_matches_itself(void **state)
{
    (void)state;
    assert_true(glob_matches("f(int64[::1])", "f(int64[::1])"));
    assert_true(glob_matches("caf\\xe9", "caf\\xe9"));
}

/* Writes the `number`th of all words. */
static void spell(char *word, unsigned number, const char *letters)
{
    for (; number; number = (number - 1) / strlen(letters))
        *word++ = letters[(number - 1) % strlen(letters)];
    *word = '\0';
}

static void test_ascii_matches_as_in_libc(void **state)
{
    (void)state;
    char glob[8], text[8];
    for (unsigned i = 0; i < 66430; i++) {
        spell(glob, i, "ac*?[]!-\\");
        /* POSIX leaves the meaning of these open. */
        if (i && strchr("\\-", glob[strlen(glob) - 1]))
            continue;
        for (unsigned j = 0; j < 43; j++) {
            spell(text, j, "abc[]-");
            bool expected = strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
            if (glob_matches(glob, text) != expected)
                fail_msg("%s against %s", glob, text);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_character_may_have_several_bytes),
        cmocka_unit_test(test_a_malformed_byte_is_one_character),
        cmocka_unit_test(test_a_pasted_name_matches_itself),
        cmocka_unit_test(test_ascii_matches_as_in_libc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
