#include "base/slurp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"

#define FIRST_ROOM 4096

static char *read_to_end(int fd, bool from_start, size_t limit, size_t *size)
{
    if (fd < 0)
        return NULL;
    char *text = NULL;
    size_t used = 0, room = 0;
    ssize_t got;
    do {
        if (used == room) {
            room = MIN(2 * room + FIRST_ROOM, limit);
            text = xrealloc(text, room + 1);
        }
        got = TEMP_FAILURE_RETRY(from_start ? pread(fd, text + used, room - used, (off_t)used)
                                            : read(fd, text + used, room - used));
    } while (got > 0 && (used += (size_t)got) < limit);
    if (got < 0) {
        free(text);
        return NULL;
    }
    text[used] = '\0';
    if (size)
        *size = used;
    return text;
}

char *slurp(int fd, size_t limit, size_t *size)
{
    char *text = read_to_end(fd, false, limit, size);
    if (fd >= 0)
        close(fd);
    return text;
}

char *slurp_at(int directory, const char *path, size_t limit, size_t *size)
{
    return slurp(openat(directory, path, O_RDONLY | O_CLOEXEC), limit, size);
}

char *slurp_borrowed(int fd, size_t limit, size_t *size)
{
    return read_to_end(fd, true, limit, size);
}
