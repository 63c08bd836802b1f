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

static void assert_name(const struct perf_map *map, uint64_t address, uint64_t time_ns,
                        const char *expected)
{
    struct perf_map_entry entry = perf_map_find(map, address, time_ns);
    char *name = entry.id ? perf_map_name(map, entry) : xstrdup("0");
    assert_string_equal(name, expected);
    free(name);
}

static void test_a_map_is_read_as_it_grows_and_restarts(void **state)
{
    (void)state;
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_new(fd);
    bool reused;
    dprintf(fd, "0x100 0x10 a b\r\ngarbage\n200 10 ha");
    assert_int_equal(perf_map_refresh(map, 1, &reused, NULL), 0);
    assert_false(reused);
    assert_name(map, 0x10f, 1, "a b");
    assert_false(perf_map_find(map, 0x200, 1).id);
    dprintf(fd, "lf\n%0100000d 1 long\n100 8 c\n", 5);
    perf_map_refresh(map, 2, &reused, NULL);
    assert_true(reused);
    assert_false(perf_map_find(map, 5, 2).id);
    assert_name(map, 0x200, 2, "half");
    assert_name(map, 0x100, 1, "a b");
    assert_name(map, 0x100, 2, "c");
    assert_int_equal(ftruncate(fd, 0), 0);
    dprintf(fd, "300 8 fresh\n");
    perf_map_refresh(map, 3, &reused, NULL);
    assert_name(map, 0x300, 3, "fresh");
    assert_false(perf_map_find(map, 0x200, 3).id);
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
        dprintf(fd, "%x %x %d\n", start, size, serial);
        for (int i = 0; i < size; i++)
            model[start + i] = serial;
        if (rand_r(&seed) % 5)
            continue;
        perf_map_refresh(map, serial, &(bool){false}, NULL);
        for (size_t i = 0; i < COUNT_OF(model); i++) {
            char name[16];
            snprintf(name, sizeof(name), "%d", model[i]);
            assert_name(map, i, serial, name);
        }
    }
    perf_map_free(map);
}

static void test_every_name_of_a_large_map_is_kept(void **state)
{
    (void)state;
    enum {
        LINES = 200000,
        STRIDE = 7919 /* a prime, so that the addresses come in no order */
    };
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_new(dup(fd));
    FILE *file = fdopen(fd, "w");
    for (long i = 0; i < LINES; i++)
        fprintf(file, "%lx 10 function_%ld\n", i * STRIDE % LINES * 16, i * STRIDE % LINES);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(perf_map_refresh(map, 1, &(bool){false}, NULL), 0);
    for (int i = 0; i < LINES; i += 97) {
        char name[32];
        snprintf(name, sizeof(name), "function_%d", i);
        assert_name(map, 16UL * i + 15, 1, name);
    }
    perf_map_free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_map_is_read_as_it_grows_and_restarts),
        cmocka_unit_test(test_the_newest_of_many_overlapping_entries_wins),
        cmocka_unit_test(test_every_name_of_a_large_map_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
