/* How a recording is divided into Pyroscope's series. */
#include "recording_fixture.h"

#include <pprof.pb-c.h>
#include <push.pb-c.h>
#include <zlib.h>

#include "agent/protocol.h"
#include "base/containers.h"

static void encode(struct pprof_label *labels, request_visitor *visit, void *context)
{
    finish();
    pyroscope_protocol.encode(load(RECORDING), &(struct destination){.labels = labels}, visit,
                              context);
}

static void add_program(const char *command, const char *container, uint32_t location)
{
    uint32_t id =
        container ? writer_add_container(writer, &(struct container_row){container, ""}) : 0;
    uint32_t process = writer_add_process(writer, &(struct process_row){1, 1, command, id, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 1, "main", NULL});
    SAMPLES(1, SAMPLE_USER, location);
}

static void print_series(const uint8_t *body, size_t size, void *out)
{
    Push__Request *request = push__request__unpack(NULL, size, body);
    assert_non_null(request);
    for (size_t i = 0; i < request->n_series; i++) {
        const Push__Series *series = request->series[i];
        for (size_t j = 1; j < series->n_labels; j++)
            fprintf(out, "%s=%s;", series->labels[j]->name, series->labels[j]->value);
        fputc('\n', out);
    }
    push__request__free_unpacked(request, NULL);
}

/* The labels of each series, a line each. */
static const char *series_lines(struct pprof_label *labels)
{
    size_t size;
    free(printed);
    FILE *out = open_memstream(&printed, &size);
    encode(labels, print_series, out);
    fclose(out);
    return printed;
}

static void test_a_service_is_a_container_or_else_a_program(void **state)
{
    (void)state;
    uint32_t location = library("work", KIND_NATIVE, ROLE_NATIVE);
    add_program("/usr/bin/python3 a.py", NULL, location);
    add_program("python3 b.py", NULL, location);
    add_program("python3 c.py", "shop/web-7d9f8b6c5d-x2k4p/app", location);
    add_program("python3 c.py", "shop/web-5c6b7d8f9-qq7zt/app", location);
    add_program("nginx", "nginx.service", location);
    add_program("./caf\xe9", NULL, location);
    assert_string_equal(series_lines(NULL), "service_name=python3;\n"
                                            "service_name=shop/app;container=shop/web/app;\n"
                                            "service_name=nginx.service;container=nginx.service;\n"
                                            "service_name=caf\\xe9;\n");
}

static void test_programs_that_a_given_label_makes_alike_are_one_series(void **state)
{
    (void)state;
    add_program("python3", NULL, library("work", KIND_NATIVE, ROLE_NATIVE));
    add_program("nginx", NULL, library("work", KIND_NATIVE, ROLE_NATIVE));
    struct pprof_label *labels = NULL;
    arrput(labels, ((struct pprof_label){"service_name", "mine"}));
    assert_string_equal(series_lines(labels), "service_name=mine;\n");
    arrfree(labels);
}

static void test_a_busy_service_is_sent_as_several_profiles(void **state)
{
    (void)state;
    static uint32_t locations[3000];
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        locations[i] = library("work", KIND_NATIVE, ROLE_NATIVE);
    for (uint64_t second = 1; second <= 4; second++) {
        writer_add_interval(writer, &(struct interval_row){.start_ns = second * NS_PER_S,
                                                           .end_ns = (second + 1) * NS_PER_S});
        for (size_t i = 0; i < COUNT_OF(locations); i++)
            SAMPLES(1, SAMPLE_USER, locations[i]);
    }
    assert_string_equal(series_lines(NULL), "service_name=python;\nservice_name=python;\n");
}

static void test_containers_beyond_the_limit_are_one_service(void **state)
{
    (void)state;
    uint32_t location = library("work", KIND_NATIVE, ROLE_NATIVE);
    for (int i = 0; i < 300; i++) {
        char *name = xasprintf("c%d", i);
        add_program("python3", name, location);
        free(name);
    }
    const char *lines = series_lines(NULL);
    assert_string_equal(strstr(lines, "container=c255;"),
                        "container=c255;\nservice_name=other;container=other;\n");
}

struct parts {
    unsigned count;
    int64_t last_ms, samples;
};

static void check_times(const uint8_t *body, size_t size, void *context)
{
    struct parts *parts = context;
    Push__Request *request = push__request__unpack(NULL, size, body);
    for (size_t i = 0; i < request->n_series; i++) {
        static uint8_t inflated[1 << 20];
        ProtobufCBinaryData gzip = request->series[i]->profiles[0]->pprof;
        z_stream stream = {.next_in = gzip.data,
                           .avail_in = (uInt)gzip.len,
                           .next_out = inflated,
                           .avail_out = sizeof(inflated)};
        assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
        assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
        Pprof__Profile *profile = pprof__profile__unpack(NULL, stream.total_out, inflated);
        inflateEnd(&stream);
        int64_t start_ms = profile->start_ns / (int64_t)NS_PER_MS;
        assert_true(start_ms > parts->last_ms && profile->length_ns > 0);
        parts->last_ms = start_ms;
        parts->count++;
        for (size_t j = 0; j < profile->n_samples; j++)
            parts->samples += profile->samples[j]->values[0];
        pprof__profile__free_unpacked(profile, NULL);
    }
    push__request__free_unpacked(request, NULL);
}

static void test_the_parts_of_one_interval_have_times_of_their_own(void **state)
{
    (void)state;
    for (int i = 0; i < 17000; i++)
        add_work(1);
    struct parts parts = {0};
    encode(NULL, check_times, &parts);
    assert_true(parts.count >= 3);
    assert_int_equal(parts.samples, 17000);
}

static void check_inflated_size(const uint8_t *body, size_t size, void *total)
{
    Push__Request *request = push__request__unpack(NULL, size, body);
    size_t sum = 0;
    for (size_t i = 0; i < request->n_series; i++) {
        ProtobufCBinaryData gzip = request->series[i]->profiles[0]->pprof;
        uint32_t inflated;
        memcpy(&inflated, gzip.data + gzip.len - sizeof(inflated), sizeof(inflated));
        sum += inflated;
    }
    assert_in_range(sum, 1, 1 << 20);
    *(size_t *)total += sum;
    push__request__free_unpacked(request, NULL);
}

static void test_no_request_inflates_beyond_the_servers_burst(void **state)
{
    (void)state;
    for (int i = 0; i < 3000; i++) {
        char *name = xasprintf("%01000d", i);
        SAMPLES(1, SAMPLE_USER, library(name, KIND_NATIVE, ROLE_NATIVE));
        free(name);
    }
    size_t total = 0;
    encode(NULL, check_inflated_size, &total);
    assert_in_range(total, 3000 * 1000, 3000 * 1200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_service_is_a_container_or_else_a_program),
        RECORDING_TEST(test_programs_that_a_given_label_makes_alike_are_one_series),
        RECORDING_TEST(test_a_busy_service_is_sent_as_several_profiles),
        RECORDING_TEST(test_containers_beyond_the_limit_are_one_service),
        RECORDING_TEST(test_the_parts_of_one_interval_have_times_of_their_own),
        RECORDING_TEST(test_no_request_inflates_beyond_the_servers_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
