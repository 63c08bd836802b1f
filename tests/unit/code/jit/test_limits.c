/* Lists that loop, and sizes that a target declares but does not back. See
 * docs/reference/limits.md. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/recovery/message.h"
#include "code/jit/gdb_jit.h"
#include "code/jit/jitdump.h"
#include "code/jit/perf_map.h"

#define BASE 0x10000
#define CODE 0x7f0000000000
#define MB (1ULL << 20)
#define ADDRESS_OF(member) (BASE + offsetof(struct target, member))

enum {
    NODES = 200,
    MOST_SECTIONS = 65535,
};

static struct target {
    struct descriptor {
        uint64_t version, relevant, first;
    } descriptors[NODES];
    struct node {
        uint64_t next, previous, image, size;
    } nodes[NODES];
    struct object {
        Elf64_Ehdr header;
        Elf64_Shdr sections[MOST_SECTIONS];
    } object;
} target;

static uint64_t bytes_read;

static bool read_target(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    bytes_read += size;
    if (address - BASE > sizeof(target) || size > sizeof(target) - (address - BASE))
        return false;
    memcpy(buffer, (char *)&target + (address - BASE), size);
    return true;
}

static uint64_t node_address(size_t index)
{
    return ADDRESS_OF(nodes) + index * sizeof(struct node);
}

/* Every node has the same object, with one section of code. */
static void make_list(size_t nodes, uint16_t sections)
{
    memset(&target, 0, sizeof(target));
    target.descriptors[0] = (struct descriptor){1, node_address(0), node_address(0)};
    for (size_t i = 0; i < nodes; i++)
        target.nodes[i] = (struct node){i + 1 < nodes ? node_address(i + 1) : 0, 0,
                                        ADDRESS_OF(object), sizeof(target.object)};
    target.object.header = (Elf64_Ehdr){.e_ident = ELFMAG "\2\1",
                                        .e_shoff = sizeof(Elf64_Ehdr),
                                        .e_shentsize = sizeof(Elf64_Shdr),
                                        .e_shnum = sections};
    target.object.sections[0] =
        (Elf64_Shdr){.sh_flags = SHF_EXECINSTR, .sh_addr = CODE, .sh_size = 16};
}

static struct gdb_jit *watch(uint64_t searched_bytes)
{
    struct gdb_jit *jit = gdb_jit_new();
    gdb_jit_add_place(jit, (struct gdb_jit_place){BASE, searched_bytes});
    return jit;
}

/* Returns how many entries there are afterwards. */
static size_t refresh(struct gdb_jit *jit)
{
    size_t count;
    bytes_read = 0;
    assert_int_equal(gdb_jit_refresh(jit, &(struct memory_reader){read_target, NULL}, NULL), 0);
    gdb_jit_entries(jit, &count);
    return count;
}

static void test_a_jit_list_that_loops_is_read_once_round(void **state)
{
    (void)state;
    for (size_t back_to = 0; back_to < 3; back_to++) {
        make_list(3, 1);
        target.nodes[2].next = node_address(back_to);
        struct gdb_jit *jit = watch(0);
        for (int i = 0; i < 3; i++) {
            assert_int_equal(refresh(jit), 3);
            assert_in_range(bytes_read, 1, 1000);
        }
        gdb_jit_free(jit);
    }
}

static void test_a_jit_object_of_a_huge_size_is_passed_over_unread(void **state)
{
    (void)state;
    make_list(3, 1);
    target.nodes[0].size = UINT64_MAX;
    target.nodes[1].size = 256 * MB + 1;
    struct gdb_jit *jit = watch(0);
    assert_int_equal(refresh(jit), 1);
    assert_in_range(bytes_read, 1, 1000);
    gdb_jit_free(jit);
}

static void test_a_jit_list_of_vast_headers_is_read_a_part_at_a_time(void **state)
{
    (void)state;
    make_list(100, MOST_SECTIONS);
    struct gdb_jit *jit = watch(0);
    assert_in_range(refresh(jit), 1, 99);
    assert_in_range(bytes_read, 1, 265 * MB);
    assert_int_equal(refresh(jit), 100);
    gdb_jit_free(jit);
}

static void test_the_search_for_a_jit_list_is_bounded_too(void **state)
{
    (void)state;
    make_list(1, MOST_SECTIONS);
    target.object.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = UINT64_MAX};
    for (size_t i = 1; i < NODES; i++)
        target.descriptors[i] = target.descriptors[0];
    struct gdb_jit *jit = watch(sizeof(target.descriptors));
    assert_int_equal(refresh(jit), 0);
    assert_in_range(bytes_read, 1, 265 * MB);
    gdb_jit_free(jit);
}

static FILE *start_dump(void)
{
    FILE *file = fdopen(memfd_create("dump", 0), "w+");
    fwrite((const uint32_t[10]){0x4a695444, 1, 40, EM_X86_64}, 40, 1, file);
    return file;
}

static void add_load(FILE *file, uint64_t start, uint64_t code_size)
{
    fwrite((const uint64_t[]){64ULL << 32, 0, 0, start, start, code_size, 0, 'f'}, 64, 1, file);
}

static struct jitdump *read_dump(FILE *file)
{
    struct jitdump *dump = jitdump_new(dup(fileno(file)));
    assert_int_equal(fclose(file), 0);
    jitdump_refresh(dump, 1);
    return dump;
}

static void test_a_jitdump_s_huge_sizes_give_no_code(void **state)
{
    (void)state;
    FILE *file = start_dump();
    add_load(file, CODE, 1ULL << 40);
    add_load(file, 0x1000, 15 * MB);
    fwrite((const uint64_t[]){(uint64_t)UINT32_MAX << 32, 0}, 16, 1, file);
    struct jitdump *dump = read_dump(file);
    assert_null(jitdump_find(dump, CODE, 1));
    assert_null(jitdump_image(dump, jitdump_find(dump, 0x1000, 1), &(size_t){0}));
    jitdump_free(dump);
}

static void test_a_jitdump_of_moves_from_one_crowded_address_is_read_a_part_at_a_time(void **state)
{
    (void)state;
    enum {
        CROWD = 5000
    };
    FILE *file = start_dump();
    for (int i = 0; i < CROWD; i++)
        add_load(file, CODE, 1);
    for (uint64_t i = 1; i <= CROWD; i++)
        fwrite((const uint64_t[]){1 | 64ULL << 32, 0, 0, 0, CODE, CODE + i, 1, 0}, 64, 1, file);
    struct jitdump *dump = read_dump(file);
    assert_non_null(jitdump_find(dump, CODE + 1, 1));
    assert_null(jitdump_find(dump, CODE + CROWD, 1));
    jitdump_refresh(dump, 1);
    assert_non_null(jitdump_find(dump, CODE + CROWD, 1));
    jitdump_free(dump);
}

static void test_a_huge_perf_map_keeps_its_first_names_and_says_so(void **state)
{
    (void)state;
    int fd = memfd_create("map", 0);
    dprintf(fd, "100 10 %05000d\n200 ffffffffffffffff wraps\n", 0);
    struct perf_map *map = perf_map_new(fd);
    assert_int_equal(perf_map_refresh(map, 1, &(bool){false}, NULL), 0);
    char *name = perf_map_name(map, perf_map_find(map, 0x100, 1));
    assert_int_equal(strlen(name), 4096);
    free(name);
    assert_false(perf_map_find(map, 0x200, 1).id);

    struct error err;
    assert_int_equal(ftruncate(fd, 1LL << 40), 0);
    assert_int_equal(perf_map_refresh(map, 2, &(bool){false}, &err), -1);
    assert_non_null(strstr(err.message, "too large"));
    assert_true(perf_map_find(map, 0x100, 2).id);
    perf_map_free(map);
}

static bool read_sizes_only(void *sizes, void *bytes, size_t size)
{
    assert_int_equal(size, 2 * sizeof(uint32_t));
    memcpy(bytes, sizes, size);
    return true;
}

static void test_a_huge_reply_from_the_recovery_helper_is_refused_unread(void **state)
{
    (void)state;
    struct message message;
    assert_false(message_read(&message, read_sizes_only, (uint32_t[]){UINT32_MAX, 0}));
    assert_false(message_read(&message, read_sizes_only, (uint32_t[]){2, 128 * MB + 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_jit_list_that_loops_is_read_once_round),
        cmocka_unit_test(test_a_jit_object_of_a_huge_size_is_passed_over_unread),
        cmocka_unit_test(test_a_jit_list_of_vast_headers_is_read_a_part_at_a_time),
        cmocka_unit_test(test_the_search_for_a_jit_list_is_bounded_too),
        cmocka_unit_test(test_a_jitdump_s_huge_sizes_give_no_code),
        cmocka_unit_test(test_a_jitdump_of_moves_from_one_crowded_address_is_read_a_part_at_a_time),
        cmocka_unit_test(test_a_huge_perf_map_keeps_its_first_names_and_says_so),
        cmocka_unit_test(test_a_huge_reply_from_the_recovery_helper_is_refused_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
