#include "capture/recovery/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"

#define LARGEST_CACHE (256 << 20)
#define EXTENSION ".table"

struct entry {
    char *name;
    uint64_t used_ns, size;
};

/* Takes over `parent`. Only a directory that no one else can write to is of use. */
static int enter(int parent, const char *name, bool may_create)
{
    struct stat status;
    if (parent < 0 && parent != AT_FDCWD)
        return -1;
    if (may_create && fstatat(parent, ".", &status, 0) == 0 &&
        (parent == AT_FDCWD || status.st_uid == geteuid()))
        mkdirat(parent, name, 0700);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0)
        close(parent);
    if (fd < 0 ||
        (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH)))
        return fd;
    close(fd);
    return -1;
}

/* Sudo changes HOME, and jitline then changes its user back. */
static int open_home(void)
{
    const char *home = getenv("HOME");
    struct stat status;
    struct passwd entry, *found = NULL;
    char strings[4096];
    if (!home || stat(home, &status) || status.st_uid != geteuid()) {
        getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
        home = found ? found->pw_dir : NULL;
    }
    return home ? open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int open_cache(bool may_create)
{
    const char *base = getenv("XDG_CACHE_HOME");
    int fd = base && base[0] == '/' ? enter(AT_FDCWD, base, may_create)
                                    : enter(open_home(), ".cache", may_create);
    return enter(enter(fd, "jitline", may_create), "lines", may_create);
}

static bool read_file(void *file, void *bytes, size_t size)
{
    return !size || fread(bytes, 1, size, file) == size;
}

static bool write_file(void *file, void *bytes, size_t size)
{
    return !size || fwrite(bytes, 1, size, file) == size;
}

static FILE *open_entry(int directory, const char *name, int flags, const char *mode)
{
    int fd = directory < 0 ? -1 : openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, mode);
    if (!file && fd >= 0)
        close(fd);
    return file;
}

bool cache_load(const char *shelf, const char *key, struct message *message)
{
    char *name = xasprintf("%s-%s" EXTENSION, shelf, key);
    int directory = open_cache(false);
    FILE *file = open_entry(directory, name, O_RDONLY, "r");
    bool found = file && message_read(message, read_file, file);
    if (file) {
        futimens(fileno(file), NULL);
        fclose(file);
    }
    if (directory >= 0)
        close(directory);
    free(name);
    return found;
}

static int newest_first(const void *a, const void *b)
{
    const struct entry *left = a, *right = b;
    return (left->used_ns < right->used_ns) - (left->used_ns > right->used_ns);
}

/* Takes over `directory`. */
static void make_room(int directory)
{
    DIR *listing = fdopendir(directory);
    struct entry *entries = NULL;
    struct stat status;
    uint64_t total = 0;
    if (!listing) {
        close(directory);
        return;
    }
    for (const struct dirent *each; (each = readdir(listing));) {
        if (fstatat(directory, each->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            arrput(entries, ((struct entry){xstrdup(each->d_name), timespec_ns(status.st_mtim),
                                            (uint64_t)status.st_size}));
    }
    SORT(entries, newest_first);
    array_each (entry, entries) {
        total += entry->size;
        if (total > LARGEST_CACHE)
            unlinkat(directory, entry->name, 0);
        free(entry->name);
    }
    arrfree(entries);
    closedir(listing);
}

void cache_purge(void)
{
    int directory = open_cache(false);
    DIR *listing = directory < 0 ? NULL : fdopendir(directory);
    for (const struct dirent *each; listing && (each = readdir(listing));)
        if (!ends_with(each->d_name, EXTENSION))
            unlinkat(directory, each->d_name, 0);
    if (listing)
        closedir(listing);
    else if (directory >= 0)
        close(directory);
}

void cache_store(const char *shelf, const char *key, const struct message *message)
{
    int directory = open_cache(true);
    if (directory < 0)
        return;
    char *name = xasprintf("%s-%s" EXTENSION, shelf, key),
         *draft = xasprintf("%d.%s", getpid(), name);
    FILE *file = open_entry(directory, draft, O_WRONLY | O_CREAT | O_TRUNC, "w");
    if (file) {
        bool written = message_write(message, write_file, file);
        if (fclose(file) || !written || renameat(directory, draft, directory, name))
            unlinkat(directory, draft, 0);
    }
    make_room(directory);
    free(name);
    free(draft);
}
