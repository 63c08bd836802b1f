#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "code/jit/jitdump.h"
#include "code/symbols/object.h"

#define START 0x7f0000001000
#define MARK_OF_V8 0xdeadbeef

enum {
    CODE_SIZE = 128,
    FILE_NAME_SIZE = sizeof("/a.js"),
};

static void put(uint8_t **bytes, const void *data, size_t size)
{
    memcpy(arraddnptr(*bytes, size), data, size);
}

/* One function, with lines 7 and 9 at offsets `first` and `first` + 16. */
static uint8_t *make_dump(uint32_t mark, uint64_t first, const char file[FILE_NAME_SIZE])
{
    static const char name[] = "JS:*f /a.js:6:1";
    uint8_t *bytes = NULL;
    const uint32_t header[10] = {0x4a695444, 1, sizeof(header), EM_X86_64, mark};
    const uint64_t debug[] = {2 | (32 + 2ULL * (16 + FILE_NAME_SIZE)) << 32, 100, START, 2};
    const uint64_t load[] = {
        (56 + sizeof(name) + CODE_SIZE) << 32, 100, 0, START, START, CODE_SIZE, 1};
    put(&bytes, header, sizeof(header));
    put(&bytes, debug, sizeof(debug));
    for (uint64_t i = 0; i < 2; i++) {
        put(&bytes, (const uint64_t[]){START + first + 16 * i, 7 + 2 * i}, 16);
        put(&bytes, file, FILE_NAME_SIZE);
    }
    put(&bytes, load, sizeof(load));
    put(&bytes, name, sizeof(name));
    put(&bytes, (const uint8_t[CODE_SIZE]){0}, CODE_SIZE);
    return bytes;
}

static struct object *load(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("dump", 0);
    assert_int_equal(write(fd, bytes, size), size);
    struct jitdump *dump = jitdump_new(fd);
    jitdump_refresh(dump, 1000);
    const struct jitdump_entry *entry = jitdump_find(dump, START, 1000);
    void *image = entry ? jitdump_image(dump, entry, &size) : NULL;
    struct object *object = image ? object_from_image(image, size, NULL) : NULL;
    free(image);
    jitdump_free(dump);
    return object;
}

/* Frees `bytes`. */
static void expect_lines(uint8_t *bytes, const char *file)
{
    struct object_frame frame;
    struct object *object = load(bytes, arrlenu(bytes));
    for (uint64_t offset = 0; offset < 32; offset++) {
        assert_int_equal(object_find_frames(object, START + offset, &frame, 1), 1);
        assert_int_equal(frame.line, offset < 16 ? 7 : 9);
        assert_string_equal(frame.file, file);
    }
    object_free(object);
    arrfree(bytes);
}

static void test_lines_are_right_however_a_jit_offsets_them(void **state)
{
    (void)state;
    expect_lines(make_dump(0, 0, "/b.js"), "/b.js");
    expect_lines(make_dump(0, 64, "/b.js"), "/b.js");
    expect_lines(make_dump(MARK_OF_V8, 64, "/b.js"), "/b.js");
}

static void test_a_file_name_that_v8_garbled_is_the_functions_own(void **state)
{
    (void)state;
    expect_lines(make_dump(MARK_OF_V8, 64, "\xb4\xe9\0\0\x1a"), "/a.js");
}

static void test_a_record_counts_only_once_it_is_whole(void **state)
{
    (void)state;
    uint8_t *bytes = make_dump(0, 0, "/a.js");
    for (size_t size = 0; size < arrlenu(bytes); size++)
        assert_null(load(bytes, size));
    arrfree(bytes);
}

static void test_damage_never_gives_code_of_another_extent(void **state)
{
    (void)state;
    unsigned seed = 1, loaded = 0;
    for (int round = 0; round < 2000; round++) {
        uint8_t *bytes = make_dump(round % 2 ? MARK_OF_V8 : 0, 64, "/a.js");
        for (int i = 0; i < 3; i++)
            bytes[(size_t)rand_r(&seed) % (arrlenu(bytes) - CODE_SIZE)] = (uint8_t)rand_r(&seed);
        struct object *object = load(bytes, arrlenu(bytes));
        struct object_symbol symbol;
        struct object_frame frame;
        if (object && object_find_symbol(object, START, &symbol)) {
            assert_in_range(symbol.size, 1, arrlenu(bytes));
            assert_non_null(object_code(object, symbol.start, symbol.size));
            object_find_frames(object, START, &frame, 1);
            loaded++;
        }
        object_free(object);
        arrfree(bytes);
    }
    assert_true(loaded > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lines_are_right_however_a_jit_offsets_them),
        cmocka_unit_test(test_a_file_name_that_v8_garbled_is_the_functions_own),
        cmocka_unit_test(test_a_record_counts_only_once_it_is_whole),
        cmocka_unit_test(test_damage_never_gives_code_of_another_extent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
