#include "code/symbols/debug_servers.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/clock.h"

/* A server that stalls would hold up the recording until samples were lost. */
#define PATIENCE_NS (5 * NS_PER_S)

static struct {
    void *(*begin)(void);
    int (*find)(void *client, const unsigned char *build_id, int size, char **path);
    void (*watch)(void *client, int (*progress)(void *client, long done, long total));
    void (*end)(void *client);
} library;

/* Only the thread that names addresses fetches. */
static struct {
    long done;
    uint64_t since_ns;
    bool stalled; /* once is enough: nobody is asked again */
} progress;

static int cancel_if_stalled(void *client, long done, long total)
{
    (void)client;
    if (total > 0 && done != progress.done) /* with no total, `done` only counts the calls */
        progress.since_ns = monotonic_ns();
    progress.done = done;
    progress.stalled = monotonic_ns() - progress.since_ns > PATIENCE_NS;
    return progress.stalled;
}

int debug_servers_enable(struct error *err)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers) {
        error_set(err, "--debuginfod has no server to ask");
        return error_remedy(err, "Name one in DEBUGINFOD_URLS. sudo drops that variable, so run "
                                 "jitline without sudo, or set it after 'sudo'.");
    }
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (handle) {
        library.begin = dlsym(handle, "debuginfod_begin");
        library.find = dlsym(handle, "debuginfod_find_debuginfo");
        library.watch = dlsym(handle, "debuginfod_set_progressfn");
        library.end = dlsym(handle, "debuginfod_end");
    }
    if (library.begin && library.find && library.watch && library.end)
        return 0;
    library.begin = NULL;
    error_set(err, "--debuginfod needs libdebuginfod.so.1, which is not installed");
    return error_remedy(err, "Install libdebuginfod1 (Debian, Ubuntu) or "
                             "elfutils-debuginfod-client (Fedora).");
}

int debug_servers_fetch(const uint8_t *build_id, size_t size)
{
    void *client = library.begin && !progress.stalled ? library.begin() : NULL;
    if (!client)
        return -1;
    progress.since_ns = monotonic_ns();
    library.watch(client, cancel_if_stalled);
    int fd = library.find(client, build_id, (int)size, NULL);
    library.end(client);
    return fd < 0 ? -1 : fd;
}
