#include "agent/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"
#include "profile/load.h"
#include "profile/series.h"

#define TODO ".todo"

enum {
    LARGEST_REQUEST = 256 << 20
};

int spool_open(struct spool *spool, const char *recordings, struct shelf_limits limits,
               struct error *err)
{
    *spool = (struct spool){recordings, xasprintf("%s/spool", recordings), limits};
    if ((mkdir(spool->directory, 0700) < 0 && errno != EEXIST) ||
        access(spool->directory, R_OK | W_OK | X_OK) < 0)
        return error_set_errno(err, "cannot keep requests in %s", spool->directory);
    return 0;
}

static int create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

void spool_add_todo(const struct spool *spool, const char *recording)
{
    char *path = xasprintf("%s/%s" TODO, spool->directory, recording);
    int fd = create(path);
    if (fd >= 0)
        close(fd);
    free(path);
}

/* A writer holds its recording locked until it closes it, or dies. */
static bool is_complete(const struct spool *spool, const char *recording)
{
    char *path = xasprintf("%s/%s", spool->recordings, recording);
    int fd = profile_open(path, NULL);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (fd >= 0)
        close(fd);
    free(path);
    return !locked;
}

char *spool_next_todo(const struct spool *spool)
{
    char **names = shelf_names(spool->directory, TODO), *found = NULL;
    for (ptrdiff_t i = 0; i < arrlen(names) && !found; i++) {
        names[i][strlen(names[i]) - strlen(TODO)] = '\0';
        if (is_complete(spool, names[i]))
            found = xstrdup(names[i]);
    }
    shelf_free_names(names);
    return found;
}

struct batch_of_requests {
    char *prefix;
    const char *suffix;
    unsigned count;
    bool failed;
    struct error *err;
};

/* Renamed into place, so that half a request is never sent. */
static void write_request(const uint8_t *body, size_t size, void *context)
{
    struct batch_of_requests *batch = context;
    char *draft = xasprintf("%s.draft", batch->prefix);
    char *path = xasprintf("%s.%04u%s", batch->prefix, batch->count++, batch->suffix);
    int fd = create(draft);
    errno = fd < 0 ? errno : ENOSPC; /* what a short write means */
    if (fd < 0 || write(fd, body, size) != (ssize_t)size || rename(draft, path) < 0) {
        batch->failed = true;
        error_set_errno(batch->err, "cannot write %s", path);
        unlink(draft);
    }
    if (fd >= 0)
        close(fd);
    free(path);
    free(draft);
}

int spool_encode(const struct spool *spool, const char *recording,
                 const struct destination *destination, struct error *err)
{
    char *path = xasprintf("%s/%s", spool->recordings, recording);
    int fd = profile_open(path, err);
    bool deleted = fd < 0 && errno == ENOENT;
    struct profile *profile = fd < 0 ? NULL : profile_load_file(fd, path, err);
    if (fd >= 0)
        close(fd);
    free(path);
    if (!profile)
        return deleted ? 0 : -1;
    struct batch_of_requests batch = {xasprintf("%s/%s", spool->directory, recording),
                                      destination->protocol->suffix, .err = err};
    destination->protocol->encode(profile, destination, write_request, &batch);
    free(batch.prefix);
    return batch.failed ? -1 : 0;
}

unsigned spool_finish_todo(const struct spool *spool, const char *recording)
{
    char *path = xasprintf("%s/%s" TODO, spool->directory, recording);
    unlink(path);
    free(path);
    return shelf_trim(spool->directory, spool->limits, NULL).deleted;
}

void *spool_read(const struct spool *spool, const char *name, size_t *size, struct error *err)
{
    char *path = xasprintf("%s/%s", spool->directory, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char *body = fd < 0 ? NULL : slurp(fd, LARGEST_REQUEST + 1, size);
    if (body && *size > LARGEST_REQUEST) {
        free(body);
        body = NULL;
        errno = EFBIG;
    }
    if (!body)
        error_set_errno(err, "cannot read %s", path);
    free(path);
    return body;
}

int spool_delete(const struct spool *spool, const char *name, struct error *err)
{
    char *path = xasprintf("%s/%s", spool->directory, name);
    int result =
        unlink(path) < 0 && errno != ENOENT ? error_set_errno(err, "cannot delete %s", path) : 0;
    free(path);
    return result;
}
