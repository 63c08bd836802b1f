/* Which instructions the verdict takes to be waiting for memory. */
#include "verdict_fixture.h"

#include "report/advice/measures.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1
#define RETURN "\xc3"

/* Gives the instruction at the start of `bytes` a second of CPU time. */
static void add_routine(const char *name, const uint8_t *bytes, size_t size)
{
    uint32_t function =
        writer_add_function(writer, &(struct function_row){.name = name, .kind = KIND_NATIVE});
    uint32_t code = writer_add_code(writer, &(struct code_row){function, 0x1000, bytes, size});
    uint32_t location =
        writer_add_location(writer, &(struct location_row){.address = 0x1000, .code = code});
    writer_set_frames(writer, location, &(struct frame_row){.function = function, .user = true}, 1);
    SAMPLES(test_capture.hz, SAMPLE_USER, location);
}

static void assert_seconds(double on_memory, double on_arithmetic)
{
    finish();
    struct profile *profile = load(RECORDING);
    struct query everything = {0};
    struct tally *tally = tally_build(profile, &everything);
    struct measures measures;
    measures_take(&measures, tally, &everything);
    assert_float_equal(measures.on_memory, on_memory, 1e-6);
    assert_float_equal(measures.on_arithmetic, on_arithmetic, 1e-6);
    measures_clear(&measures);
    tally_free(tally);
    profile_free(profile);
}

static void test_a_sum_over_a_stride_is_time_on_memory(void **state)
{
    (void)state;
    add_routine("addsd [r10 + r15]", BYTES("\xf2\x43\x0f\x58\x04\x3a" RETURN));
    add_routine("addsd [r11 + rcx*8]; imul rcx, r10",
                BYTES("\xf2\x41\x0f\x58\x04\xcb\x49\x0f\xaf\xca" RETURN));
    add_routine("addsd [r10]; add r10, rsi", BYTES("\xf2\x41\x0f\x58\x02\x49\x01\xf2" RETURN));
    assert_seconds(3, 0);
}

static void test_a_sum_in_order_is_not_blamed_on_memory(void **state)
{
    (void)state;
    add_routine("addsd [r10 + r15 + 8]", BYTES("\xf2\x43\x0f\x58\x44\x3a\x08" RETURN));
    add_routine("addsd [r11 + rcx*8]; imul rdx, r10",
                BYTES("\xf2\x41\x0f\x58\x04\xcb\x49\x0f\xaf\xd2" RETURN));
    add_routine("addsd [r10]; add r10, 8", BYTES("\xf2\x41\x0f\x58\x02\x49\x83\xc2\x08" RETURN));
    add_routine("addsd xmm1", BYTES("\xf2\x0f\x58\xc1" RETURN));
    assert_seconds(0, 1);
}

/* A Numba function of the user's, with this many of its 100 samples on a load. */
static void add_walk(uint32_t on_the_load)
{
    uint32_t source = add_source("/app/job.py", "def walk():\n  at = next[at]\n");
    struct function_row row = {
        .name = "walk", .kind = KIND_NUMBA, .role = ROLE_NUMBA, .source = source};
    uint32_t function = writer_add_function(writer, &row);
    /* mov rax, [rdi + rax*8]; dec rcx */
    uint32_t code = writer_add_code(
        writer, &(struct code_row){function, 0x1000, BYTES("\x48\x8b\x04\xc7\x48\xff\xc9" RETURN)});
    uint32_t load =
        writer_add_location(writer, &(struct location_row){.address = 0x1000, .code = code});
    uint32_t other =
        writer_add_location(writer, &(struct location_row){.address = 0x1004, .code = code});
    struct frame_row frame = {function, source, 2, true, false};
    writer_set_frames(writer, load, &frame, 1);
    writer_set_frames(writer, other, &frame, 1);
    SAMPLES(on_the_load, SAMPLE_USER, load);
    SAMPLES(100 - on_the_load, SAMPLE_USER, other);
}

static void test_loads_that_take_no_more_than_hits_do_get_no_advice(void **state)
{
    (void)state;
    add_walk(60);
    assert_verdict("memory");
}

static void test_loads_that_dwarf_the_rest_get_advice_with_its_condition(void **state)
{
    (void)state;
    add_walk(85);
    assert_contains(print("text", "summary", EVERYTHING),
                    "1. walk   Loads and stores take 85% of CPU time. If the data outgrows");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_sum_over_a_stride_is_time_on_memory),
        RECORDING_TEST(test_a_sum_in_order_is_not_blamed_on_memory),
        RECORDING_TEST(test_loads_that_take_no_more_than_hits_do_get_no_advice),
        RECORDING_TEST(test_loads_that_dwarf_the_rest_get_advice_with_its_condition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
