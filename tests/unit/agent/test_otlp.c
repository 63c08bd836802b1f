/* How a recording is divided into OTLP's resources, and how a collector's answers are judged. */
#include "recording_fixture.h"

#include <otlp.pb-c.h>

#include "agent/protocol.h"
#include "base/containers.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

struct seen {
    FILE *out; /* each resource's attributes, on a line */
    unsigned requests, profiles;
    uint64_t last_ms;
    bool shares_a_time;
    int64_t total;
    size_t largest;
    bool has_jvm;
};

static void look_at_profile(const Otlp__Profile *profile, struct seen *seen)
{
    seen->profiles++;
    seen->shares_a_time |= profile->start_ns / NS_PER_MS <= seen->last_ms;
    seen->last_ms = profile->start_ns / NS_PER_MS;
    assert_in_range(profile->n_samples, 1, 16000);
    for (size_t i = 0; i < profile->n_samples; i++) {
        Otlp__Sample *sample =
            otlp__sample__unpack(NULL, profile->samples[i].len, profile->samples[i].data);
        seen->total += sample->values[0];
        otlp__sample__free_unpacked(sample, NULL);
    }
}

static void look_at_request(const uint8_t *body, size_t size, void *context)
{
    struct seen *seen = context;
    seen->requests++;
    seen->largest = size > seen->largest ? size : seen->largest;
    seen->has_jvm |= memmem(body, size, "\n\3jvm", 5) != NULL;
    Otlp__Request *request = otlp__request__unpack(NULL, size, body);
    for (size_t i = 0; i < request->n_resources; i++) {
        ProtobufCBinaryData bytes = request->resources[i];
        Otlp__ResourceProfiles *one = otlp__resource_profiles__unpack(NULL, bytes.len, bytes.data);
        for (size_t j = 0; j < one->resource->n_attributes; j++)
            fprintf(seen->out, "%s=%s;", one->resource->attributes[j]->key,
                    one->resource->attributes[j]->value->text);
        fputc('\n', seen->out);
        for (size_t j = 0; j < one->scope_profiles->n_profiles; j++)
            look_at_profile(one->scope_profiles->profiles[j], seen);
        otlp__resource_profiles__free_unpacked(one, NULL);
    }
    otlp__request__free_unpacked(request, NULL);
}

static struct seen encode(void)
{
    finish();
    size_t size;
    free(printed);
    struct seen seen = {.out = open_memstream(&printed, &size)};
    otlp_protocol.encode(load(RECORDING), &(struct destination){0}, look_at_request, &seen);
    fclose(seen.out);
    return seen;
}

static void add_container(const char *name, const char *cgroup)
{
    uint32_t id = writer_add_container(writer, &(struct container_row){name, cgroup});
    uint32_t process =
        writer_add_process(writer, &(struct process_row){1, 1, "/bin/app -x", id, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 1, "main", NULL});
    add_work(1);
}

static void test_resources_have_the_standard_attributes(void **state)
{
    (void)state;
    add_container(
        "shop/web-7d9f8b6c5d-x2k4p/app",
        "/kubepods.slice/kubepods-pod0b7c1f52_9d3e_4a68_b1c4_7e2f90a3d5c6.slice/cri-containerd-" ID
        ".scope");
    add_container("cache", "/system.slice/docker-" ID ".scope");
    add_container("session-3.scope", "/user.slice/session-3.scope");
    add_container("session-4.scope", "/user.slice/session-4.scope");
    assert_int_equal(encode().total, 4);
#define COMMON "process.executable.name=app;host.arch=amd64;os.type=linux;"
    assert_string_equal(printed,
                        "service.name=shop/app;" COMMON "container.id=" ID
                        ";k8s.namespace.name=shop;k8s.pod.name=web-7d9f8b6c5d-x2k4p;"
                        "k8s.container.name=app;k8s.pod.uid=0b7c1f52-9d3e-4a68-b1c4-7e2f90a3d5c6;\n"
                        "service.name=cache;" COMMON "container.id=" ID ";container.name=cache;\n"
                        "service.name=session.scope;" COMMON "\n");
}

static void test_a_large_resource_is_split_into_parts_with_times_of_their_own(void **state)
{
    (void)state;
    for (int i = 0; i < 20000; i++) {
        char *name = xasprintf("%060d", i);
        SAMPLES(2, SAMPLE_USER, library(name, KIND_NATIVE, ROLE_NATIVE));
        free(name);
    }
    struct seen seen = encode();
    assert_true(seen.requests >= 2 && seen.profiles > seen.requests && !seen.shares_a_time);
    assert_in_range(seen.largest, 1, (1 << 20) + 1000);
    assert_int_equal(seen.total, 40000);
}

static void test_jit_code_has_the_type_of_the_machine_that_called_it(void **state)
{
    (void)state;
    struct function_row call = {.name = "call_helper",
                                .kind = KIND_NATIVE,
                                .role = ROLE_NATIVE,
                                .object = "/jdk/libjvm.so"};
    uint32_t caller = add_frame((struct frame_row){.function = writer_add_function(writer, &call)});
    SAMPLES(1, SAMPLE_USER, caller, library("Main.run", KIND_JIT, ROLE_NATIVE));
    assert_true(encode().has_jvm);
}

static enum delivery judge(long status, const char *body)
{
    return otlp_protocol.judge(&(struct answer){status, (const uint8_t *)body, strlen(body), false},
                               &err);
}

static void test_only_four_failures_are_retried(void **state)
{
    (void)state;
    for (long status = 400; status < 600; status++)
        assert_int_equal(judge(status, ""), status == 429                    ? THROTTLED
                                            : status >= 502 && status <= 504 ? TRY_LATER
                                                                             : REFUSED);
    judge(502, "Bad gateway\r\nmore");
    assert_string_equal(err.message, "the server answered 502: Bad gateway");
    assert_int_equal(otlp_protocol.judge(&(struct answer){.status = 503, .is_cut = true}, &err),
                     REFUSED);
}

static void test_a_warning_is_passed_on(void **state)
{
    (void)state;
    assert_int_equal(judge(200, ""), DELIVERED);
    assert_int_equal(judge(200, "\n\6\22\4hush"), DELIVERED_WITH_REMARK);
    assert_string_equal(err.message, "the server answered 200: hush");
    assert_int_equal(judge(200, "<html>"), DELIVERED_WITH_REMARK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_resources_have_the_standard_attributes),
        RECORDING_TEST(test_a_large_resource_is_split_into_parts_with_times_of_their_own),
        RECORDING_TEST(test_jit_code_has_the_type_of_the_machine_that_called_it),
        cmocka_unit_test(test_only_four_failures_are_retried),
        cmocka_unit_test(test_a_warning_is_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
