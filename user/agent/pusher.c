#include "agent/pusher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (120 * NS_PER_S)
#define QUIET_NS (600 * NS_PER_S) /* between complaints of one kind */

struct state {
    uint64_t pause_ns; /* 0 while the server takes what it is sent */
    uint64_t next_try_ns;
    uint64_t told_failure_ns, told_refusal_ns, told_drop_ns;
};

static void tell(const struct pusher *pusher, const char *what, const struct error *cause)
{
    struct error news;
    error_set(&news, "%s%s%s", what, cause ? ": " : "", cause ? cause->message : "");
    error_remedy(&news, "%s", cause ? cause->remedy : "");
    pusher->tell(&news);
}

static bool is_time_to_tell(uint64_t *told_ns)
{
    uint64_t now = monotonic_ns();
    if (*told_ns && now - *told_ns < QUIET_NS)
        return false;
    *told_ns = now;
    return true;
}

static void encode_in_child(const struct pusher *pusher, const char *recording)
{
    struct error err;
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        closefrom(STDERR_FILENO + 1);
        if (spool_encode(pusher->spool, recording, pusher->labels, &err) < 0)
            tell(pusher, "a recording is not pushed", &err);
        _exit(0);
    }
    if (child < 0)
        error_set_errno(&err, "cannot start a process for %s", recording);
    else if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFSIGNALED(status))
        error_set(&err, "encoding %s ended with: %s", recording, strsignal(WTERMSIG(status)));
    else
        return;
    tell(pusher, "a recording is not pushed", &err);
}

static void encode_complete_recordings(const struct pusher *pusher, struct state *state)
{
    char *previous = NULL, *recording;
    /* The same name again means that its mark cannot be deleted. */
    while ((recording = spool_next_todo(pusher->spool)) &&
           !(previous && strcmp(previous, recording) == 0)) {
        encode_in_child(pusher, recording);
        if (spool_finish_todo(pusher->spool, recording) && is_time_to_tell(&state->told_drop_ns))
            tell(pusher, "the spool is full, so its oldest profiles will not be pushed", NULL);
        free(previous);
        previous = recording;
    }
    free(previous);
    free(recording);
}

/* With jitter, so that a fleet does not return to a recovering server all at once. */
static void back_off(struct state *state, uint64_t asked_ns)
{
    uint64_t pause = state->pause_ns ? 2 * state->pause_ns : FIRST_PAUSE_NS, chance = 0;
    state->pause_ns = pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS;
    pause = asked_ns > state->pause_ns ? asked_ns : state->pause_ns;
    if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
        chance = monotonic_ns();
    state->next_try_ns = monotonic_ns() + pause + chance % (pause / 4);
}

/* Returns whether the request is done with. */
static bool send_request(const struct pusher *pusher, struct state *state, const char *path)
{
    struct error err;
    size_t size;
    uint64_t asked_ns = 0;
    void *body = spool_read(path, &size, &err);
    enum delivery delivery =
        body ? client_send(pusher->client, body, size, &asked_ns, &err) : REFUSED;
    free(body);
    if (delivery == REFUSED && is_time_to_tell(&state->told_refusal_ns))
        tell(pusher, "a push was dropped", &err);
    if (delivery != TRY_LATER && unlink(path) < 0) {
        error_set_errno(&err, "cannot delete %s", path);
        delivery = TRY_LATER;
    }
    if (delivery == TRY_LATER) {
        if (is_time_to_tell(&state->told_failure_ns))
            tell(pusher, "cannot push, and will try again", &err);
        back_off(state, asked_ns);
        return false;
    }
    if (delivery == DELIVERED && state->told_failure_ns) {
        tell(pusher, "pushing works again", NULL);
        state->told_failure_ns = 0;
    }
    state->pause_ns = 0;
    return true;
}

/* Returns false at the end of `fd`. */
static bool wait_for_news(int fd, int timeout_ms)
{
    struct pollfd watched = {fd, POLLIN, 0};
    char bytes[256];
    return poll(&watched, 1, timeout_ms) <= 0 || read(fd, bytes, sizeof(bytes)) != 0;
}

void pusher_run(const struct pusher *pusher)
{
    struct state state = {0};
    for (bool running = true, more = true; running || more;) {
        encode_complete_recordings(pusher, &state);
        char *path = spool_next_request(pusher->spool);
        uint64_t now = monotonic_ns();
        bool due = path && now >= state.next_try_ns;
        more = due && send_request(pusher, &state, path);
        int timeout_ms = due ? 0 : path ? (int)((state.next_try_ns - now) / NS_PER_MS) + 1 : -1;
        free(path);
        if (running && !(running = wait_for_news(pusher->wake_fd, timeout_ms)))
            more = true;
    }
}
