/* What an agent's recordings share: nothing is lost by it, and it is pruned with them. */
#include "recording_fixture.h"

#include <sys/stat.h>

#include "capture/slimming.h"
#include "profile/shelf.h"

#define START (1699920000 * NS_PER_S)
#define MINUTE (60 * NS_PER_S)
#define DAY (1440 * MINUTE)
#define TEXT "\f\ndef f():\n    cold()\n    hot()\n\f"

/* A minute in which line 4 of app.py runs. Its path is valid until the next call. */
static const char *write_minute(uint64_t start_ns, const char *text, uint8_t opcode)
{
    static char path[64];
    char *name = series_file_name(start_ns);
    snprintf(path, sizeof(path), "agent/%s", name);
    free(name);
    finish();
    mkdir("agent", 0700);
    writer = writer_create(path, &err);
    struct capture_row capture = test_capture;
    capture.started_at_ns = start_ns;
    writer_set_capture(writer, &capture);
    uint32_t process = writer_add_process(writer, &(struct process_row){10, 1, "python", 0, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 10, "main", NULL});
    uint32_t source = add_source("/app.py", text);
    struct function_row row = {.name = "f", .role = ROLE_NUMBA, .source = source, .first_line = 2};
    uint32_t function = writer_add_function(writer, &row);
    uint32_t code = writer_add_code(writer, &(struct code_row){function, 64, &opcode, 1});
    writer_set_code_lines(writer, code, &(struct code_line_row){0, 0, function, source, 4}, 1);
    uint32_t line =
        writer_add_location(writer, &(struct location_row){.address = 64, .code = code});
    writer_set_frames(writer, line, &(struct frame_row){function, source, 4, .user = true}, 1);
    writer_add_interval(writer, &(struct interval_row){.end_ns = MINUTE});
    SAMPLES(7, SAMPLE_USER, line);
    finish();
    return path;
}

static void add_minute(struct slimming *slimming, uint64_t start_ns)
{
    slimming_apply(slimming, write_minute(start_ns, TEXT, 0xc3), UINT64_MAX);
}

static size_t count_files(const char *folder)
{
    char **names = shelf_names(folder, ".jitline");
    size_t count = arrlenu(names);
    shelf_free_names(names);
    return count;
}

static void test_each_recording_gets_back_its_own_text_and_code(void **state)
{
    (void)state;
    static const char *const texts[] = {TEXT, "\f\ndef f():\n    edited()\n    hot()\n\f", TEXT};
    static const uint8_t opcodes[] = {0xc3, 0x90, 0xc3};
    struct slimming *slimming = slimming_new("agent");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *path = write_minute(START + i * MINUTE, texts[i], opcodes[i]);
        slimming_apply(slimming, path, UINT64_MAX);
        struct profile *profile = load(path);
        assert_string_equal(profile->sources[1].text, texts[i]);
        assert_int_equal(profile->codes[profile->locations[1].row.code].row.bytes[0], opcodes[i]);
        assert_int_equal(profile->functions[profile->codes[1].row.function].merged, 1);
        profile_free(profile);
    }
    slimming_free(slimming);
    struct profile *shared = load("agent/shared/20231114T000000.000Z.jitline");
    assert_int_equal(arrlen(shared->codes), 1 + 2);
    profile_free(shared);
}

static void test_a_damaged_shared_file_costs_only_what_was_in_it(void **state)
{
    (void)state;
    struct slimming *slimming = slimming_new("agent");
    add_minute(slimming, START);
    slimming_free(slimming);
    assert_int_equal(truncate("agent/shared/20231114T000000.000Z.jitline", 3000), 0);
    struct profile *profile = load("agent");
    assert_string_equal(profile->sources[1].text, "\f\n\f\n\f\n    hot()\n\f");
    assert_int_equal(arrlen(profile->codes), 1);
    assert_string_equal(arrlast(profile->notes).code, "shared_missing");
    profile_free(profile);
}

static void test_a_shared_file_counts_and_goes_with_the_last_recording_that_it_serves(void **state)
{
    (void)state;
    struct slimming *slimming = slimming_new("agent");
    for (uint64_t i = 0; i < 4; i++)
        add_minute(slimming, START + i / 2 * DAY + i % 2 * MINUTE);
    slimming_free(slimming);
    struct shelf_limits limits = {1 << 30, UINT64_MAX};
    struct shelf_trim all = shelf_trim("agent", limits, NULL);
    assert_true(all.capacity < all.room);
    limits.bytes = all.bytes_left + all.room - all.capacity;
    static const size_t shared_left[] = {0, 1, 1, 2, 2};
    for (size_t left = 4; left-- > 0;) {
        limits.bytes--;
        struct shelf_trim trim = shelf_trim("agent", limits, NULL);
        assert_int_equal(count_files("agent"), left);
        assert_int_equal(count_files("agent/shared"), shared_left[left]);
        limits.bytes = trim.bytes_left + trim.room - trim.capacity;
    }
}

static void test_a_shared_file_that_was_deleted_is_started_again(void **state)
{
    (void)state;
    struct slimming *slimming = slimming_new("agent");
    add_minute(slimming, START);
    shelf_trim("agent", (struct shelf_limits){0}, NULL);
    add_minute(slimming, START + MINUTE);
    struct profile *profile = load("agent");
    assert_string_equal(profile->sources[1].text, TEXT);
    profile_free(profile);
    slimming_free(slimming);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_each_recording_gets_back_its_own_text_and_code),
        RECORDING_TEST(test_a_damaged_shared_file_costs_only_what_was_in_it),
        RECORDING_TEST(test_a_shared_file_counts_and_goes_with_the_last_recording_that_it_serves),
        RECORDING_TEST(test_a_shared_file_that_was_deleted_is_started_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
