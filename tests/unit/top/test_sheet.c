/* The rows of `top`, on a recording whose truth is known. */
#include "recording_fixture.h"

#include "top/sheet.h"

static uint32_t at_line(uint32_t line)
{
    uint32_t source = add_source("/app/job.py", "def job():\n  a()\n  b('\033[1m')\n  c()\n");
    struct function_row function = {
        .name = "job", .kind = KIND_PYTHON, .role = ROLE_INTERPRETER, .source = source};
    return add_frame(
        (struct frame_row){writer_add_function(writer, &function), source, line, true, false});
}

static void test_a_listing_opens_at_the_line_with_most_user_and_sys_time(void **state)
{
    (void)state;
    /* The two lines' percentages look alike once they are rounded. */
    SAMPLES(50000, SAMPLE_USER, at_line(2));
    SAMPLES(30000, SAMPLE_USER, at_line(3));
    SAMPLES(20001, SAMPLE_SYS, at_line(3));
    finish();
    struct profile *profile = load(RECORDING);
    struct sheet_request request = {LEVEL_FUNCTIONS, .search = "", .window_ns = NS_PER_S,
                                    .columns = 80};
    struct sheet functions = sheet_build(profile, &request);
    request.level = LEVEL_LINES;
    request.chosen[LEVEL_FUNCTIONS] = functions.rows[0].key;
    struct sheet lines = sheet_build(profile, &request);

    const struct sheet_row *hottest = &lines.rows[lines.hottest];
    assert_string_equal(hottest->name, "  30.0%  20.0%     3   b('\\x1b[1m')");
    assert_int_equal(hottest->line.samples, 50001);
    assert_string_equal(hottest->line.cells[0].text, "  30.0%");
    assert_int_equal(hottest->line.cells[0].style, STYLE_HOT);
    sheet_free(&lines);
    sheet_free(&functions);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_listing_opens_at_the_line_with_most_user_and_sys_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
