#include "capture/sources.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "process/procfs.h"

#define LARGEST_SOURCE (16 << 20)
#define CLOCK_SLACK_NS (20 * NS_PER_MS) /* a process's start is known to within a clock tick */

struct sources {
    struct broker *broker;
    struct writer *writer;
    struct {
        char *key;
        uint32_t value;
    } * known;
};

struct sources *sources_new(struct broker *broker, struct writer *writer)
{
    struct sources *sources = xcalloc(1, sizeof(*sources));
    sources->broker = broker;
    sources->writer = writer;
    sh_new_arena(sources->known);
    return sources;
}

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    shfree(sources->known);
    free(sources);
}

static void note(struct sources *sources, const char *code, const char *path, const char *rest)
{
    char *message = xasprintf("%s %s", path, rest);
    writer_add_note(sources->writer, code, message);
    free(message);
}

/*
 * A binary and its sources are often copied together, which keeps only their times of modification.
 * A JIT's sources are in place before it starts, so a file moved there later counts as changed.
 */
static bool changed_since_made(const struct module *module, const struct stat *status)
{
    return timespec_ns(module->kind == MODULE_FILE ? status->st_mtim : status->st_ctim) >
           module->made_ns + CLOCK_SLACK_NS;
}

static char *read_text(struct sources *sources, const struct module *module, const char *path,
                       size_t *size)
{
    struct stat status;
    if (path[0] != '/')
        return NULL;
    int fd = broker_open_in_view(sources->broker, module->view, path);
    if (fd < 0 || fstat(fd, &status) || status.st_size > LARGEST_SOURCE) {
        /* Binaries are mostly built elsewhere, so theirs are expected to be missing. */
        if (module->kind != MODULE_FILE)
            note(sources, "source_missing", path,
                 "is gone, or its program's user cannot read it, so its lines have no text.");
    } else if (changed_since_made(module, &status)) {
        note(sources, "source_changed", path,
             "changed after its code was built or its program started, so its lines have no "
             "text. Build or start the program again to see it.");
    } else {
        return procfs_slurp(fd, LARGEST_SOURCE, size);
    }
    if (fd >= 0)
        close(fd);
    return NULL;
}

uint32_t sources_get(struct sources *sources, const struct module *module, const char *path,
                     bool with_text)
{
    if (!path)
        return 0;
    char *key = with_text ? xasprintf("%d %" PRIu64 " %s", module->view, module->made_ns, path)
                          : xasprintf("- %s", path);
    uint32_t id = shget(sources->known, key);
    if (!id) {
        struct source_row row = {.path = path};
        char *text = with_text ? read_text(sources, module, path, &row.size) : NULL;
        row.text = text;
        id = writer_add_source(sources->writer, &row);
        shput(sources->known, key, id);
        free(text);
    }
    free(key);
    return id;
}
