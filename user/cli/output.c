#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "profile/database.h"

#define CHOOSE_ANOTHER "Choose another file with -o."

enum {
    NARROWEST_TERMINAL = 40,
    DEFAULT_COLUMNS = 100
};

static int cannot_write(const char *name, struct error *err)
{
    error_set_errno(err, "cannot write %s", name);
    if (errno == EPIPE)
        return -1;
    if (errno == ENOSPC || errno == EDQUOT)
        return error_remedy(err, "Free some space, or choose a file on another disk with -o.");
    return error_remedy(err, CHOOSE_ANOTHER);
}

static int refuse(const char *path, const char *reason, struct error *err)
{
    error_set(err, "cannot write the report to %s: %s", path, reason);
    return error_remedy(err, CHOOSE_ANOTHER);
}

/* Such as /dev/stdout, or what a shell gives for >(command). They are links, but the kernel's. */
static bool names_a_descriptor(const char *path)
{
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
           starts_with(path, "/proc/self/fd/");
}

static int check_replaceable(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT && *path ? 0 : cannot_write(path, err);
    bool is_recording = database_is_recording(fd) || database_is_log(fd);
    close(fd);
    return is_recording ? refuse(path, "it is a recording, which would be lost", err) : 0;
}

/* However its parent ends, this leaves either the whole report or nothing. Its status is errno. */
static _Noreturn void rename_on_request(int verdict, const char *draft, const char *path)
{
    sigset_t all;
    char byte;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int cause = read(verdict, &byte, 1) != 1 ? ECANCELED : rename(draft, path) < 0 ? errno : 0;
    if (cause)
        unlink(draft);
    _exit(cause);
}

static bool start_renamer(struct output *output, const char *draft)
{
    int ends[2];
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    if (pipe2(ends, O_CLOEXEC) || (output->renamer = fork()) < 0)
        return false;
    if (output->renamer == 0) {
        close(ends[1]);
        rename_on_request(ends[0], draft, output->path);
    }
    close(ends[0]);
    output->verdict = ends[1];
    return true;
}

static int open_draft(struct output *output)
{
    const char *path = output->path;
    char *draft = xasprintf("%.*s.jitline-XXXXXX", (int)(path_name(path) - path), path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && !start_renamer(output, draft)) {
        close(fd);
        unlink(draft);
        fd = -1;
    }
    free(draft);
    return fd;
}

int output_open(struct output *output, const char *path, struct error *err)
{
    *output = (struct output){.stream = stdout};
    if (!path || strcmp(path, "-") == 0)
        return 0;
    output->path = path;
    struct stat status;
    int fd, flags = O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC;
    if (names_a_descriptor(path))
        fd = open(path, flags);
    else if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        return refuse(path, "it is a symbolic link", err);
    else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        fd = open(path, flags | O_NOFOLLOW);
    else if (check_replaceable(path, err) < 0)
        return -1;
    else
        fd = open_draft(output);
    output->stream = fd < 0 ? NULL : fdopen(fd, "w");
    return output->stream ? 0 : cannot_write(path, err);
}

int output_check(FILE *stream, const char *name, struct error *err)
{
    return fflush(stream) != 0 || ferror(stream) ? cannot_write(name, err) : 0;
}

static int finish_renaming(const struct output *output, bool is_wanted, struct error *err)
{
    int status = 0;
    bool asked = is_wanted && write(output->verdict, "", 1) == 1;
    close(output->verdict);
    waitpid(output->renamer, &status, 0);
    if (!is_wanted || (asked && status == 0))
        return 0;
    errno = asked && WIFEXITED(status) ? WEXITSTATUS(status) : ECANCELED;
    return cannot_write(output->path, err);
}

int output_close(struct output *output, bool is_whole, struct error *err)
{
    if (!output->path) {
        /* A reader that has seen enough, such as head, is no failure. */
        bool failed = fflush(output->stream) != 0 || ferror(output->stream);
        return failed && errno != EPIPE ? cannot_write("the report", err) : 0;
    }
    int result = output_check(output->stream, output->path, err);
    if (fclose(output->stream) != 0 && result == 0)
        result = cannot_write(output->path, err);
    if (output->renamer && finish_renaming(output, is_whole && result == 0, err) < 0)
        result = -1;
    return result;
}

void output_suit_terminal(struct report_options *options, FILE *out)
{
    if (!isatty(fileno(out)))
        return;
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    options->colour = !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    options->columns = size.ws_col >= NARROWEST_TERMINAL ? size.ws_col : DEFAULT_COLUMNS;
}
