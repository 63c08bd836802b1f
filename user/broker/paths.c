#include "broker/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

#define MOST_STEPS 256 /* names on the way, with those that links lead through */

int path_locate(int root, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int located, tries = 0;
    do /* a rename or mount anywhere on the host makes the kernel ask for another try */
        located = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    while (located < 0 && errno == EAGAIN && ++tries < 10);
    return located;
}

struct search {
    int root;
    uint64_t since_ns;
    int steps_left;
};

struct times {
    uint64_t born, modified, changed; /* the first is 0 if the file system does not say */
    mode_t mode;
};

static uint64_t ns_of(struct statx_timestamp time)
{
    return time.tv_sec > 0 ? (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec : 0;
}

/* With `link`, of PATH_MAX zeros, a link at the path's end is read there and not followed. */
static bool look_at(const struct search *search, const char *path, struct times *times, char *link)
{
    struct statx status;
    int fd = path_locate(search->root, path, link ? O_NOFOLLOW : 0);
    if (fd < 0)
        return false;
    bool seen = statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) == 0 &&
                (!S_ISLNK(status.stx_mode) || (link && readlinkat(fd, "", link, PATH_MAX - 1) > 0));
    close(fd);
    if (seen)
        *times = (struct times){status.stx_mask & STATX_BTIME ? ns_of(status.stx_btime) : 0,
                                ns_of(status.stx_mtime), ns_of(status.stx_ctime), status.stx_mode};
    return seen;
}

/*
 * Renaming a directory changes it without modifying it, and modifies its parent. Adding an entry
 * both changes and modifies it, which hides an earlier rename. What is in a new directory is judged
 * by its own times, as a container makes one for each of its image's that it writes below.
 */
static enum path_history judge(const struct times *parent, const struct times *entry,
                               uint64_t since)
{
    if (entry->changed <= since)
        return PATH_UNCHANGED;
    if (!S_ISDIR(entry->mode))
        return PATH_CHANGED;
    if (parent->modified <= since || entry->born > since)
        return PATH_UNCHANGED;
    return entry->changed == entry->modified ? PATH_UNCERTAIN : PATH_CHANGED;
}

/* Judges the names in `path` from its byte `start` on. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_STEPS bounds it.
static enum path_history follow(struct search *search, const char *path, size_t start)
{
    enum path_history worst = PATH_UNCHANGED;
    while (worst != PATH_CHANGED && path[start += strspn(path + start, "/")]) {
        size_t end = start + strcspn(path + start, "/");
        char *directory = xasprintf("/%.*s", (int)start, path), *name = xstrndup(path, end);
        char *link = xcalloc(PATH_MAX, 1);
        struct times parent, entry;
        enum path_history found = PATH_CHANGED;
        if (search->steps_left-- > 0 && look_at(search, directory, &parent, NULL) &&
            look_at(search, name, &entry, link))
            found = judge(&parent, &entry, search->since_ns);
        if (found != PATH_CHANGED && *link) {
            size_t kept = *link == '/' ? 0 : start;
            char *target = xasprintf("%.*s%s", (int)kept, path, link);
            found = follow(search, target, kept);
            free(target);
        }
        worst = found > worst ? found : worst;
        free(directory);
        free(name);
        free(link);
        start = end;
    }
    return worst;
}

enum path_history path_history(int root, const char *path, uint64_t since_ns)
{
    return follow(&(struct search){root, since_ns, MOST_STEPS}, path, 0);
}
