#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/bisect.h"
#include "base/containers.h"
#include "base/slurp.h"

static void test_bisect_counts_as_a_walk_would(void **state)
{
    (void)state;
    static const int sorted[] = {1, 1, 2, 4, 4, 4, 7, 9};
    for (size_t count = 0; count <= COUNT_OF(sorted); count++) {
        for (int key = 0; key <= 10; key++) {
            size_t walked = 0;
            while (walked < count && sorted[walked] <= key)
                walked++;
            assert_int_equal(bisect(i, count, sorted[i] <= key), walked);
        }
    }
}

static void test_a_file_is_read_whole_or_up_to_the_limit(void **state)
{
    (void)state;
    static char bytes[20000];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (char)(i % 251);
    int fd = memfd_create("bytes", 0);
    assert_int_equal(write(fd, bytes, sizeof(bytes)), sizeof(bytes));
    static const size_t limits[] = {0, 1, 4096, 4097, sizeof(bytes), sizeof(bytes) + 1};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        size_t size;
        char *text = slurp_borrowed(fd, limits[i], &size);
        assert_int_equal(size, MIN(limits[i], sizeof(bytes)));
        assert_memory_equal(text, bytes, size);
        assert_int_equal(text[size], '\0');
        free(text);
    }
    close(fd);
}

static void test_a_failed_read_leaves_its_cause(void **state)
{
    (void)state;
    assert_null(slurp_at(AT_FDCWD, "/nowhere", 1, NULL));
    assert_int_equal(errno, ENOENT);
    assert_null(slurp_at(AT_FDCWD, "/", 1, NULL));
    assert_int_equal(errno, EISDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bisect_counts_as_a_walk_would),
        cmocka_unit_test(test_a_file_is_read_whole_or_up_to_the_limit),
        cmocka_unit_test(test_a_failed_read_leaves_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
