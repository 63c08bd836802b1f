/* Short ways to record a program, and to check its verdict. */
#pragma once

#include "recording_fixture.h"

#include "report/advice/verdict.h"

#define EVERYTHING ((struct query){0})
#define WAIT(milliseconds, what, ...)                                                              \
    add_sample((struct sample_row){.kind = (what), .count = 1, .ns = (milliseconds)*NS_PER_MS},    \
               (uint32_t[]){__VA_ARGS__, 0})

/* The fixture's process and main thread. At its rate, a sample is 10 ms. */
enum {
    PROCESS = 1,
    MAIN = 1
};

static inline uint32_t user_line(const char *name, enum function_kind kind, uint32_t line)
{
    uint32_t source = add_source("/app/job.py", "def job():\n  a()\n  b()\n  c()\n  d()\n");
    enum function_role role = kind == KIND_PYTHON ? ROLE_INTERPRETER : ROLE_NUMBA;
    struct function_row function = {.name = name, .kind = kind, .role = role, .source = source};
    return add_frame(
        (struct frame_row){writer_add_function(writer, &function), source, line, true, false});
}

static inline uint32_t job(uint32_t line)
{
    return user_line("job", KIND_PYTHON, line);
}

static inline uint32_t native(const char *name)
{
    return library(name, KIND_NATIVE, ROLE_NATIVE);
}

static inline uint32_t kernel(const char *name)
{
    return library(name, KIND_KERNEL, ROLE_SUPPORT);
}

static inline uint32_t compiler(const char *name)
{
    return library(name, KIND_PYTHON, ROLE_COMPILE);
}

static inline void measure_waits(void)
{
    struct capture_row capture = test_capture;
    capture.cpus = 8;
    capture.measured_waits = capture.measured_faults = true;
    writer_set_capture(writer, &capture);
}

static inline void use_thread(int32_t tid)
{
    thread = writer_add_thread(writer, &(struct thread_row){PROCESS, tid, "worker", NULL});
}

static inline void next_second(uint64_t start)
{
    writer_add_interval(writer, &(struct interval_row){.start_ns = start * NS_PER_S,
                                                       (start + 1) * NS_PER_S,
                                                       .blocked_ns = -1});
}

/* The bound, then each finding's code, line, share and gain. */
static inline void assert_verdict_of(struct query query, const char *expected)
{
    finish();
    struct profile *profile = load(RECORDING);
    struct tally *tally = tally_build(profile, &query);
    struct verdict *verdict = verdict_build(tally, &query);
    char found[256];
    int length = snprintf(found, sizeof(found), "%s", verdict->bound ? verdict->bound : "none");
    array_each (finding, verdict->findings)
        length += snprintf(found + length, sizeof(found) - (size_t)length, ", %s:%u %.2f %.2fx",
                           finding->code, finding->place.line, finding->share, finding->speedup);
    verdict_free(verdict);
    tally_free(tally);
    profile_free(profile);
    assert_string_equal(found, expected);
}

static inline void assert_verdict(const char *expected)
{
    assert_verdict_of(EVERYTHING, expected);
}

/* Python code of the standard library's. */
static inline uint32_t standard(const char *name)
{
    return library(name, KIND_PYTHON, ROLE_INTERPRETER);
}

static inline uint32_t libc(const char *name)
{
    return library(name, KIND_NATIVE, ROLE_SUPPORT);
}
