#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/jit/perf_map.h"

static void test_a_map_is_read_as_it_grows_and_restarts(void **state)
{
    (void)state;
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_new(fd);
    bool reused;
    dprintf(fd, "0x100 0x10 a b\r\ngarbage\n200 10 ha");
    assert_int_equal(perf_map_refresh(map, 1, &reused, NULL), 0);
    assert_false(reused);
    assert_string_equal(perf_map_find(map, 0x10f, 1)->name, "a b");
    assert_null(perf_map_find(map, 0x200, 1));
    dprintf(fd, "lf\n%0100000d 1 long\n100 8 c\n", 5);
    perf_map_refresh(map, 2, &reused, NULL);
    assert_true(reused);
    assert_null(perf_map_find(map, 5, 2));
    assert_string_equal(perf_map_find(map, 0x200, 2)->name, "half");
    assert_string_equal(perf_map_find(map, 0x100, 1)->name, "a b");
    assert_string_equal(perf_map_find(map, 0x100, 2)->name, "c");
    assert_int_equal(ftruncate(fd, 0), 0);
    dprintf(fd, "300 8 fresh\n");
    perf_map_refresh(map, 3, &reused, NULL);
    assert_string_equal(perf_map_find(map, 0x300, 3)->name, "fresh");
    assert_null(perf_map_find(map, 0x200, 3));
    perf_map_free(map);
}

static void test_the_newest_of_many_overlapping_entries_wins(void **state)
{
    (void)state;
    int fd = memfd_create("map", 0), model[4200] = {0};
    struct perf_map *map = perf_map_new(fd);
    unsigned seed = 1;
    for (int serial = 1; serial < 600; serial++) {
        int start = rand_r(&seed) % 4096, size = 1 + rand_r(&seed) % 64;
        dprintf(fd, "%x %x f\n", start, size);
        for (int i = 0; i < size; i++)
            model[start + i] = serial;
        if (rand_r(&seed) % 5)
            continue;
        perf_map_refresh(map, serial, &(bool){false}, NULL);
        for (size_t i = 0; i < COUNT_OF(model); i++) {
            const struct perf_map_entry *entry = perf_map_find(map, i, serial);
            assert_int_equal(entry ? entry->serial : 0, model[i]);
        }
    }
    perf_map_free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_map_is_read_as_it_grows_and_restarts),
        cmocka_unit_test(test_the_newest_of_many_overlapping_entries_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
