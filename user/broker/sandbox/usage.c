#include "broker/sandbox/usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"

#define SMALL_FILE (64 << 10)

static char *read_small(int base, const char *directory, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s/%s", directory, name) >= (int)sizeof(path))
        return NULL;
    return slurp_at(base, path, SMALL_FILE, NULL);
}

/* The number that follows `key`, or 0. */
static uint64_t number_after(const char *text, const char *key)
{
    const char *at = text ? strstr(text, key) : NULL;
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

static void add_status(struct sandbox_usage *usage, int processes, const char *pid)
{
    char *status = read_small(processes, pid, "status");
    uint64_t kilobytes = number_after(status, "\nRssAnon:") + number_after(status, "\nRssShmem:") +
                         number_after(status, "\nVmSwap:") + number_after(status, "\nVmPTE:");
    usage->memory_bytes += kilobytes << 10;
    usage->wants_cpu |= status && strstr(status, "\nState:\tR");
    free(status);
}

static uint64_t process_cpu_ns(int processes, const char *pid, bool only_reaped)
{
    enum {
        PARENT = 4,
        OWN_TIMES = 14,
        REAPED_TIMES = 16,
        END = 18,
    }; /* as proc(5) numbers them */
    char *text = read_small(processes, pid, "stat"), *at = text ? strrchr(text, ')') : NULL;
    uint64_t ticks = 0;
    if (at && strlen(at) > 3) {
        at += 3;
        for (int field = PARENT; field < END; field++) {
            uint64_t value = strtoull(at, &at, 10);
            ticks += field >= (only_reaped ? REAPED_TIMES : OWN_TIMES) ? value : 0;
        }
    }
    free(text);
    return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct sandbox_usage sandbox_usage(const struct sandbox_mounts *mounts)
{
    struct sandbox_usage usage = {.cpu_ns = process_cpu_ns(mounts->processes, "1", true)};
    struct statfs scratch;
    if (fstatfs(mounts->scratch, &scratch) == 0)
        usage.memory_bytes = (scratch.f_blocks - scratch.f_bfree) * (uint64_t)scratch.f_bsize;
    DIR *entries = fdopendir(openat(mounts->processes, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strtol(entry->d_name, NULL, 10) <= 1)
            continue;
        usage.processes++;
        add_status(&usage, mounts->processes, entry->d_name);
        usage.cpu_ns += process_cpu_ns(mounts->processes, entry->d_name, false);
    }
    if (entries)
        closedir(entries);
    return usage;
}

static const struct memory_files {
    const char *marker, *mount, *limit, *usage, *active_cache, *inactive_cache;
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\nactive_file ", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_active_file ", "\ntotal_inactive_file "},
};

static uint64_t number_in(const char *directory, const char *name)
{
    char *text = read_small(AT_FDCWD, directory, name);
    uint64_t number = number_after(text, "");
    free(text);
    return number;
}

static uint64_t spare_in_cgroup(const struct memory_files *hierarchy, const char *directory)
{
    uint64_t limit = number_in(directory, hierarchy->limit);
    if (!limit || limit > INT64_MAX / 2) /* "max", or version 1's way to say it */
        return UINT64_MAX;
    char *statistics = read_small(AT_FDCWD, directory, "memory.stat");
    uint64_t room = limit + number_after(statistics, hierarchy->active_cache) +
                    number_after(statistics, hierarchy->inactive_cache);
    free(statistics);
    uint64_t used = number_in(directory, hierarchy->usage);
    return room > used ? room - used : 0;
}

static uint64_t spare_in_hierarchy(const struct memory_files *hierarchy, const char *membership)
{
    const char *line = membership ? strstr(membership, hierarchy->marker) : NULL;
    uint64_t least = UINT64_MAX;
    if (!line)
        return least;
    const char *path = line + strlen(hierarchy->marker);
    char *directory = xasprintf("%s%.*s/", hierarchy->mount, (int)strcspn(path, "\n"), path);
    for (char *end; (end = strrchr(directory + strlen(hierarchy->mount), '/'));) {
        *end = '\0';
        uint64_t spare = spare_in_cgroup(hierarchy, directory);
        least = spare < least ? spare : least;
    }
    free(directory);
    return least;
}

uint64_t sandbox_spare_memory(void)
{
    char *host = read_small(AT_FDCWD, "/proc", "meminfo");
    char *membership = read_small(AT_FDCWD, "/proc/self", "cgroup");
    uint64_t least = number_after(host, "MemAvailable:") << 10;
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
        uint64_t spare = spare_in_hierarchy(&hierarchies[i], membership);
        least = spare < least ? spare : least;
    }
    free(host);
    free(membership);
    return least;
}
