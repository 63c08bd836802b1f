#include "profile/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "profile/database.h"

#define CHOOSE_ANOTHER "Choose another file with -o."
#define LOG_INDEX_BYTES 32768 /* SQLite grows the -shm file by this much at a time */

int placement_cannot_create(const char *path, struct error *err)
{
    error_set_errno(err, "cannot create %s", path);
    return error_remedy(err, "Choose a file in a directory that you can write to, with -o.");
}

static int open_directory_of(const char *path)
{
    char *copy = xstrdup(path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    return fd;
}

/* Anyone can hold this lock, so we wait briefly. */
int placement_lock(const char *path)
{
    int fd = open_directory_of(path);
    for (int tries = 0; fd >= 0 && tries < 200; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(10000);
    }
    return fd;
}

static int open_to_look(const char *path)
{
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

bool placement_has_writer(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

static bool is_being_written(const char *path)
{
    int fd = open_to_look(path);
    if (fd < 0)
        return false;
    bool busy = placement_has_writer(fd);
    close(fd);
    return busy;
}

static bool is_log_index(int fd)
{
    return lseek(fd, 0, SEEK_END) % LOG_INDEX_BYTES == 0;
}

/* Why the file may not be replaced, or NULL. `is_ours` may be NULL, if no such file is. */
static const char *find_obstacle(const char *name, bool (*is_ours)(int fd))
{
    struct stat status;
    if (lstat(name, &status) < 0)
        return NULL;
    if (!S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode)   ? "is a symbolic link"
               : S_ISDIR(status.st_mode) ? "is a directory"
                                         : "is not a regular file";
    if (!status.st_size)
        return NULL;
    int fd = open_to_look(name);
    if (fd < 0)
        return "cannot be read, and so may not be a recording";
    bool ours = is_ours && is_ours(fd);
    close(fd);
    return ours ? NULL : "is not a jitline recording, and would be lost";
}

static bool has_contents(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_size > 0;
}

/* `name` is `path`, or the name under which the previous recording is kept. */
static int check_name(const char *name, const char *path, struct error *err)
{
    static const struct {
        const char *suffix;
        bool (*is_ours)(int fd);
    } files[] = {{"", database_is_recording},
                 {"-wal", database_is_log},
                 {"-shm", is_log_index},
                 {"-journal", NULL}};
    const char *obstacle = NULL;
    for (size_t i = 0; !obstacle && i < sizeof(files) / sizeof(*files); i++) {
        char *file = xasprintf("%s%s", name, files[i].suffix);
        obstacle = find_obstacle(file, files[i].is_ours);
        if (obstacle)
            error_set(err, "cannot record to %s: %s %s", path, i || name != path ? file : "it",
                      obstacle);
        free(file);
        if (!obstacle && has_contents(name)) /* the files beside a recording are its own */
            return 0;
    }
    return obstacle ? error_remedy(err, "Choose another file with -o, or move that one away.") : 0;
}

int placement_check(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0 && (errno != ENOENT || !*path))
        return placement_cannot_create(path, err);
    if (check_name(path, path, err) < 0)
        return -1;
    if (is_being_written(path)) {
        error_set(err, "cannot record to %s: another jitline is writing it", path);
        return error_remedy(err, CHOOSE_ANOTHER);
    }
    char *old = xasprintf("%s.old", path);
    int result = has_contents(path) ? check_name(old, path, err) : 0;
    free(old);
    return result;
}

static void remove_beside(const char *path, const char *suffix)
{
    char *name = xasprintf("%s%s", path, suffix);
    unlink(name);
    free(name);
}

static void remove_log(const char *path)
{
    remove_beside(path, "-wal");
    remove_beside(path, "-shm");
}

static bool create_beside(const char *path, const char *suffix)
{
    char *name = xasprintf("%s%s", path, suffix);
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(name);
    return fd >= 0 && close(fd) == 0;
}

int placement_create_log(const char *path, struct error *err)
{
    remove_beside(path, "-journal");
    remove_log(path);
    return create_beside(path, "-wal") && create_beside(path, "-shm")
               ? 0
               : placement_cannot_create(path, err);
}

/* A killed writer's log goes wherever its recording goes. */
static int move_recording(const char *from, const char *to)
{
    if (rename(from, to) < 0)
        return -1;
    char *from_log = xasprintf("%s-wal", from), *to_log = xasprintf("%s-wal", to);
    remove_log(to);
    rename(from_log, to_log);
    remove_log(from);
    free(from_log);
    free(to_log);
    return 0;
}

static char *name_aside(const char *path, pid_t installer)
{
    return xasprintf("%s.%d.old", path, installer);
}

int placement_install(const char *draft, const char *path, struct error *err)
{
    char *aside = name_aside(path, getpid());
    int result = 0;
    if (access(aside, F_OK) == 0) {
        error_set(err, "cannot record to %s: %s is in the way", path, aside);
        result = error_remedy(err, "It is an earlier recording. Rename or remove it.");
    } else if (move_recording(path, aside) < 0 && errno != ENOENT) {
        error_set_errno(err, "cannot replace %s", path);
        result = error_remedy(err, CHOOSE_ANOTHER);
    } else if (rename(draft, path) < 0) {
        result = placement_cannot_create(path, err);
        move_recording(aside, path);
    }
    free(aside);
    return result;
}

int placement_settle(const char *path, pid_t installer, struct error *err)
{
    char *aside = name_aside(path, installer), *old = xasprintf("%s.old", path);
    int result = 0;
    if (!has_contents(aside)) {
        unlink(aside);
        remove_log(aside);
    } else if (move_recording(aside, old) < 0) {
        error_set_errno(err, "cannot keep the previous recording as %s", old);
        result = error_remedy(err, "It is now %s.", aside);
    }
    free(aside);
    free(old);
    return result;
}

void placement_undo(const char *path, pid_t installer)
{
    char *aside = name_aside(path, installer);
    unlink(path);
    remove_log(path);
    move_recording(aside, path);
    free(aside);
}

void placement_tidy(const char *path)
{
    int directory = placement_lock(path);
    char *log = xasprintf("%s-wal", path);
    struct stat status;
    if (lstat(log, &status) == 0 && status.st_size == 0 && !is_being_written(path))
        remove_log(path);
    free(log);
    if (directory >= 0)
        close(directory);
}

int placement_sync(int fd, const char *path, struct error *err)
{
    /* EINVAL comes from a file system that cannot sync at all. */
    if (fsync(fd) < 0 && errno != EINVAL) {
        error_set_errno(err, "cannot write %s", path);
        return error_remedy(err, "Free some space, or choose a file on another disk with -o.");
    }
    int directory = open_directory_of(path);
    if (directory >= 0) {
        fsync(directory);
        close(directory);
    }
    return 0;
}
