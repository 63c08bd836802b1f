#include "capture/recovery/helper.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/embed.h"
#include "capture/recovery/sandbox.h"

#define LARGEST_READ (1 << 20)
#define MOST_READ_FOR_A_COPY (4ULL << 30)
#define CPU_SECONDS 900
#define LIFETIME_S (7 * 24 * 3600) /* it waits for the end of the capture */
#define FAREWELL_MS 1000
#define KEPT_ERRORS 400

EMBED_FILE(python_bootstrap, "user/python/bootstrap.py");
EMBED_FILE(python_package, PYTHON_PACKAGE);

struct helper {
    struct helper_options options;
    struct sandbox sandbox;
    bool running, cancelled, late;
    uint64_t deadline_ns;
    char last_errors[KEPT_ERRORS + 1];
};

const char *helper_package(size_t *size)
{
    char *end;
    size_t length = strtoul(python_package, &end, 10);
    *size = (size_t)(end + 1 - python_package) + length;
    return python_package;
}

/* Keeps the end of what it prints, which explains a crash. */
static void read_errors(struct helper *helper)
{
    char text[4096];
    ssize_t size = read(helper->sandbox.errors, text, sizeof(text) - 1);
    if (size == 0) {
        close(helper->sandbox.errors);
        helper->sandbox.errors = -1;
    }
    if (size <= 0)
        return;
    text[size] = '\0';
    if (getenv("JITLINE_DEBUG_RECOVERY"))
        fputs(text, stderr);
    char *both = xasprintf("%s%s", helper->last_errors, text);
    size_t length = strlen(both);
    snprintf(helper->last_errors, sizeof(helper->last_errors), "%s",
             both + (length > KEPT_ERRORS ? length - KEPT_ERRORS : 0));
    free(both);
}

static bool wait_for(struct helper *helper, int fd, short event)
{
    for (;;) {
        struct pollfd watched[] = {{fd, event, 0},
                                   {helper->options.cancel, POLLIN, 0},
                                   {helper->sandbox.errors, POLLIN, 0}};
        uint64_t now = monotonic_ns();
        helper->late = now >= helper->deadline_ns;
        if (helper->late)
            return false;
        poll(watched, COUNT_OF(watched), (int)((helper->deadline_ns - now) / NS_PER_MS) + 1);
        if (watched[2].revents)
            read_errors(helper);
        helper->cancelled = watched[1].revents != 0;
        if (helper->cancelled || watched[0].revents)
            return !helper->cancelled;
    }
}

static bool transfer(struct helper *helper, char *bytes, size_t size, bool is_writing)
{
    int fd = is_writing ? helper->sandbox.input : helper->sandbox.output;
    while (size) {
        if (!wait_for(helper, fd, is_writing ? POLLOUT : POLLIN))
            return false;
        ssize_t done = is_writing ? write(fd, bytes, size) : read(fd, bytes, size);
        if (done == 0 || (done < 0 && errno != EAGAIN && errno != EINTR))
            return false;
        bytes += done > 0 ? done : 0;
        size -= done > 0 ? (size_t)done : 0;
    }
    return true;
}

static bool send_bytes(void *helper, void *bytes, size_t size)
{
    return transfer(helper, bytes, size, true);
}

static bool receive_bytes(void *helper, void *bytes, size_t size)
{
    return transfer(helper, bytes, size, false);
}

static const char *last_line(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == '\n';)
        text[--length] = '\0';
    const char *start = strrchr(text, '\n');
    return start ? start + 1 : text;
}

static int fail(struct helper *helper, struct error *err)
{
    struct error cause = {0};
    if (helper->sandbox.errors >= 0)
        read_errors(helper);
    bool is_ours = helper->cancelled || helper->late;
    int status = sandbox_finish(&helper->sandbox, is_ours ? 0 : FAREWELL_MS, &cause);
    helper->running = false;
    if (helper->cancelled)
        return error_set(err, HELPER_INTERRUPTED);
    if (helper->late)
        return error_set(err, "recovery took over %u s", helper->options.seconds);
    if (status < 0) {
        error_set(err, "%s", cause.message);
        return error_remedy(err, "%s", cause.remedy);
    }
    return error_set(err, "its interpreter ended with status %d (%s)", status,
                     last_line(helper->last_errors));
}

static void start_clock(struct helper *helper)
{
    helper->deadline_ns = monotonic_ns() + NS_PER_S * helper->options.seconds;
}

struct helper *helper_start(struct broker *broker, const struct helper_options *options,
                            struct error *err)
{
    /* -S runs none of the target's start-up code. The helper takes sys.path from its memory. */
    const char *arguments[] = {"-S", "-B", "-c", python_bootstrap, NULL};
    const char *environment[] = {"PYTHONINSPECT",     "PYTHONWARNINGS",         "PYTHONVERBOSE",
                                 "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", NULL};
    struct sandbox_options request = {
        .pid = options->python->pid,
        .interpreter = options->python->command,
        .arguments = arguments,
        .environment = environment,
        .seconds = LIFETIME_S,
        .cpu_seconds = CPU_SECONDS,
        .memory_bytes = options->memory_bytes,
    };
    struct helper *helper = xcalloc(1, sizeof(*helper));
    helper->options = *options;
    python_use(options->python);
    helper->running = sandbox_start(broker, &request, &helper->sandbox, err) == 0;
    if (helper->running && !python_is_alive(options->python)) { /* its pid may be another's now */
        sandbox_finish(&helper->sandbox, 0, NULL);
        helper->running = false;
        error_set(err, "its process has ended");
    }
    size_t size;
    const char *package = helper_package(&size);
    start_clock(helper);
    if (helper->running && !send_bytes(helper, (void *)package, size))
        fail(helper, err);
    if (helper->running)
        return helper;
    helper_free(helper);
    return NULL;
}

static bool send_memory(struct helper *helper, const json_t *wish, uint64_t *allowance)
{
    json_int_t address = json_integer_value(json_object_get(wish, "read"));
    json_int_t size = json_integer_value(json_object_get(wish, "size"));
    if (address < 0 || size <= 0 || size > LARGEST_READ || (uint64_t)size > *allowance)
        return false;
    *allowance -= (uint64_t)size;
    struct message answer = {.data = xcalloc((size_t)size, 1)};
    ssize_t got = pread(helper->options.python->memory, answer.data, (size_t)size, (off_t)address);
    answer.size = got > 0 ? (size_t)got : 0;
    bool sent = message_write(&answer, send_bytes, helper);
    message_clear(&answer);
    return sent;
}

int helper_ask(struct helper *helper, const struct message *request, struct message *reply,
               struct error *err)
{
    /* Only a copy may read the target: compiling may import foreign code. */
    bool is_copy = json_object_get(request->head, "objects") != NULL;
    uint64_t allowance = is_copy ? MOST_READ_FOR_A_COPY : 0;
    const struct cpython_version *version = &helper->options.python->version;
    json_object_set_new(request->head, "python",
                        json_sprintf("3.%u%s", version->minor, version->free_threaded ? "t" : ""));
    start_clock(helper);
    bool good = message_write(request, send_bytes, helper);
    while (good && message_read(reply, receive_bytes, helper)) {
        if (!json_object_get(reply->head, "read"))
            return 0;
        good = send_memory(helper, reply->head, &allowance);
        message_clear(reply);
    }
    return fail(helper, err);
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    if (helper->running)
        sandbox_finish(&helper->sandbox, 0, NULL);
    python_release(helper->options.python);
    free(helper);
}
