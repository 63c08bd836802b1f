/* `report` and `diff` refuse a damaged recording with one message, in little memory and time. */
#include "recording_fixture.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/slurp.h"
#include "base/strings.h"
#include "cli/cli.h"
#include "cli/diff.h"

enum {
    MOST_CPU_SECONDS = 20,
    MOST_MEGABYTES = 200,
};

static void run_refused(int (*command)(int argc, char **argv), char **argv, const char *cause)
{
    int argc = 0, out = memfd_create("out", 0), errors = memfd_create("errors", 0), status;
    while (argv[argc])
        argc++;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        unsetenv("SUDO_UID");
        setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS});
        dup2(out, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        _exit(command(argc, argv));
    }
    struct rusage usage;
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    assert_int_equal(status, W_EXITCODE(1, 0));
    assert_in_range(usage.ru_maxrss, 0, MOST_MEGABYTES << 10);
    assert_int_equal(lseek(out, 0, SEEK_END), 0);
    close(out);

    lseek(errors, 0, SEEK_SET);
    char *message = slurp(errors, 4096, NULL);
    assert_true(starts_with(message, "jitline: " RECORDING " is "));
    assert_contains(message, cause);
    const char *remedy = strchr(message, '\n') + 1;
    assert_true(strlen(remedy) > 1 && strcspn(remedy, "\n") == strlen(remedy) - 1);
    free(message);
}

static void assert_refused(const char *cause)
{
    run_refused(command_report, (char *[]){"report", RECORDING, NULL}, cause);
    run_refused(command_diff, (char *[]){"diff", RECORDING, RECORDING, NULL}, cause);
}

static void test_a_recording_cut_anywhere_is_refused(void **state)
{
    (void)state;
    add_work(1);
    finish();
    struct stat status;
    assert_int_equal(stat(RECORDING, &status), 0);
    for (off_t size = status.st_size - 1; size > 100; size -= 2047) {
        assert_int_equal(truncate(RECORDING, size), 0);
        assert_refused("damaged: it is cut short");
    }
    assert_int_equal(truncate(RECORDING, 99), 0);
    assert_refused("cut short");
    assert_int_equal(truncate(RECORDING, 0), 0);
    assert_refused("it is empty");
}

static void test_bad_rows_are_refused(void **state)
{
    (void)state;
    add_work(1);
    finish();
    alter("UPDATE sample SET count = 1 << 40");
    assert_refused("table 'sample': a number is out of range");
    alter("DELETE FROM packed WHERE name = 'function'");
    assert_refused("table 'frame': a row refers to one that is missing");
    alter("UPDATE packed SET data_zlib = substr(data_zlib, 1, 9)");
    assert_refused("table 'location': a value does not inflate");
    alter("ALTER TABLE thread DROP COLUMN tid");
    assert_refused("table 'thread': it is missing or was altered");
    alter("ALTER TABLE process ADD COLUMN other DEFAULT 'repeated for every row'");
    assert_refused("table 'process': it is missing or was altered");
    alter("ALTER TABLE note ADD COLUMN big AS (zeroblob(1000000000))");
    assert_refused("table 'note': it is missing or was altered");
}

static void test_a_value_that_inflates_past_its_size_is_refused_but_never_written(void **state)
{
    (void)state;
    enum {
        SIZE = 8 << 20
    };
    add_source("blank.py", memset(xcalloc(SIZE + 1, 1), '\n', SIZE));
    finish();
    struct profile *profile = load(RECORDING);
    assert_non_null(profile);
    assert_int_equal(profile->sources[1].size, SIZE);
    profile_free(profile);
    alter("UPDATE source SET text_zlib = substr(text_zlib, 1, 20000)"); /* only padding is lost */
    assert_refused("table 'source': a value does not inflate");
}

static void test_a_huge_file_is_refused_unread(void **state)
{
    (void)state;
    finish();
    assert_int_equal(truncate(RECORDING, 2001LL << 20), 0);
    assert_refused("larger than the limit of 2000 MB");
}

/* Distinct stacks of `depth` times one location, with no samples. */
static void add_bare_stacks(uint32_t location, size_t depth, size_t count)
{
    uint32_t *stack = xcalloc(depth + count, sizeof(*stack));
    for (size_t i = 0; i < depth + count; i++)
        stack[i] = location;
    for (size_t i = 0; i < count; i++)
        writer_add_stack(writer, stack, depth + i);
    free(stack);
    finish();
}

static void test_a_small_file_that_inflates_to_huge_stacks_is_refused(void **state)
{
    (void)state;
    add_bare_stacks(add_work(1), 15000, 1000);
    assert_refused("more frames than the limit");
}

static void test_a_small_file_that_inlines_its_way_to_huge_stacks_is_refused(void **state)
{
    (void)state;
    uint32_t location = add_work(1);
    struct frame_row frames[64] = {0};
    writer_set_frames(writer, location, frames, COUNT_OF(frames));
    add_bare_stacks(location, 0, 1000);
    alter("PRAGMA page_size = 512; VACUUM");
    assert_refused("more frames than the limit");
}

static void test_the_deepest_real_recursion_is_not_refused(void **state)
{
    (void)state;
    uint32_t stack[1301] = {0}, calls[] = {add_work(1), add_work(1)};
    struct frame_row frames[4] = {0};
    writer_set_frames(writer, calls[0], frames, COUNT_OF(frames));
    for (uint32_t number = 0; number < 4000; number++) {
        for (size_t i = 0; i + 1 < COUNT_OF(stack); i++)
            stack[i] = calls[i < 12 && number >> i & 1];
        add_sample((struct sample_row){.count = 1}, stack);
    }
    finish();
    struct profile *profile = load(RECORDING);
    assert_non_null(profile);
    profile_free(profile);
}

enum {
    PAGE = 512,
    FILE_HEADER = 100,
    LEVELS = 10,
    CHILDREN = 40,
};

static void put_number(uint8_t *at, uint32_t number, size_t width)
{
    number = htobe32(number);
    memcpy(at, (uint8_t *)&number + sizeof(number) - width, width);
}

/* An inner page of an SQLite table, whose children are all one page. */
static void make_branch(uint8_t *page, uint8_t *header, uint32_t child)
{
    header[0] = 5;
    put_number(header + 3, CHILDREN, 2);
    put_number(header + 5, PAGE - 5 * CHILDREN, 2);
    put_number(header + 8, child, 4);
    for (size_t i = 0; i < CHILDREN; i++) {
        put_number(header + 12 + 2 * i, PAGE - 5 * (i + 1), 2);
        put_number(page + PAGE - 5 * (i + 1), child, 4);
    }
}

static void make_leaf(uint8_t *page)
{
    static const char row[] = "\x33\1\6\x15\x0f\x0f\x08\x5b"
                              "viewvvCREATE VIEW IF NOT EXISTS v AS SELECT 1";
    page[0] = 13;
    put_number(page + 3, 1, 2);
    put_number(page + 5, PAGE - strlen(row), 2);
    put_number(page + 8, PAGE - strlen(row), 2);
    memcpy(page + PAGE - strlen(row), row, sizeof(row) - 1);
}

static void test_a_list_of_tables_whose_pages_repeat_without_end_is_refused(void **state)
{
    (void)state;
    finish();
    alter("PRAGMA page_size = 512; VACUUM");
    uint8_t pages[LEVELS][PAGE] = {0};
    int fd = open(RECORDING, O_RDWR);
    assert_int_equal(read(fd, pages, FILE_HEADER), FILE_HEADER);
    for (uint32_t i = 0; i + 1 < LEVELS; i++)
        make_branch(pages[i], pages[i] + (i ? 0 : FILE_HEADER), i + 2);
    make_leaf(pages[LEVELS - 1]);
    assert_int_equal(pwrite(fd, pages, sizeof(pages), 0), sizeof(pages));
    close(fd);
    assert_refused("its list of tables is too long, or loops");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_recording_cut_anywhere_is_refused),
        RECORDING_TEST(test_bad_rows_are_refused),
        RECORDING_TEST(test_a_value_that_inflates_past_its_size_is_refused_but_never_written),
        RECORDING_TEST(test_a_huge_file_is_refused_unread),
        RECORDING_TEST(test_a_small_file_that_inflates_to_huge_stacks_is_refused),
        RECORDING_TEST(test_a_small_file_that_inlines_its_way_to_huge_stacks_is_refused),
        RECORDING_TEST(test_the_deepest_real_recursion_is_not_refused),
        RECORDING_TEST(test_a_list_of_tables_whose_pages_repeat_without_end_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
