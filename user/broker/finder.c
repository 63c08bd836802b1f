#include "broker/finder.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "broker/client.h"
#include "broker/sandbox/confine.h"
#include "broker/sandbox/privileges.h"

/* In memory that the child shares. */
struct answer {
    struct finding finding;
    struct error error;
};

static bool is_running_container(const struct hierarchy *hierarchy, const char *path)
{
    char *directory = hierarchy_directory(hierarchy, path);
    bool is_running = directory && container_layout(path).kind == LAYOUT_CONTAINER &&
                      cgroup_is_populated(directory);
    free(directory);
    return is_running;
}

static int ask_broker(void *broker, enum runtime_file file, const char *path)
{
    return broker_open_runtime_file(broker, 0, file, path);
}

/* What it allocates goes with the process. */
static _Noreturn void search(int socket, const char *word, bool only_running, struct answer *answer)
{
    enum {
        SOCKET_FD = 3
    };
    prctl(PR_SET_NAME, "jitline-finder");
    dup2(socket, SOCKET_FD);
    closefrom(SOCKET_FD + 1);
    privileges_become_invoker();
    privileges_drop();
    confine(0, NULL); /* if it cannot be had, the worker says so */

    struct hierarchy *hierarchies = cgroups_mounted();
    char **paths = NULL;
    for (const char *const *controller = container_controllers; *controller; controller++) {
        const struct hierarchy *hierarchy = cgroups_find(hierarchies, *controller);
        char **more = hierarchy ? hierarchy_paths(hierarchy) : NULL;
        array_each (path, more)
            if (!only_running || is_running_container(hierarchy, *path))
                arrput(paths, *path);
    }
    struct finding *finding = &answer->finding;
    struct runtime_reader reader = {ask_broker, broker_connect(SOCKET_FD)};
    char *path = container_search(paths, word, &reader, &finding->closeness, &answer->error);
    char *directory = path ? cgroups_choose(hierarchies, path, &answer->error) : NULL;
    finding->has_id = path && container_layout(path).kind >= LAYOUT_POD;
    snprintf(finding->directory, sizeof(finding->directory), "%s", directory ? directory : "");
    _exit(0);
}

static void serve_files(int socket)
{
    struct request request;
    struct descriptors in;
    while (packet_receive(socket, &request, sizeof(request), &in)) {
        request.path[sizeof(request.path) - 1] = '\0';
        int fd = container_open_state(NULL, request.first, request.path);
        struct reply reply = {.value = fd < 0 ? -1 : 0};
        packet_send(socket, &reply, sizeof(reply), &(struct descriptors){fd >= 0, {fd}});
        if (fd >= 0)
            close(fd);
        for (int i = 0; i < in.count; i++)
            close(in.fds[i]);
    }
}

static int run_child(const char *word, bool only_running, struct answer *answer)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return -1;
    pid_t child = fork();
    if (child == 0)
        search(pair[1], word, only_running, answer);
    close(pair[1]);
    serve_files(pair[0]);
    close(pair[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return child < 0 ? -1 : 0;
}

int finder_find(const char *word, bool only_running, struct finding *finding, struct error *err)
{
    struct answer *answer =
        mmap(NULL, sizeof(*answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (answer == MAP_FAILED)
        return error_set_errno(err, "cannot look for '%s'", word);
    struct error *cause = &answer->error;
    error_set(cause, "the search for '%s' ended early", word);
    if (run_child(word, only_running, answer))
        error_set_errno(cause, "cannot look for '%s'", word);
    *finding = answer->finding;
    finding->directory[sizeof(finding->directory) - 1] = '\0';
    if (!finding->directory[0]) {
        error_set(err, "%.*s", (int)sizeof(cause->message) - 1, cause->message);
        error_remedy(err, "%.*s", (int)sizeof(cause->remedy) - 1, cause->remedy);
    }
    munmap(answer, sizeof(*answer));
    return finding->directory[0] ? 0 : -1;
}
