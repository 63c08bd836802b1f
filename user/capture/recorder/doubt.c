#include "capture/recorder/doubt.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "process/python.h"

#define CLOCK_SLACK_NS (20 * NS_PER_MS) /* a process's start is known to within a clock tick */
#define COPYING_SLACK_NS (2 * NS_PER_S) /* files that are copied together come in any order */

/* The start of a .pyc file. Python goes by the last two, or by a hash in their place. */
struct bytecode_header {
    uint32_t magic, flags;
    uint32_t source_time, source_size;
};

enum {
    BYTECODE_HAS_HASH = 1,
    BYTECODE_IS_CHECKED = 2,
};

static char *bytecode_path(const struct module *module, const char *path)
{
    if (module->clues && module->clues->cached_file)
        return xstrdup(module->clues->cached_file);
    const char *name = path_name(path);
    return xasprintf("%.*s__pycache__/%.*s.cpython-3%u.pyc", (int)(name - path), path,
                     (int)(strlen(name) - strlen(".py")), name, module->python->version.minor);
}

/* Whether Python would take this bytecode without reading the source. */
static bool stands_in(const struct bytecode_header *header, const struct stat *source)
{
    if (header->flags & BYTECODE_HAS_HASH)
        return !(header->flags & BYTECODE_IS_CHECKED);
    return header->source_time == (uint32_t)source->st_mtime &&
           header->source_size == (uint32_t)source->st_size;
}

/* A copy of the bytecode has new times, and each new link to the source changes that too. */
static bool is_newer_than_bytecode(const struct stat *source, const struct stat *bytecode)
{
    uint64_t written = timespec_ns(bytecode->st_mtim), changed = timespec_ns(bytecode->st_ctim);
    bool is_where_written = changed - written < CLOCK_SLACK_NS;
    return timespec_ns(source->st_mtim) > written + COPYING_SLACK_NS ||
           (is_where_written && source->st_nlink == 1 && timespec_ns(source->st_ctim) > changed);
}

/* Python may have run a .pyc that was made from another text. Installers replace both at once. */
static enum doubt doubt_of_bytecode(struct broker *broker, const struct module *module,
                                    const char *path, const struct reading *reading)
{
    const char *loaded = module->clues ? module->clues->module_file : NULL;
    if (loaded && ends_with(loaded, ".pyc"))
        return DOUBT_SERIOUS;
    if (strcmp(reading->file, path) != 0) /* an archive may hold both */
        return DOUBT_SLIGHT;
    char *cached = bytecode_path(module, path);
    int fd = broker_open_from_vantage(broker, module->vantage, cached);
    free(cached);
    if (fd < 0)
        return DOUBT_NONE;
    struct stat status;
    struct bytecode_header header;
    bool is_used = fstat(fd, &status) == 0 &&
                   pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
                   stands_in(&header, &reading->status);
    close(fd);
    if (!is_used)
        return DOUBT_NONE;
    if (is_newer_than_bytecode(&reading->status, &status))
        return DOUBT_SERIOUS;
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ? DOUBT_NONE
                                                                              : DOUBT_SLIGHT;
}

/* A change at about the time of the start may have come before it or after. */
static enum doubt doubt_of_path(struct broker *broker, const struct module *module,
                                const char *file)
{
    uint64_t start = module->started_ns;
    if (broker_path_history(broker, module->vantage, file, start - MIN(start, CLOCK_SLACK_NS)) ==
        PATH_UNCHANGED)
        return DOUBT_NONE;
    return broker_path_history(broker, module->vantage, file, start + CLOCK_SLACK_NS) ==
                   PATH_CHANGED
               ? DOUBT_SERIOUS
               : DOUBT_SLIGHT;
}

enum doubt doubt_of(struct broker *broker, const struct module *module, const char *path,
                    const struct reading *reading)
{
    enum doubt doubt = doubt_of_path(broker, module, reading->file);
    /* A binary and its sources are often copied together, which keeps only this time of each. */
    if (module->kind == MODULE_FILE &&
        timespec_ns(reading->status.st_mtim) > module->built_ns + CLOCK_SLACK_NS)
        return DOUBT_SERIOUS;
    if (module->python && ends_with(path, ".py"))
        return doubt_worse(doubt, doubt_of_bytecode(broker, module, path, reading));
    return doubt;
}
