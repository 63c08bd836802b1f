/* The hook's directory and its notes. What the Python side does is tested end to end. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/hook.h"

#define HEARD_SIZE 256

static void hear(void *heard, const char *code, const char *message)
{
    size_t used = strlen(heard);
    (void)snprintf((char *)heard + used, HEARD_SIZE - used, "%s=%s;", code, message);
}

/* Also gives the path of one of the hook's files, for the caller to free. */
static struct numba_hook *create(const char *file, char **path)
{
    struct numba_hook *hook = numba_hook_create(NULL);
    assert_non_null(hook);
    setenv("PYTHONPATH", "", 1);
    numba_hook_set_environment(hook);
    *path = xasprintf("%s/%s", getenv("PYTHONPATH"), file);
    return hook;
}

static void test_the_hook_is_on_the_path_until_it_is_freed(void **state)
{
    (void)state;
    char *path;
    struct numba_hook *hook = create("sitecustomize.py", &path);
    assert_int_equal(access(path, R_OK), 0);
    numba_hook_free(hook);
    *strrchr(path, '/') = '\0';
    assert_int_equal(access(path, F_OK), -1);
    free(path);
}

static void test_only_whole_notes_are_passed_on_once_and_as_plain_text(void **state)
{
    (void)state;
    char *path, heard[HEARD_SIZE] = "";
    struct numba_hook *hook = create("notes", &path);
    FILE *notes = fopen(path, "a");
    assert_non_null(notes);
    assert_true(fputs("one\ta\033b\none\tagain\nBad Code\tx\n\ntwo\tc\nthree\tcut", notes) >= 0);
    assert_int_equal(fclose(notes), 0);
    numba_hook_read_notes(hook, hear, heard);
    assert_string_equal(heard, "one=a\\x1bb;two=c;");
    numba_hook_free(hook);
    free(path);
}

static void test_a_pipe_in_place_of_the_notes_does_not_block(void **state)
{
    (void)state;
    char *path, heard[HEARD_SIZE] = "";
    struct numba_hook *hook = create("notes", &path);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(mkfifo(path, 0600), 0);
    numba_hook_read_notes(hook, hear, heard);
    assert_string_equal(heard, "");
    numba_hook_free(hook);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_hook_is_on_the_path_until_it_is_freed),
        cmocka_unit_test(test_only_whole_notes_are_passed_on_once_and_as_plain_text),
        cmocka_unit_test(test_a_pipe_in_place_of_the_notes_does_not_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
