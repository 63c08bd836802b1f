#include "recording_fixture.h"

#include <sys/stat.h>

#include "profile/save.h"
#include "report/analysis/notes.h"

static void become(int pid, const char *container)
{
    uint32_t box = writer_add_container(writer, &(struct container_row){container, container});
    struct process_row row = {.pid = pid, .ns_pid = 1, .command = "app", .container = box};
    uint32_t process = writer_add_process(writer, &row);
    thread = writer_add_thread(writer, &(struct thread_row){process, pid, "main", NULL});
}

static uint32_t code(const char *name, const char *object, uint32_t source)
{
    struct function_row row = {
        .name = name, .kind = KIND_NATIVE, .role = ROLE_NATIVE, .object = object, .source = source};
    return add_frame((struct frame_row){writer_add_function(writer, &row), source, 1, true, false});
}

static void note(const char *message, int pid, const char *name)
{
    writer_add_note_subject(writer, writer_add_note(writer, message, message), pid, name);
}

static void record_two_containers(void)
{
    writer_add_note(writer, "<whole>", "<whole>");
    become(20, "web");
    SAMPLES(500, SAMPLE_USER, code("serve", "/lib/web.so", add_source("/app.c", NULL)));
    SAMPLES(2, SAMPLE_USER, code("jitted", NULL, 0));
    become(30, "batch");
    SAMPLES(500, SAMPLE_USER, code("crunch", NULL, add_source("/app.c", "crunch();\n")));
    SAMPLES(100, SAMPLE_USER, code("jitted", NULL, 0));
    note("<process>", 20, NULL);
    note("<binary>", 0, "/lib/web.so");
    note("<file>", 0, "/app.c");
    note("<slight>", 20, "jitted");
    note("<either>", 20, "jitted");
    note("<either>", 0, "crunch");
    note("<unsampled>", 0, "absent");
}

/* The messages, with a '-' before each that is slight. Valid until the next call. */
static const char *kept_in(const char *path, struct query query)
{
    finish();
    struct profile *profile = load(path);
    assert_non_null(profile);
    size_t size;
    free(printed);
    FILE *out = open_memstream(&printed, &size);
    notes_narrow(profile, &query, true);
    array_each (each, profile->notes)
        fprintf(out, "%s%s", each->is_slight ? "-" : "", each->message);
    fclose(out);
    profile_free(profile);
    query_clear(&query);
    return printed;
}

static struct query in_container(const char *name)
{
    struct query query = {0};
    arrput(query.containers, name);
    return query;
}

static void check_filters(const char *path)
{
    assert_string_equal(kept_in(path, (struct query){0}),
                        "<whole><process><binary><file>-<slight><either>");
    assert_string_equal(kept_in(path, in_container("batch")), "<whole><either>");
    assert_string_equal(kept_in(path, in_container("web")),
                        "<whole><process><binary><file>-<slight>-<either>");
    assert_string_equal(kept_in(path, in_container("none")), "<whole>");
    struct query query = in_container("web");
    arrput(query.functions, "jitted");
    assert_string_equal(kept_in(path, query), "<whole><process><slight><either>");
}

static void test_a_note_is_kept_with_the_samples_that_it_concerns(void **state)
{
    (void)state;
    record_two_containers();
    check_filters(RECORDING);
}

static void test_of_slight_notes_a_reader_gets_only_those_on_missing_text(void **state)
{
    (void)state;
    add_work(1000);
    SAMPLES(1, SAMPLE_USER, code("rare", NULL, 0));
    note("unknown_code", 0, "rare");
    note("source_missing", 0, "rare");
    finish();
    struct profile *profile = load(RECORDING);
    notes_narrow(profile, &(struct query){0}, false);
    assert_int_equal(arrlen(profile->notes), 1);
    assert_string_equal(profile->notes[0].code, "source_missing");
    profile_free(profile);
}

static void test_subjects_survive_joining_and_saving(void **state)
{
    (void)state;
    record_two_containers();
    finish();
    assert_int_equal(mkdir("parts", 0700) | link(RECORDING, "parts/b.jitline") |
                         link(RECORDING, "parts/a.jitline"),
                     0);
    check_filters("parts");
    struct profile *profile = load("parts");
    assert_int_equal(arrlen(profile->note_subjects), 7);
    assert_int_equal(profile_save(profile, "saved.jitline", &err), 0);
    profile_free(profile);
    check_filters("saved.jitline");
}

static void test_an_earlier_recordings_notes_are_always_kept(void **state)
{
    (void)state;
    record_two_containers();
    finish();
    alter("DROP TABLE note_subject");
    assert_string_equal(kept_in(RECORDING, in_container("none")),
                        "<whole><process><binary><file><slight><either><unsampled>");
}

static void test_a_wait_keeps_a_note_as_cpu_time_does(void **state)
{
    (void)state;
    add_work(1000);
    add_sample((struct sample_row){.kind = SAMPLE_WAIT_LOCK, .count = 1, .ns = NS_PER_S},
               (uint32_t[]){code("stuck", NULL, 0), 0});
    note("<stuck>", 0, "stuck");
    assert_string_equal(kept_in(RECORDING, (struct query){0}), "<stuck>");
}

static void test_only_the_five_greatest_of_a_kind_stand_out(void **state)
{
    (void)state;
    for (int i = 0; i < 7; i++) {
        const char name[] = {(char)('a' + i), '\0'};
        SAMPLES(10 + i, SAMPLE_USER, code(name, NULL, 0));
        writer_add_note_subject(writer, writer_add_note(writer, "kind", name), 0, name);
    }
    assert_string_equal(kept_in(RECORDING, (struct query){0}), "-a-bcdefg");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_note_is_kept_with_the_samples_that_it_concerns),
        RECORDING_TEST(test_of_slight_notes_a_reader_gets_only_those_on_missing_text),
        RECORDING_TEST(test_subjects_survive_joining_and_saving),
        RECORDING_TEST(test_an_earlier_recordings_notes_are_always_kept),
        RECORDING_TEST(test_a_wait_keeps_a_note_as_cpu_time_does),
        RECORDING_TEST(test_only_the_five_greatest_of_a_kind_stand_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
