#include "broker/sandbox_target.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/same_file.h"
#include "base/strings.h"

#define LONGEST_ENVIRONMENT (1 << 20)
#define DELETED " (deleted)"

char **sandbox_split_words(char *start, const char *end)
{
    char **words = NULL;
    for (char *word = start; word < end; word += strlen(word) + 1)
        arrput(words, word);
    return words;
}

static char *slurp(int directory, const char *name, size_t limit, size_t *size)
{
    return procfs_slurp(openat(directory, name, O_RDONLY | O_CLOEXEC), limit, size);
}

/* Joining the user namespace that one is already in is an error. */
static bool open_unless_ours(int directory, const char *kind, int *fd)
{
    char name[16];
    struct stat status;
    snprintf(name, sizeof(name), "ns/%s", kind);
    uint64_t ours = procfs_namespace(0, kind); /* 0 if the kernel has no such namespaces */
    *fd = -1;
    if (!ours || (fstatat(directory, name, &status, 0) == 0 && status.st_ino == ours))
        return true;
    return (*fd = openat(directory, name, O_RDONLY | O_CLOEXEC)) >= 0;
}

/* The kernel gives paths from the top of the mount namespace, even for a process in a chroot. */
static bool read_path(int directory, const char *name, char *path, struct stat *status)
{
    char root[PATH_MAX] = {0}, whole[PATH_MAX] = {0};
    if (readlinkat(directory, "root", root, sizeof(root) - 1) < 0 ||
        readlinkat(directory, name, whole, sizeof(whole) - 1) < 0)
        return false;
    /* A FUSE mount may refuse root. The status then matches no file, which is safe. */
    if (fstatat(directory, name, status, 0))
        memset(status, 0, sizeof(*status));
    if (ends_with(whole, DELETED) && status->st_nlink == 0)
        whole[strlen(whole) - strlen(DELETED)] = '\0';
    size_t skipped = strlen(root);
    if (!starts_with(whole, root) || (whole[skipped] != '/' && whole[skipped]))
        skipped = 0;
    snprintf(path, PATH_MAX, "%s", whole[skipped] ? whole + skipped : "/");
    return true;
}

/* The path given to execve(), which outlasts a change of the process's title. */
static void read_executed_name(int directory, char *name)
{
    size_t size = 0;
    Elf64_auxv_t *entries = (Elf64_auxv_t *)slurp(directory, "auxv", 4096, &size);
    int memory = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; memory >= 0 && i < size / sizeof(*entries); i++) {
        if (entries[i].a_type == AT_EXECFN &&
            pread(memory, name, PATH_MAX - 1, (off_t)entries[i].a_un.a_val) < 0)
            name[0] = '\0';
    }
    if (memory >= 0)
        close(memory);
    free(entries);
}

/* Errors mean that the module is off, if our own label gives one too. */
static bool read_label(struct sandbox_target *target, int directory)
{
    static const struct {
        const char *current, *next, *command;
    } modules[] = {
        {"attr/apparmor/current", "attr/apparmor/exec", "exec "},
        {"attr/smack/current", "attr/smack/current", ""},
        {"attr/current", "attr/exec", ""}, /* SELinux */
    };
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        char *ours = procfs_slurp(procfs_open(0, modules[i].current), PATH_MAX, NULL);
        char *theirs = slurp(directory, modules[i].current, PATH_MAX, NULL);
        if (theirs && (!ours || strcmp(ours, theirs) != 0)) {
            theirs[strcspn(theirs, "\n")] = '\0';
            char *mode = strrchr(theirs, ' '); /* as in "docker-default (enforce)" */
            if (mode && mode[1] == '(')
                *mode = '\0';
            target->label_file = modules[i].next;
            target->label = xasprintf("%s%s", modules[i].command, theirs);
        }
        bool active = ours || theirs, known = theirs;
        free(ours);
        free(theirs);
        if (active)
            return known;
    }
    return true;
}

static bool read_command(struct sandbox_target *target, int directory)
{
    size_t size;
    char *environment = slurp(directory, "environ", LONGEST_ENVIRONMENT, &size);
    if (!environment)
        return false;
    char **words = sandbox_split_words(environment, environment + size);
    array_each (word, words) {
        if (strchr(*word, '='))
            arrput(target->environment, xstrdup(*word));
    }
    arrfree(words);
    free(environment);
    read_executed_name(directory, target->executed_name);
    target->first_word = slurp(directory, "cmdline", PATH_MAX, NULL);
    return target->first_word;
}

int sandbox_target_read(struct sandbox_target *target, int pid, int directory, struct error *err)
{
    struct credentials afterwards = {0};
    bool read = procfs_credentials(pid, &target->user) &&
                (target->root = openat(directory, "root", O_PATH | O_CLOEXEC)) >= 0 &&
                (target->mount_namespace = openat(directory, "ns/mnt", O_CLOEXEC)) >= 0 &&
                open_unless_ours(directory, "user", &target->user_namespace) &&
                open_unless_ours(directory, "uts", &target->host_name_namespace) &&
                read_path(directory, "cwd", target->directory, &target->directory_status) &&
                read_path(directory, "exe", target->program, &target->program_status) &&
                read_command(target, directory) && read_label(target, directory) &&
                procfs_credentials(pid, &afterwards) && faccessat(directory, "stat", F_OK, 0) == 0;
    if (!read && (errno == ENOENT || errno == ESRCH))
        return error_set(err, "process %d has ended", pid);
    if (!read)
        return error_set_errno(err, "cannot read process %d", pid);
    /* Or one user's environment, LD_PRELOAD and all, could be run as another user. */
    if (memcmp(&afterwards, &target->user, sizeof(afterwards)) != 0)
        return error_set(err, "process %d was changing its user", pid);
    return 0;
}

static const char *variable(const struct sandbox_target *target, const char *name)
{
    array_each (entry, target->environment) {
        if (starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    }
    return "";
}

/* The same file, or the one that an upgrade has put in its place. */
static bool is_program(const struct sandbox_target *target, const char *path)
{
    struct stat status;
    char real[PATH_MAX];
    if (stat(path, &status))
        return false;
    return is_same_file(&status, &target->program_status) ||
           (realpath(path, real) && strcmp(real, target->program) == 0);
}

/* Adds what `name` may have meant. $PWD is where the target started, should it have moved since. */
static void add_meanings(char ***paths, const struct sandbox_target *target, const char *name)
{
    if (name[0] == '/') {
        arrput(*paths, xstrdup(name));
    } else if (strchr(name, '/')) {
        arrput(*paths, xasprintf("%s/%s", target->directory, name));
        arrput(*paths, xasprintf("%s/%s", variable(target, "PWD"), name));
    } else if (name[0]) {
        char *search = xstrdup(variable(target, "PATH")), *rest = search;
        for (const char *directory; (directory = strsep(&rest, ":"));)
            arrput(*paths, xasprintf("%s/%s", directory[0] ? directory : ".", name));
        free(search);
    }
}

/* Servers such as gunicorn are scripts, and overwrite the command line that named their Python. */
static void add_script_interpreters(char ***paths)
{
    for (ptrdiff_t i = 0, count = arrlen(*paths); i < count; i++) {
        struct stat status;
        if (stat((*paths)[i], &status) || !S_ISREG(status.st_mode))
            continue;
        char *start = procfs_slurp(open((*paths)[i], O_RDONLY | O_NONBLOCK), 256, NULL);
        if (start && starts_with(start, "#!")) {
            const char *path = start + 2 + strspn(start + 2, " \t");
            arrput(*paths, xstrndup(path, strcspn(path, " \t\r\n")));
        }
        free(start);
    }
}

char *sandbox_target_interpreter(const struct sandbox_target *target)
{
    char **paths = NULL, *found = NULL;
    add_meanings(&paths, target, target->first_word);
    add_meanings(&paths, target, target->executed_name);
    add_script_interpreters(&paths);
    array_each (path, paths) {
        if (!found && is_program(target, *path))
            found = *path;
        else
            free(*path);
    }
    arrfree(paths);
    return found ? found : xstrdup(target->program);
}
