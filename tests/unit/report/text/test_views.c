/* The call graphs and the assembly, on recordings whose truth is known. */
#include "recording_fixture.h"
#include "report/assembly/assembly.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static uint32_t source;

static uint32_t add_function(const char *name)
{
    source = add_source("/a.c", "1\n\033[2J two\n three\n");
    return writer_add_function(
        writer,
        &(struct function_row){name, .kind = KIND_NATIVE, .role = ROLE_NATIVE, .source = source});
}

static uint32_t at(const char *name, uint32_t line)
{
    uint32_t function = add_function(name);
    return add_frame((struct frame_row){function, source, line, .user = true});
}

static struct query naming(const char *function)
{
    struct query query = {0};
    arrput(query.functions, function);
    return query;
}

static void add_calls(void)
{
    uint32_t allocate = library("malloc", KIND_NATIVE, ROLE_SUPPORT);
    uint32_t start = library("_start", KIND_NATIVE, ROLE_SUPPORT);
    SAMPLES(50, SAMPLE_USER, start, at("main", 1), at("walk", 2), at("walk", 2), at("leaf", 3));
    SAMPLES(20, SAMPLE_USER, start, at("main", 1), at("walk", 2), at("walk", 3));
    SAMPLES(30, SAMPLE_USER, start, at("main", 2), at("leaf", 3), allocate,
            library("_int_malloc", KIND_NATIVE, ROLE_SUPPORT));
}

static void test_callers_and_callees_each_add_up_with_recursion(void **state)
{
    (void)state;
    add_calls();
    assert_contains(print("text", "callers", (struct query){0}),
                    "walk   70.0%   0.700 s   (recursive)   a.c\n"
                    "  70.0%    0.700   called by  main   at a.c:1\n"
                    "  50.0%    0.500   calls      leaf   at a.c:2\n"
                    "  20.0%    0.200              (its own code)\n");
    assert_contains(
        print("text", "callers", naming("malloc")),
        "0.300   called by  leaf   at a.c:3\n 100.0%    0.300   calls      _int_malloc");
    assert_null(strstr(printed, "called by  main"));
}

static void test_trees_show_the_users_functions_and_fold_recursion(void **state)
{
    (void)state;
    add_calls();
    assert_contains(print("text", "top-down", (struct query){0}),
                    " 100.0%    1.000          main   a.c\n"
                    "  70.0%    0.700  20.0%   ├ walk (recursive)   a.c\n"
                    "  50.0%    0.500  50.0%   │ └ leaf   a.c\n"
                    "  30.0%    0.300  30.0%   └ leaf   a.c\n"
                    "  30.0%    0.300            └ malloc\n");
    assert_contains(print("text", "bottom-up", (struct query){0}),
                    "  80.0%    0.800   leaf   a.c\n"
                    "  50.0%    0.500   ├ walk (recursive)   a.c\n"
                    "  50.0%    0.500   │ └ main   a.c\n"
                    "  30.0%    0.300   └ main   a.c\n");
    assert_contains(print("text", "top-down", (struct query){.no_roll_up = true}), "_int_malloc");
}

static uint32_t add_code(const char *name, const uint8_t *bytes, size_t size)
{
    uint32_t function = add_function(name);
    uint32_t code = writer_add_code(writer, &(struct code_row){function, 0x1000, bytes, size});
    struct code_line_row lines[] = {{0, 0, function, source, 2}, {4, 0, function, source, 3}};
    writer_set_code_lines(writer, code, lines, COUNT_OF(lines));
    return code;
}

static uint32_t in_code(const char *name, uint32_t code, uint32_t offset)
{
    uint32_t location = writer_add_location(
        writer, &(struct location_row){.address = 0x1000 + offset, .code = code});
    uint32_t function = add_function(name);
    writer_set_frames(writer, location, &(struct frame_row){function, source, 2, .user = true}, 1);
    return location;
}

static void test_nested_loops_are_described_and_a_jump_back_alone_is_no_loop(void **state)
{
    (void)state;
    static const char bytes[] = "\xf2\x0f\x5e\xc1" /*  0: divsd */
                                "\xc5\xf5\x58\x00" /*  4: vaddpd */
                                "\x75\xfa"         /*  8: jne 4 */
                                "\xff\xd0"         /*  a: call */
                                "\x75\xf2"         /*  c: jne 0 */
                                "\xeb\x01"         /*  e: jmp 11 */
                                "\xc3"             /* 10: ret */
                                "\xeb\xfd";        /* 11: jmp 10 */
    const char *name = "f\033[31m";
    uint32_t code = add_code(name, BYTES(bytes)), copy = add_code(name, BYTES(bytes));
    SAMPLES(10, SAMPLE_USER, in_code(name, code, 0));
    SAMPLES(30, SAMPLE_USER, in_code(name, code, 4));
    SAMPLES(20, SAMPLE_USER, in_code(name, copy, 4));
    SAMPLES(15, SAMPLE_USER, in_code(name, code, 0xb),
            library("sin\033", KIND_NATIVE, ROLE_SUPPORT));
    SAMPLES(25, SAMPLE_USER, in_code(name, code, 0x10));
    assert_contains(print("text", "asm", (struct query){0}),
                    "  25.0%   loop 1: 3 instructions, scalar, 1 division, 1 call   lines 2-3\n"
                    "  50.0%   loop 2 in loop 1: 2 instructions, SIMD, 256 bits (4 x float64)");
    assert_contains(printed, "3  three\n  50.0%        ││        4: vaddpd ymm0, ymm1, ymmword");
    assert_contains(printed, "         15.0% │         a  call rax");
    assert_contains(printed, "calls sin");
    assert_null(strstr(printed, "loop 3"));
    for (const struct view *view = report_views; view->name; view++)
        assert_null(strchr(print("text", view->name, (struct query){0}), '\033'));
}

static void test_any_bytes_decode_into_loops_that_add_up(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 100; i++) {
        uint8_t bytes[200];
        for (size_t j = 0; j < sizeof(bytes); j += 2) {
            bytes[j] = i % 4 ? 0x75 : (uint8_t)nrand48(seed);
            bytes[j + 1] = (uint8_t)(i % 4 ? nrand48(seed) % 20 * 2 - 20 : nrand48(seed));
        }
        uint32_t code = add_code("f", bytes, sizeof(bytes));
        for (uint32_t offset = 0; offset < 2 * sizeof(bytes); offset += 50)
            SAMPLES(1, SAMPLE_USER, in_code("f", code, offset));
    }
    assert_contains(print("text", "asm", (struct query){0}), "and 99 more");
    struct profile *profile = load(RECORDING);
    struct assembly *assembly = assembly_build(profile, &(struct query){0});
    array_each (routine, assembly->routines) {
        assert_int_equal(assembly_decode(assembly, routine, &err), 0);
        uint64_t total = 0;
        array_each (instruction, routine->instructions)
            total += instruction->loop == NO_LOOP ? 0 : instruction->cost.user;
        array_each (loop, routine->loops) {
            assert_true(loop->parent < loop - routine->loops);
            assert_in_range(loop->last, loop->first, arrlen(routine->instructions) - 1);
            total -= loop->parent == NO_LOOP ? loop->total : 0;
        }
        assert_int_equal(total, 0);
    }
    assembly_free(assembly);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_callers_and_callees_each_add_up_with_recursion),
        RECORDING_TEST(test_trees_show_the_users_functions_and_fold_recursion),
        RECORDING_TEST(test_nested_loops_are_described_and_a_jump_back_alone_is_no_loop),
        RECORDING_TEST(test_any_bytes_decode_into_loops_that_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
