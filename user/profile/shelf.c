#include "profile/shelf.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"
#include "profile/series.h"

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char **shelf_names(const char *directory, const char *suffix)
{
    char **names = NULL;
    DIR *listing = opendir(directory);
    if (!listing)
        return NULL;
    int64_t start;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (ends_with(entry->d_name, suffix) && series_parse_name(entry->d_name, &start))
            arrput(names, xstrdup(entry->d_name));
    closedir(listing);
    SORT(names, compare_names);
    return names;
}

void shelf_free_names(char **names)
{
    array_each (name, names)
        free(*name);
    arrfree(names);
}

/* Whether the names belong to one recording, as a log's does. */
static bool same_recording(const char *a, const char *b)
{
    int64_t a_start, b_start;
    return series_parse_name(a, &a_start) && series_parse_name(b, &b_start) && a_start == b_start;
}

struct shelf_trim shelf_trim(const char *directory, struct shelf_limits limits, const char *spared)
{
    struct shelf_trim trim = {0};
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return trim;
    char **names = shelf_names(directory, "");
    uint64_t now = clock_ns(CLOCK_REALTIME);
    bool full = false;
    for (ptrdiff_t end = arrlen(names), first; end > 0; end = first) {
        uint64_t bytes = 0, written = 0;
        for (first = end; first > 0 && same_recording(names[first - 1], names[end - 1]); first--) {
            struct stat status;
            if (fstatat(fd, names[first - 1], &status, AT_SYMLINK_NOFOLLOW) < 0)
                continue;
            bytes += (uint64_t)status.st_size;
            /* A reader touches the log's index, which must not make the recording young again. */
            if (!ends_with(names[first - 1], "-shm") && timespec_ns(status.st_mtim) > written)
                written = timespec_ns(status.st_mtim);
        }
        if (spared && same_recording(spared, names[first]))
            continue;
        full |= trim.bytes_left + bytes > limits.bytes;
        if (!full && !(now > written && now - written > limits.age_ns)) {
            trim.bytes_left += bytes;
            continue;
        }
        for (ptrdiff_t i = first; i < end; i++)
            trim.deleted += unlinkat(fd, names[i], 0) == 0;
    }
    shelf_free_names(names);
    close(fd);
    return trim;
}
