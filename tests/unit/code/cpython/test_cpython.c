#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/containers.h"
#include "code/cpython/blocked.h"
#include "code/cpython/code.h"
#include "code/cpython/order.h"
#include "code/numba/classify.h"
#include "code/symbols/cython.h"

static void expect_lines(unsigned minor, const uint8_t *table, size_t size, const uint32_t *lines,
                         size_t count)
{
    struct line_run *runs = line_table_decode(minor, table, size, 10);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(line_table_find(runs, i), lines[i]);
    arrfree(runs);
}

static void test_each_format_of_line_table_jumps_far_and_back(void **state)
{
    (void)state;
    static const uint8_t of_3_9[] = {0, 1, 4, 127, 0, 73, 2, 0xfe};
    expect_lines(9, of_3_9, sizeof(of_3_9), (uint32_t[]){11, 11, 211, 209, 209}, 5);

    static const uint8_t of_3_10[] = {4, 1, 0, 127, 2, 73, 2, 0x80, 2, 0xfe};
    expect_lines(10, of_3_10, sizeof(of_3_10), (uint32_t[]){11, 11, 211, 0, 209, 0}, 6);

    static const uint8_t of_3_11[] = {0xd9, 4, 9, 0xf0, 0x50, 6, 0, 1, 1, 0xf8, 0xe8, 5, 0x80, 3};
    expect_lines(11, of_3_11, sizeof(of_3_11), (uint32_t[]){11, 11, 211, 0, 209, 209, 0}, 7);
    expect_lines(11, of_3_11, 5, (uint32_t[]){11, 11, 0}, 3);
}

/* A process's memory, which starts at BASE. */
#define BASE 0x10000
static uint8_t memory[4096];

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    if (address - BASE > sizeof(memory) || size > sizeof(memory) - (address - BASE))
        return false;
    memcpy(buffer, memory + (address - BASE), size);
    return true;
}

static void put(uint64_t address, uint64_t word)
{
    memcpy(memory + (address - BASE), &word, sizeof(word));
}

enum {
    RUNTIME = BASE,
    INTERPRETER = BASE + 64,
    THREAD = BASE + 128,
    FRAME = BASE + 384,
    CODE = BASE + 512,
    NAME = BASE + 768,
    FILE_NAME = BASE + 896,
    LINES = BASE + 1024,
    BYTES_TYPE = BASE + 1152,
    PTHREAD = BASE + 2048,
};

static void put_string(const struct cpython_layout *at, uint64_t object, const char *text)
{
    put(object + at->object_size, strlen(text));
    put(object + at->string_state, (1 | 8 | 16) << at->string_kind_shift);
    memcpy(memory + (object - BASE) + at->string_ascii_data, text, strlen(text) + 1);
}

/* A CPython 3.9 with one thread, which runs the first instruction of `job.first`. */
static struct cpython_interpreter make_interpreter(void)
{
    static struct cpython_version version;
    assert_true(cpython_version_by_number(9, &version));
    const struct cpython_layout *at = &version.layout;
    memset(memory, 0, sizeof(memory));
    put(RUNTIME + at->runtime_interpreters, INTERPRETER);
    put(INTERPRETER + at->interpreter_threads, THREAD);
    put(THREAD + at->thread_id, PTHREAD);
    put(THREAD + at->thread_frame, FRAME);
    put(FRAME + at->frame_code, CODE);
    put(CODE + at->code_first_line, 7);
    put(CODE + at->code_name, NAME);
    put(CODE + at->code_file, FILE_NAME);
    put(CODE + at->code_lines, LINES);
    put_string(at, NAME, "first");
    put_string(at, FILE_NAME, "/srv/job.py");
    put(LINES + at->object_type, BYTES_TYPE);
    put(BYTES_TYPE + 24, BYTES_TYPE + 32);
    memcpy(memory + (BYTES_TYPE - BASE) + 32, "bytes", sizeof("bytes"));
    return (struct cpython_interpreter){&version, RUNTIME, {read_memory, NULL}};
}

static size_t walk(const struct cpython_interpreter *interpreter, uint64_t *words)
{
    struct cpython_thread_state *states = cpython_list_threads(interpreter);
    size_t count = cpython_walk_blocked(interpreter, states,
                                        (struct cpython_blocked_thread){BASE, 0}, 1, words);
    arrfree(states);
    return count;
}

static void test_code_replaced_at_the_same_addresses_is_not_named(void **state)
{
    (void)state;
    struct cpython_interpreter interpreter = make_interpreter();
    uint64_t words[MAX_CPYTHON_WORDS];
    struct cpython_code code;
    assert_int_equal(walk(&interpreter, words), 1 + CPYTHON_FRAME_WORDS);
    assert_true(cpython_code_read(&interpreter, words + 1, &code));
    assert_string_equal(code.name, "job.first");
    cpython_code_clear(&code);

    put_string(&interpreter.version->layout, NAME, "other");
    assert_false(cpython_code_read(&interpreter, words + 1, &code));
    put_string(&interpreter.version->layout, NAME, "first");
    put_string(&interpreter.version->layout, FILE_NAME, "/srv/bob.py");
    assert_false(cpython_code_read(&interpreter, words + 1, &code));
}

static void test_described_code_needs_no_process_and_no_cut_description_is_used(void **state)
{
    (void)state;
    struct cpython_interpreter interpreter = make_interpreter();
    const uint64_t print = 5ULL << 24, narrow = 1ULL << 32;
    uint64_t words[] = {0,     1,      1, print | 1, print, 7, narrow | 1, 'f', 2 * narrow | 2,
                        0x3b1, narrow, 0, 0};
    struct cpython_code code;
    for (size_t count = 4; count <= COUNT_OF(words); count++) {
        words[0] = (uint64_t)(count - 4) << CPYTHON_DESCRIPTIONS_SHIFT;
        assert_int_equal(cpython_code_from_sample(&interpreter, words + 1, words, count, &code),
                         count == COUNT_OF(words));
    }
    assert_string_equal(code.name, "α.f");
    assert_int_equal(line_table_find(code.lines, 0), 7);
    cpython_code_clear(&code);
}

static void test_lists_that_loop_and_absurd_sizes_are_bounded(void **state)
{
    (void)state;
    struct cpython_interpreter interpreter = make_interpreter();
    const struct cpython_layout *at = &interpreter.version->layout;
    uint64_t words[MAX_CPYTHON_WORDS];
    struct cpython_code code;
    put(THREAD + at->thread_next, THREAD);
    put(FRAME + at->frame_previous, FRAME);
    put(NAME + at->object_size, 1ULL << 60);
    assert_in_range(walk(&interpreter, words), 1000, MAX_CPYTHON_WORDS);
    assert_true(words[0] & CPYTHON_TOO_DEEP);
    assert_false(cpython_code_read(&interpreter, words + 1, &code));
}

static const struct native_frame native_frames[] = {
    {0, 100}, {0, 200}, {0, 700}, {0, 800}, {0, 1300}};

static void expect_runners(const uint64_t *words, size_t word_count, bool has_anchors,
                           const struct native_stack *native, size_t inner, size_t outer)
{
    static struct placed_frame frames[MAX_CPYTHON_FRAMES];
    assert_int_equal(cpython_place_frames(words, word_count, has_anchors, native, frames), 2);
    assert_int_equal(frames[0].runner, inner);
    assert_int_equal(frames[1].runner, outer);
}

static void test_frames_go_inside_the_call_that_holds_their_anchor(void **state)
{
    (void)state;
    const enum native_part parts[] = {PART_OF_OTHER, PART_OF_INTERPRETER, PART_OF_OTHER,
                                      PART_OF_LOOP, PART_OF_OTHER};
    uint64_t words[] = {1, 1, 1, 1, CPYTHON_ANCHOR | 250, 1, 1, 1, CPYTHON_ANCHOR | 850};
    expect_runners(words, 9, true, &(struct native_stack){native_frames, parts, 5, true}, 1, 3);
    expect_runners(words, 9, true, &(struct native_stack){native_frames, parts, 3, false}, 1, 3);
    words[0] |= CPYTHON_TOO_DEEP;
    expect_runners(words, 8, true, &(struct native_stack){native_frames, parts, 5, true}, 1, 3);
}

static void test_a_frame_that_is_not_linked_yet_is_not_taken_for_the_whole_stack(void **state)
{
    (void)state;
    static struct placed_frame frames[MAX_CPYTHON_FRAMES];
    const enum native_part parts[] = {PART_OF_LOOP, PART_OF_OTHER};
    const struct native_stack native = {native_frames, parts, 2, true};
    const uint64_t not_begun = 0, running = 9;
    const struct {
        uint64_t flags, instruction;
        size_t words, kept;
    } cases[] = {
        {0, not_begun, 5, 1},
        {0, not_begun, 4, 0},
        {CPYTHON_UNREADABLE, not_begun, 4, 0},
        {CPYTHON_UNREADABLE, not_begun, 5, 0},
        {CPYTHON_UNREADABLE, running, 4, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t words[] = {cases[i].flags, 1, 1, cases[i].instruction, CPYTHON_ANCHOR | 150};
        assert_int_equal(cpython_place_frames(words, cases[i].words, true, &native, frames),
                         cases[i].kept);
    }
}

static void test_a_nameless_cold_part_of_the_loop_runs_a_frame_too(void **state)
{
    (void)state;
    const enum native_part parts[] = {PART_OF_INTERPRETER, PART_OF_LOOP, PART_OF_INTERPRETER,
                                      PART_OF_INTERPRETER, PART_OF_OTHER};
    const uint64_t words[] = {1, 1, 1, 1, 1, 1, 1};
    expect_runners(words, 7, false, &(struct native_stack){native_frames, parts, 5, true}, 1, 3);
}

static void test_python_code_is_compiling_only_on_numbas_way_into_its_compiler(void **state)
{
    (void)state;
    const char *file = "/v/site-packages/numba/core/dispatcher.py";
    assert_int_equal(classify_python(file, "numba.core.dispatcher.Dispatcher.compile").role,
                     ROLE_COMPILE);
    assert_int_equal(classify_python(file, "numba.core.dispatcher._compile_for_args").role,
                     ROLE_COMPILE);
    assert_int_equal(classify_python(file, "numba.core.compiler.<module>").role, ROLE_INTERPRETER);
    assert_int_equal(classify_python("/srv/job.py", "job.compile").role, ROLE_INTERPRETER);
    assert_int_equal(classify_native("/usr/lib/libLLVM-14.so.1", "f", false).role, ROLE_NATIVE);

    assert_true(classify_python("<string>", "__main__.<module>").user);
    assert_false(classify_python("<string>", "__main__.__create_fn__.<locals>.__init__").user);
    assert_false(classify_python(file, "numba.core.dispatcher.Dispatcher.compile").user);
}

static bool has_function(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "__pyx_pw_3mod_5load_x") == 0 || strcmp(name, "__pyx_pf_3mod_4load_x") == 0;
}

static void test_cython_names_tell_a_number_from_a_length(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"__pyx_pw_3pkg_3mod_3get_x", "pkg.mod.get_x"},
        {"__pyx_pf_3mod_4load_x.isra.0", "mod.load_x"},
        {"__pyx_pw_3mod_5load_x", "mod.load_x [python wrapper]"},
        {"__pyx_pf_3mod_4Grid_x", "mod.Grid.x"},
        {"__pyx_pf_3mod_4Grid_2__init__", "mod.Grid.__init__"},
        {"__pyx_fuse_0_1__pyx_f_3mod_add", "mod.add"},
        {"__pyx_pymod_exec_mod", "mod.<module>"},
        {"__pyx_f_99999999999999999999999x", "x"},
        {"__Pyx_PyObject_Call", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = cython_name(cases[i][0], &(struct symbol_asker){has_function, NULL});
        assert_string_equal(name ? name : "none", cases[i][1]);
        assert_int_equal(cython_is_helper(cases[i][0]), !name);
        free(name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_format_of_line_table_jumps_far_and_back),
        cmocka_unit_test(test_code_replaced_at_the_same_addresses_is_not_named),
        cmocka_unit_test(test_described_code_needs_no_process_and_no_cut_description_is_used),
        cmocka_unit_test(test_lists_that_loop_and_absurd_sizes_are_bounded),
        cmocka_unit_test(test_frames_go_inside_the_call_that_holds_their_anchor),
        cmocka_unit_test(test_a_frame_that_is_not_linked_yet_is_not_taken_for_the_whole_stack),
        cmocka_unit_test(test_a_nameless_cold_part_of_the_loop_runs_a_frame_too),
        cmocka_unit_test(test_python_code_is_compiling_only_on_numbas_way_into_its_compiler),
        cmocka_unit_test(test_cython_names_tell_a_number_from_a_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
