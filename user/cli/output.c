#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/same_file.h"

#define CHOOSE_ANOTHER "Choose another file with -o."

enum {
    NARROWEST_TERMINAL = 40,
    DEFAULT_COLUMNS = 100
};

static bool same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           is_same_file(&first, &second);
}

static int cannot_write(const char *name, struct error *err)
{
    error_set_errno(err, "cannot write %s", name);
    if (errno == EPIPE)
        return -1;
    if (errno == ENOSPC || errno == EDQUOT)
        return error_remedy(err, "Free some space, or choose a file on another disk with -o.");
    return error_remedy(err, CHOOSE_ANOTHER);
}

int output_open(struct output *output, const char *path, const int *inputs, size_t input_count,
                struct error *err)
{
    *output = (struct output){.stream = stdout};
    if (!path || strcmp(path, "-") == 0)
        return 0;
    int flags = O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC;
    int fd = open(path, flags | O_EXCL, 0600);
    output->created = fd >= 0;
    if (fd < 0 && errno == EEXIST)
        fd = open(path, flags, 0600);
    if (fd < 0)
        return cannot_write(path, err);
    for (size_t i = 0; i < input_count; i++) {
        if (!same_file(fd, inputs[i]))
            continue;
        close(fd);
        error_set(err, "%s is the recording itself", path);
        return error_remedy(err, CHOOSE_ANOTHER);
    }
    output->path = path;
    output->stream = fdopen(fd, "w");
    if (output->stream)
        return 0;
    cannot_write(path, err);
    close(fd);
    return -1;
}

int output_start(struct output *output, struct error *err)
{
    int fd = fileno(output->stream);
    struct stat status;
    bool created = output->created;
    output->created = false;
    if (!output->path || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    /* Some file systems have no modes; another user's file is refused, as they could read it. */
    if (fchmod(fd, 0600) < 0 && status.st_uid != geteuid() && !created) {
        error_set(err, "cannot make %s private: it belongs to another user", output->path);
        return error_remedy(err, CHOOSE_ANOTHER);
    }
    return ftruncate(fd, 0) < 0 ? cannot_write(output->path, err) : 0;
}

int output_check(FILE *stream, const char *name, struct error *err)
{
    return fflush(stream) != 0 || ferror(stream) ? cannot_write(name, err) : 0;
}

int output_close(struct output *output, struct error *err)
{
    if (!output->path) {
        /* A reader that has seen enough, such as head, is no failure. */
        bool failed = fflush(output->stream) != 0 || ferror(output->stream);
        return failed && errno != EPIPE ? cannot_write("the report", err) : 0;
    }
    int result = output_check(output->stream, output->path, err);
    if (fclose(output->stream) != 0 && result == 0)
        result = cannot_write(output->path, err);
    if (output->created)
        unlink(output->path);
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
