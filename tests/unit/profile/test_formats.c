/*
 * A recording in each format that has been released. These files are never made again: when the
 * format changes, add one, and teach the loader to go on reading the others.
 */
#include "recording_fixture.h"

static void check_owners(const struct profile *profile)
{
    const struct capture_row *capture = &profile->capture;
    assert_int_equal(capture->started_at_ns, 1700000000 * NS_PER_S);
    assert_true(capture->hz == 100 && capture->cpus == 4 && capture->wide);
    assert_true(capture->measured_sys && capture->measured_waits && capture->measured_faults);
    assert_string_equal(capture->mode, "bpf");
    assert_string_equal(capture->host, "example");
    assert_string_equal(capture->kernel, "6.1.0");
    assert_string_equal(capture->title, "all processes");
    assert_string_equal(profile->notes[0].code, "example");
    assert_contains(profile->notes[0].message, "made up");

    const struct thread_row *worker = &profile->threads[1];
    const struct process_row *process = &profile->processes[worker->process];
    assert_true(worker->tid == 4313 && process->pid == 4312 && process->ns_pid == 1);
    assert_string_equal(worker->name, "worker");
    assert_string_equal(process->command, "python app.py");
    assert_string_equal(profile->containers[process->container].name, "web");
    assert_string_equal(profile->containers[process->container].cgroup, "/docker/web");
}

static void check_code(const struct profile *profile)
{
    const struct function_row *scale = &profile->functions[1].row;
    assert_string_equal(scale->name, "app.scale");
    assert_string_equal(scale->signature, "float64");
    assert_true(scale->kind == KIND_NUMBA && scale->role == ROLE_NUMBA);
    assert_true(scale->first_line == 1 && scale->version == 2);
    assert_string_equal(profile->sources[scale->source].path, "/srv/app.py");
    assert_contains(profile->sources[scale->source].text, "half(x)  # caf\xe9\r\n");
    assert_null(profile->sources[2].text);
    assert_string_equal(profile->functions[3].row.object, "/lib/libc.so.6");
    assert_null(profile->functions[3].row.signature);

    const struct location *inlined = &profile->locations[1];
    const struct frame_row *inner = &profile->frames[inlined->first_frame + 1];
    assert_true(inlined->row.address == 0x1001 && inlined->frame_count == 2);
    assert_true(inner->function == 2 && inner->line == 4 && inner->user && inner->approximate);
    assert_int_equal(profile->locations[3].row.address, 0xffffffff81000000);

    const struct code *code = &profile->codes[inlined->row.code];
    assert_true(code->row.address == 0x1000 && code->row.size == 3 && arrlen(code->lines) == 3);
    assert_memory_equal(code->row.bytes, "\x90\x90\xc3", 3);
    assert_memory_equal(&code->lines[1], (&(struct code_line_row){0, 1, 2, 1, 4}),
                        sizeof(struct code_line_row));
}

static void check_measurements(const struct profile *profile)
{
    assert_memory_equal(&profile->intervals[1],
                        (&(struct interval_row){0, NS_PER_S, 50, 10, 1, 50 * NS_PER_MS, 7000}),
                        sizeof(struct interval_row));
    assert_int_equal(arrlen(profile->samples), 4);
    const struct sample *samples = profile->samples;
    assert_true(samples[0].row.kind == SAMPLE_USER && samples[0].row.count == 60);
    assert_true(samples[0].interval == 1 && samples[0].row.raw_leaf == 2);
    assert_true(samples[1].row.kind == SAMPLE_SYS && samples[1].row.cut == CUT_TOO_DEEP);
    assert_true(samples[2].row.kind == SAMPLE_MINOR_FAULT && samples[2].row.count == 7);
    assert_true(samples[3].row.kind == SAMPLE_WAIT_LOCK && samples[3].row.ns == NS_PER_S / 4);
    struct stack stack = profile->stacks[samples[1].row.stack];
    assert_int_equal(stack.depth, 2);
    assert_memory_equal(profile->stack_locations + stack.first, ((uint32_t[]){2, 3}), 8);

    const struct usage_row *usage = &profile->usages[0].row;
    assert_true(usage->rss_bytes == 1 << 20 && usage->peak_rss_bytes == 2 << 20);
    assert_true(usage->read_bytes == 4096 && usage->written_bytes == -1);
    assert_int_equal(profile->throttlings[0].interval, 2);
    assert_int_equal(profile->throttlings[0].throttled_ns, NS_PER_S / 10);
}

static void test_format_1_opens_whole(void **state)
{
    (void)state;
    struct profile *profile = load("tests/recordings/format-1.jitline");
    if (!profile) {
        fail_msg("%s", err.message);
        return;
    }
    check_owners(profile);
    check_code(profile);
    check_measurements(profile);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_format_1_opens_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
