/*
 * The directory that goes first on PYTHONPATH:
 *
 *   sitecustomize.py    what Python imports as it starts
 *   jitline-package/    the Python package, under a name that no import statement can reach
 *   notes               "code<TAB>message" lines, appended by the launched programs
 *   compilations        likewise, a line for each function that Numba compiles
 */
#include "cli/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/embed.h"
#include "base/plain_text.h"
#include "base/slurp.h"

#define PACKAGE "jitline-package"
#define NOTES "notes"
#define COMPILATIONS "compilations"
#define NOTES_SIZE_LIMIT 262144
#define NOTE_COUNT_LIMIT 8
#define NOTE_CODE_LIMIT 40
#define NOTE_MESSAGE_LIMIT 600

EMBED_FILE(python_shim, "user/python/hook/sitecustomize.py");
EMBED_FILE(python_init, "user/python/jitline/__init__.py");
EMBED_FILE(python_compile_log, "user/python/jitline/compile_log.py");
EMBED_FILE(python_dwarf, "user/python/jitline/dwarf.py");
EMBED_FILE(python_library_calls, "user/python/jitline/library_calls.py");
EMBED_FILE(python_line_tables, "user/python/jitline/line_tables.py");
EMBED_FILE(python_places, "user/python/jitline/places.py");
EMBED_FILE(python_scalar_ufuncs, "user/python/jitline/scalar_ufuncs.py");
EMBED_FILE(python_source_check, "user/python/jitline/source_check.py");
EMBED_FILE(python_source_stamps, "user/python/jitline/source_stamps.py");

static const struct {
    const char *path;
    const char *text;
} files[] = {
    {"sitecustomize.py", python_shim},
    {NOTES, ""},
    {COMPILATIONS, ""},
    {PACKAGE "/__init__.py", python_init},
    {PACKAGE "/compile_log.py", python_compile_log},
    {PACKAGE "/dwarf.py", python_dwarf},
    {PACKAGE "/library_calls.py", python_library_calls},
    {PACKAGE "/line_tables.py", python_line_tables},
    {PACKAGE "/places.py", python_places},
    {PACKAGE "/scalar_ufuncs.py", python_scalar_ufuncs},
    {PACKAGE "/source_check.py", python_source_check},
    {PACKAGE "/source_stamps.py", python_source_stamps},
};

struct numba_hook {
    char *path;
    int directory, compilations;
};

static bool is_private_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/*
 * A daemon that the command leaves behind keeps our path in its PYTHONPATH. Were that path straight
 * in /tmp, anyone could make it again and have their code run. So it lies in a directory that only
 * this user can write to, and which stays.
 */
static char *private_parent(struct error *err)
{
    const char *base = getenv("TMPDIR");
    if (!base || base[0] != '/' || strchr(base, ':') || access(base, W_OK | X_OK) != 0)
        base = "/tmp";
    if (is_private_directory(base))
        return xstrdup(base);

    char *parent = xasprintf("%s/jitline-%u", base, (unsigned)geteuid());
    if ((mkdir(parent, 0700) == 0 || errno == EEXIST) && is_private_directory(parent))
        return parent;
    free(parent);
    parent = xasprintf("%s/jitline-%u-XXXXXX", base, (unsigned)geteuid());
    if (mkdtemp(parent))
        return parent;
    error_set_errno(err, "cannot create a directory in %s", base);
    free(parent);
    return NULL;
}

static int write_file(int directory, const char *path, const char *text)
{
    int file = openat(directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return -1;
    int written = dprintf(file, "%s", text);
    return close(file) != 0 || written < 0 ? -1 : 0;
}

static int fill_directory(struct numba_hook *hook)
{
    hook->directory = open(hook->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (hook->directory < 0 || mkdirat(hook->directory, PACKAGE, 0700) != 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (write_file(hook->directory, files[i].path, files[i].text) != 0)
            return -1;
    hook->compilations = openat(hook->directory, COMPILATIONS, O_RDONLY | O_CLOEXEC);
    return hook->compilations < 0 ? -1 : 0;
}

struct numba_hook *numba_hook_create(struct error *err)
{
    struct numba_hook *hook = NULL;
    char *parent = private_parent(err);
    if (!parent)
        goto failed;
    char *path = xasprintf("%s/jitline-hook-XXXXXX", parent);
    if (!mkdtemp(path)) {
        error_set_errno(err, "cannot create a directory in %s", parent);
        free(path);
        goto failed;
    }
    hook = xcalloc(1, sizeof(*hook));
    hook->path = path;
    hook->compilations = -1;
    if (fill_directory(hook) != 0) {
        error_set_errno(err, "cannot write to %s", path);
        goto failed;
    }
    free(parent);
    return hook;

failed:
    error_remedy(err, "Set TMPDIR to a writable directory with some free space.");
    numba_hook_free(hook);
    free(parent);
    return NULL;
}

void numba_hook_set_environment(const struct numba_hook *hook)
{
    /* An empty entry would put the working directory on sys.path. */
    const char *old = getenv("PYTHONPATH");
    char *path = old && *old ? xasprintf("%s:%s", hook->path, old) : xstrdup(hook->path);
    setenv("PYTHONPATH", path, 1);
    free(path);
}

/* The launched programs may have put anything in the file's place, a pipe included. */
static char *read_notes_file(const struct numba_hook *hook)
{
    int file = openat(hook->directory, NOTES, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file >= 0 && (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))) {
        close(file);
        return NULL;
    }
    return slurp(file, NOTES_SIZE_LIMIT, NULL);
}

void numba_hook_read_notes(const struct numba_hook *hook,
                           void (*note)(void *context, const char *code, const char *message),
                           void *context)
{
    char *text = read_notes_file(hook), *end;
    const char *seen[NOTE_COUNT_LIMIT];
    size_t count = 0;
    for (char *line = text; line && count < NOTE_COUNT_LIMIT && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        size_t code_length = strspn(line, "abcdefghijklmnopqrstuvwxyz_");
        if (code_length == 0 || code_length > NOTE_CODE_LIMIT || line[code_length] != '\t')
            continue;
        line[code_length] = '\0';

        /* Every worker of a pool says the same. */
        bool repeated = false;
        for (size_t i = 0; i < count; i++)
            repeated = repeated || strcmp(seen[i], line) == 0;
        if (repeated)
            continue;
        seen[count++] = line;

        const char *raw = line + code_length + 1;
        char *message = plain_text(raw, strnlen(raw, NOTE_MESSAGE_LIMIT));
        note(context, line, message);
        free(message);
    }
    free(text);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

int numba_hook_exit_gate(const struct numba_hook *hook)
{
    return hook->directory;
}

int numba_hook_compile_log(const struct numba_hook *hook)
{
    return hook->compilations;
}

void numba_hook_free(struct numba_hook *hook)
{
    if (!hook)
        return;
    if (hook->directory >= 0)
        close(hook->directory);
    if (hook->compilations >= 0)
        close(hook->compilations);
    /* Python has added __pycache__ directories. */
    nftw(hook->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(hook->path);
    free(hook);
}
