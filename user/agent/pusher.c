#include "agent/pusher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/client.h"
#include "agent/retries.h"
#include "base/clock.h"
#include "base/containers.h"

#define QUIET_NS (600 * NS_PER_S) /* between complaints of one kind */

struct sender {
    const struct pusher *pusher;
    const struct protocol *protocol;
    struct client *client;
    pthread_t thread;
    int wake[2]; /* a byte when there are new requests; its end after the last */
    struct retries retries;
    uint64_t told_failure_ns, told_throttle_ns, told_refusal_ns, told_remark_ns;
};

struct pusher {
    const struct spool *spool;
    const struct destination *destinations;
    struct sender *senders;
    void (*tell)(const struct error *news);
    uint64_t told_drop_ns;
};

/* `protocol` is that of the server that the news is about, or NULL. */
static void tell(const struct pusher *pusher, const struct protocol *protocol, const char *what,
                 const struct error *cause)
{
    bool is_named = protocol && arrlen(pusher->destinations) > 1;
    struct error news;
    error_set(&news, "%s%s%s%s%s", is_named ? protocol->option : "", is_named ? ": " : "", what,
              cause ? ": " : "", cause ? cause->message : "");
    error_remedy(&news, "%s", cause ? cause->remedy : "");
    flockfile(stderr); /* unlike a mutex, this lock is free in a child */
    pusher->tell(&news);
    funlockfile(stderr);
}

static bool is_time_to_tell(uint64_t *told_ns)
{
    uint64_t now = monotonic_ns();
    if (*told_ns && now - *told_ns < QUIET_NS)
        return false;
    *told_ns = now;
    return true;
}

/* Returns false at the end of `fd`. */
static bool wait_for_news(int fd, int timeout_ms)
{
    struct pollfd watched = {fd, POLLIN, 0};
    char bytes[256];
    return poll(&watched, 1, timeout_ms) <= 0 || read(fd, bytes, sizeof(bytes)) != 0;
}

/* ---- Sending */

static void tell_outcome(struct sender *sender, enum delivery delivery, bool is_done,
                         const struct error *err)
{
    const char *what = "a push was dropped";
    uint64_t *told_ns = &sender->told_refusal_ns;
    if (delivery == DELIVERED || delivery == DELIVERED_WITH_REMARK) {
        if (sender->told_failure_ns) {
            tell(sender->pusher, sender->protocol, "pushing works again", NULL);
            sender->told_failure_ns = 0;
        }
        what = "a push drew a remark";
        told_ns = &sender->told_remark_ns;
    } else if (!is_done && delivery == THROTTLED) {
        what = "a push was over a limit, and will be tried again";
        told_ns = &sender->told_throttle_ns;
    } else if (!is_done) {
        what = "cannot push, and will try again";
        told_ns = &sender->told_failure_ns;
    }
    if (delivery != DELIVERED && is_time_to_tell(told_ns))
        tell(sender->pusher, sender->protocol, what, err);
}

static void send_request(struct sender *sender, const char *name)
{
    const struct spool *spool = sender->pusher->spool;
    struct error err;
    size_t size;
    uint64_t asked_ns = 0;
    void *body = spool_read(spool, name, &size, &err);
    if (!body && errno == ENOENT) /* a full spool has just dropped it */
        return;
    enum delivery delivery =
        body ? client_send(sender->client, body, size, &asked_ns, &err) : REFUSED;
    free(body);
    bool is_done = retries_note(&sender->retries, name, delivery, asked_ns, monotonic_ns());
    if (is_done && spool_delete(spool, name, &err) < 0) {
        retries_note(&sender->retries, name, delivery = TRY_LATER, 0, monotonic_ns());
        is_done = false;
    }
    tell_outcome(sender, delivery, is_done, &err);
}

static void *send_requests(void *context)
{
    struct sender *sender = context;
    for (bool running = true, more = true; running || more;) {
        char **names = shelf_names(sender->pusher->spool->directory, sender->protocol->suffix);
        struct turn turn = retries_next(&sender->retries, names, monotonic_ns());
        more = turn.name;
        if (more)
            send_request(sender, turn.name);
        shelf_free_names(names);
        int timeout_ms = more                         ? 0
                         : turn.wait_ns == UINT64_MAX ? -1
                                                      : (int)(turn.wait_ns / NS_PER_MS) + 1;
        if (running && !(running = wait_for_news(sender->wake[0], timeout_ms)))
            more = true;
    }
    return NULL;
}

/* ---- Encoding */

static void encode_in_child(const struct pusher *pusher, const struct destination *destination,
                            const char *recording)
{
    struct error err;
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        closefrom(STDERR_FILENO + 1);
        if (spool_encode(pusher->spool, recording, destination, &err) < 0)
            tell(pusher, destination->protocol, "a recording is not pushed", &err);
        _exit(0);
    }
    if (child < 0)
        error_set_errno(&err, "cannot start a process for %s", recording);
    else if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFSIGNALED(status))
        error_set(&err, "encoding %s ended with: %s", recording, strsignal(WTERMSIG(status)));
    else
        return;
    tell(pusher, destination->protocol, "a recording is not pushed", &err);
}

static void encode_complete_recordings(struct pusher *pusher)
{
    char *previous = NULL, *recording;
    /* The same name again means that its mark cannot be deleted. */
    while ((recording = spool_next_todo(pusher->spool)) &&
           !(previous && strcmp(previous, recording) == 0)) {
        array_each (destination, pusher->destinations)
            encode_in_child(pusher, destination, recording);
        if (spool_finish_todo(pusher->spool, recording) && is_time_to_tell(&pusher->told_drop_ns))
            tell(pusher, NULL, "the spool is full, so its oldest profiles will not be pushed",
                 NULL);
        array_each (sender, pusher->senders)
            (void)!write(sender->wake[1], "", 1); /* a full pipe wakes it too */
        free(previous);
        previous = recording;
    }
    free(previous);
    free(recording);
}

/* ---- The whole */

struct pusher *pusher_new(const struct spool *spool, const struct destination *destinations,
                          void (*tell_news)(const struct error *news), struct error *err)
{
    struct pusher *pusher = xcalloc(1, sizeof(*pusher));
    *pusher = (struct pusher){spool, destinations, .tell = tell_news};
    array_each (destination, destinations) {
        struct sender sender = {.pusher = pusher, .protocol = destination->protocol};
        if (!(sender.client = client_new(destination, err))) {
            pusher_free(pusher);
            return NULL;
        }
        arrput(pusher->senders, sender);
    }
    return pusher;
}

static int start_sender(struct sender *sender, struct error *err)
{
    if (pipe2(sender->wake, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_set_errno(err, "cannot make a pipe for %s", sender->protocol->option);
    if (!(errno = pthread_create(&sender->thread, NULL, send_requests, sender)))
        return 0;
    error_set_errno(err, "cannot start a thread for %s", sender->protocol->option);
    close(sender->wake[0]);
    close(sender->wake[1]);
    return -1;
}

int pusher_run(struct pusher *pusher, int wake_fd, struct error *err)
{
    size_t started = 0, count = arrlenu(pusher->senders);
    while (started < count && start_sender(&pusher->senders[started], err) == 0)
        started++;
    if (started == count) {
        do
            encode_complete_recordings(pusher);
        while (wait_for_news(wake_fd, -1));
        encode_complete_recordings(pusher);
    }
    for (size_t i = 0; i < started; i++)
        close(pusher->senders[i].wake[1]);
    for (size_t i = 0; i < started; i++) {
        pthread_join(pusher->senders[i].thread, NULL);
        close(pusher->senders[i].wake[0]);
    }
    return started == count ? 0 : -1;
}

void pusher_free(struct pusher *pusher)
{
    array_each (sender, pusher->senders) {
        client_free(sender->client);
        retries_free(&sender->retries);
    }
    arrfree(pusher->senders);
    free(pusher);
}
