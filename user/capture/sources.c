#include "capture/sources.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/containers.h"
#include "process/procfs.h"

#define LARGEST_SOURCE (16 << 20)
#define CLOCK_SLACK_NS (20 * NS_PER_MS) /* a process's start is known to within a clock tick */

/* See source_stamps.py. */
#define STAMP "jitline-source "
#define LONGEST_STAMP 24
#define MOST_STAMPS 65536
#define NO_TEXT (-1)
#define UNKNOWN_TEXT (-2)

struct sources {
    struct broker *broker;
    struct writer *writer;
    struct {
        char *key;
        uint32_t value;
    } * known;
    struct {
        uint32_t key; /* a module's id */
        struct source_checksum *value;
    } * expected;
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
    map_each (entry, sources->expected)
        arrfree(entry->value);
    hmfree(sources->expected);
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

/* Line tables made under `run` say what they were made from, as they may last in Numba's cache. */
static struct source_checksum *read_stamps(const struct module *module)
{
    struct source_checksum *stamps = NULL;
    const char *at = module->image, *end = at + module->image_size;
    while (arrlen(stamps) < MOST_STAMPS && (at = memmem(at, end - at, STAMP, strlen(STAMP)))) {
        at += strlen(STAMP);
        char *rest, *text = xstrndup(at, end - at < LONGEST_STAMP ? end - at : LONGEST_STAMP);
        struct source_checksum stamp = {.path = (uint32_t)strtoul(text, &rest, 10)};
        stamp.text = strtoll(rest, NULL, 10);
        arrput(stamps, stamp);
        free(text);
    }
    return stamps;
}

static int64_t expected_checksum(struct sources *sources, const struct module *module,
                                 const char *path)
{
    if (module->kind != MODULE_JIT_OBJECT)
        return UNKNOWN_TEXT;
    if (hmgeti(sources->expected, module->id) < 0)
        hmput(sources->expected, module->id, read_stamps(module));
    struct source_checksum *checksums = hmget(sources->expected, module->id);
    uint32_t wanted = (uint32_t)crc32_z(0, (const Bytef *)path, strlen(path));
    int64_t found = UNKNOWN_TEXT;
    array_each (checksum, checksums) {
        /* One object may link code that was compiled from two versions of a file. */
        if (checksum->path == wanted && checksum->text != UNKNOWN_TEXT)
            found = found == UNKNOWN_TEXT || found == checksum->text ? checksum->text : NO_TEXT;
    }
    return found;
}

void sources_forget(struct sources *sources, const struct module *module)
{
    struct source_checksum *checksums = hmget(sources->expected, module->id);
    arrfree(checksums);
    (void)hmdel(sources->expected, module->id);
}

void sources_expect(struct sources *sources, const struct module *module,
                    const struct source_checksum *checksums, size_t count)
{
    struct source_checksum *kept = NULL;
    for (size_t i = 0; i < count; i++)
        arrput(kept, checksums[i]);
    sources_forget(sources, module);
    hmput(sources->expected, module->id, kept);
}

static char *read_text(struct sources *sources, const struct module *module, const char *path,
                       int64_t expected, size_t *size)
{
    struct stat status;
    if (path[0] != '/')
        return NULL;
    int fd = broker_open_in_view(sources->broker, module->view, path);
    bool is_there = fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= LARGEST_SOURCE;
    if (!is_there || (expected == UNKNOWN_TEXT && changed_since_made(module, &status))) {
        if (is_there)
            note(sources, "source_changed", path,
                 "changed after its code was built or its program started, so its lines have no "
                 "text. Build or start the program again to see it.");
        else if (module->kind != MODULE_FILE) /* binaries are mostly built elsewhere */
            note(sources, "source_missing", path,
                 "is gone, or its program's user cannot read it, so its lines have no text.");
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    char *text = procfs_slurp(fd, LARGEST_SOURCE, size);
    if (!text || expected == UNKNOWN_TEXT ||
        expected == (int64_t)crc32_z(0, (const Bytef *)text, *size))
        return text;
    note(sources, "source_changed", path,
         "is not the text that its Numba code was compiled from, so those lines have no text. "
         "Start the program again to see it; with cache=True, delete Numba's cache first.");
    free(text);
    *size = 0;
    return NULL;
}

uint32_t sources_get(struct sources *sources, const struct module *module, const char *path,
                     bool with_text)
{
    if (!path)
        return 0;
    int64_t expected = with_text ? expected_checksum(sources, module, path) : UNKNOWN_TEXT;
    char *key = with_text ? xasprintf("%d %" PRIu64 " %" PRId64 " %s", module->view,
                                      module->made_ns, expected, path)
                          : xasprintf("- %s", path);
    uint32_t id = shget(sources->known, key);
    if (!id) {
        struct source_row row = {.path = path};
        char *text = with_text ? read_text(sources, module, path, expected, &row.size) : NULL;
        row.text = text;
        id = writer_add_source(sources->writer, &row);
        shput(sources->known, key, id);
        free(text);
    }
    free(key);
    return id;
}
