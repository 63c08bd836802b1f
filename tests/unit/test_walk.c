/* The kernel's step, built for the host, held against libdw's on all of the C library's code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A stack whose every word says where it is. */
static bool read_word(void *stack, __u64 address, __u64 *word)
{
    (void)stack;
    *word = address * 3 + 0x1000;
    return true;
}

#define WALK_READ read_word
#include "base/containers.h"
#include "symbols/cfi.h"

#define SP 0x7000100000ULL
#define FP 0x7000200000ULL

static bool read_bytes(void *context, uint64_t address, void *buffer, size_t size)
{
    __u64 word;
    return size == sizeof(word) && read_word(context, address, &word) &&
           memcpy(buffer, &word, sizeof(word));
}

/* Returns whether the kernel would have taken this step itself. */
static bool check_step(struct cfi *cfi, uint64_t address, struct unwind_row rule)
{
    struct walk walk = {.ip = address, .sp = SP, .fp = FP};
    enum walk_result result = walk_step(&walk, rule, NULL);
    if (result == WALK_NEEDS_COPY)
        return false;
    struct cfi_frame frame = {
        .registers.value = {[REGISTER_IP] = address, [REGISTER_SP] = SP, [REGISTER_FP] = FP},
        .known = ~0U,
    };
    enum cfi_result expected =
        cfi_step(cfi, address, &frame, &(struct memory_reader){read_bytes, NULL});
    assert_int_equal(result, expected == CFI_ROOT ? WALK_ROOT : WALK_ON);
    if (expected == CFI_ROOT)
        return true;
    assert_int_equal(expected, CFI_STEPPED);
    if (walk.fp_saved_at)
        read_word(NULL, walk.fp_saved_at, &walk.fp);
    assert_int_equal(walk.ip + !frame.exact, frame.registers.value[REGISTER_IP]);
    assert_int_equal(walk.sp, frame.registers.value[REGISTER_SP]);
    assert_int_equal(walk.fp, frame.registers.value[REGISTER_FP]);
    return true;
}

static void test_the_kernel_steps_as_libdw_does_at_both_ends_of_every_rule(void **state)
{
    (void)state;
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "fopen"), &library));
    int fd = open(library.dli_fname, O_RDONLY);
    struct elf_file *file = elf_file_map(fd, library.dli_fname, NULL);
    assert_non_null(file);
    struct cfi *cfi = cfi_new(file);
    size_t taken = 0, kinds[RULE_STOP + 1] = {0};
    for (uint64_t page = 0; page < file->size; page += PAGE_BYTES) {
        struct unwind_row rows[ROWS_PER_BLOCK];
        size_t count = cfi_page_rows(cfi, page, rows);
        for (size_t i = 0; i < count; i++) {
            uint64_t end = i + 1 < count ? rows[i + 1].offset : PAGE_BYTES;
            taken += check_step(cfi, page + rows[i].offset, rows[i]);
            check_step(cfi, page + end - 1, rows[i]);
            kinds[rows[i].kind]++;
        }
    }
    assert_true(taken > 10000);
    assert_true(kinds[RULE_ROOT] && kinds[RULE_FROM_FP] && kinds[RULE_SIGNAL]);
    cfi_free(cfi);
    elf_file_free(file);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_kernel_steps_as_libdw_does_at_both_ends_of_every_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
