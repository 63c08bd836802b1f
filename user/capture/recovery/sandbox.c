#include "capture/recovery/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/containers.h"
#include "broker/client.h"
#include "broker/sandbox/protocol.h"

#define DEFAULT_SECONDS 900
#define DEFAULT_CPU_SECONDS 300
#define DEFAULT_MEMORY (4ULL << 30)
#define LONGEST_START_MS 30000

static uint32_t add_words(char **bytes, const char *const *words)
{
    uint32_t count = 0;
    for (; words && words[count]; count++) {
        size_t size = strlen(words[count]) + 1;
        memcpy(arraddnptr(*bytes, size), words[count], size);
    }
    return count;
}

static int write_plan(const struct sandbox_options *options)
{
    struct sandbox_plan plan = {
        .memory_bytes = options->memory_bytes ? options->memory_bytes : DEFAULT_MEMORY,
        .seconds = options->seconds ? options->seconds : DEFAULT_SECONDS,
        .cpu_seconds = options->cpu_seconds ? options->cpu_seconds : DEFAULT_CPU_SECONDS,
    };
    char *words = NULL;
    add_words(&words, (const char *[]){options->interpreter, NULL});
    plan.argument_count = add_words(&words, options->arguments);
    plan.change_count = add_words(&words, options->environment);
    int fd = memfd_create("sandbox plan", MFD_CLOEXEC);
    if (fd >= 0 && (pwrite(fd, &plan, sizeof(plan), 0) != sizeof(plan) ||
                    pwrite(fd, words, arrlenu(words), offsetof(struct sandbox_plan, words)) !=
                        arrlen(words))) {
        close(fd);
        fd = -1;
    }
    arrfree(words);
    return fd;
}

static bool make_pipe(int *ours, int *theirs, bool we_write)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool make_channels(struct sandbox *sandbox, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return false;
    sandbox->control = ends[0];
    theirs[SANDBOX_CONTROL] = ends[1];
    return make_pipe(&sandbox->input, &theirs[SANDBOX_INPUT], true) &&
           make_pipe(&sandbox->output, &theirs[SANDBOX_OUTPUT], false) &&
           make_pipe(&sandbox->errors, &theirs[SANDBOX_ERRORS], false);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void release(struct sandbox *sandbox)
{
    close_if_open(sandbox->control);
    close_if_open(sandbox->input);
    close_if_open(sandbox->output);
    close_if_open(sandbox->errors);
    close_if_open(sandbox->pidfd);
    *sandbox = (struct sandbox){-1, -1, -1, -1, -1};
}

static int await_news(const struct sandbox *sandbox, int wait_ms, const char *if_late,
                      struct error *err)
{
    struct pollfd control = {.fd = sandbox->control, .events = POLLIN};
    struct sandbox_news news;
    struct descriptors none;
    if (TEMP_FAILURE_RETRY(poll(&control, 1, wait_ms)) <= 0)
        return error_set(err, "%s", if_late);
    if (!packet_receive(sandbox->control, &news, sizeof(news), &none))
        return error_set(err, "the helper's sandbox was killed");
    if (news.status < 0 && err)
        *err = news.error;
    return news.status;
}

int sandbox_start(struct broker *broker, const struct sandbox_options *options,
                  struct sandbox *sandbox, struct error *err)
{
    struct request request = {.type = REQUEST_SANDBOX, .id = options->pid};
    struct descriptors sent = {SANDBOX_DESCRIPTORS, {-1, -1, -1, -1, -1}}, received = {0};
    *sandbox = (struct sandbox){-1, -1, -1, -1, -1};
    int result;
    if (!make_channels(sandbox, sent.fds) || (sent.fds[SANDBOX_PLAN] = write_plan(options)) < 0)
        result = error_set_errno(err, "cannot connect to a helper");
    else
        result = broker_call(broker, &request, &sent, &received, err);
    for (int i = 0; i < sent.count; i++)
        close_if_open(sent.fds[i]);
    if (result == 0 && received.count != 1)
        result = error_set(err, "cannot connect to a helper: too many files are open");
    if (result == 0) {
        sandbox->pidfd = received.fds[0];
        result = await_news(sandbox, LONGEST_START_MS, "the helper did not start in time", err);
    }
    if (result < 0)
        release(sandbox);
    return result;
}

int sandbox_finish(struct sandbox *sandbox, int wait_ms, struct error *err)
{
    int status = sandbox->control < 0 ? error_set(err, "the helper is not running")
                                      : await_news(sandbox, wait_ms, "the helper was stopped", err);
    release(sandbox);
    return status;
}
