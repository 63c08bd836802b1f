#include "profile/shelf.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"
#include "profile/series.h"
#include "profile/shared.h"

#define MB (1ULL << 20)

/* The floor of free space is this fraction of the file system, up to a limit. */
#define FLOOR_DIVISOR 10
#define HIGHEST_FLOOR (1024 * MB)

/* When others have filled the disk, the latest history is what explains it. */
#define LAST_HISTORY (32 * MB)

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

/* A recording with its log: a run of the sorted names. */
struct entry {
    ptrdiff_t first, end;
    uint64_t bytes, written_ns;
    int64_t start_ns;
    bool is_kept;
};

/* Newest first. */
static struct entry *measure(int directory, char **names)
{
    struct entry *entries = NULL;
    for (ptrdiff_t end = arrlen(names); end > 0; end = arrlast(entries).first) {
        struct entry entry = {.first = end, .end = end};
        series_parse_name(names[end - 1], &entry.start_ns);
        while (entry.first > 0 && same_recording(names[entry.first - 1], names[end - 1])) {
            const char *name = names[--entry.first];
            struct stat status;
            if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                continue;
            entry.bytes += (uint64_t)status.st_size;
            /* A reader touches the log's index, which must not make the recording young again. */
            if (!ends_with(name, "-shm"))
                entry.written_ns = MAX(entry.written_ns, timespec_ns(status.st_mtim));
        }
        arrput(entries, entry);
    }
    return entries;
}

/* One directory's files. `fd` is -1 if there is no such directory. */
struct listing {
    int fd;
    char **names;
    struct entry *entries;
    uint64_t bytes;
};

static struct listing list(const char *directory)
{
    struct listing listing = {.fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    listing.names = shelf_names(directory, "");
    listing.entries = measure(listing.fd, listing.names);
    array_each (entry, listing.entries)
        listing.bytes += entry->bytes;
    return listing;
}

/* Deletes what is not kept, and returns how many files that was. */
static unsigned sweep(struct listing *listing)
{
    unsigned deleted = 0;
    array_each (entry, listing->entries)
        for (ptrdiff_t i = entry->first; !entry->is_kept && i < entry->end; i++)
            deleted += unlinkat(listing->fd, listing->names[i], 0) == 0;
    arrfree(listing->entries);
    shelf_free_names(listing->names);
    if (listing->fd >= 0)
        close(listing->fd);
    return deleted;
}

struct disk {
    uint64_t free, floor;
};

/* False if the file system does not tell its size. */
static bool read_disk(const char *directory, struct disk *disk)
{
    struct statvfs status;
    if (statvfs(directory, &status) < 0 || !status.f_blocks)
        return false;
    disk->free = status.f_bavail * status.f_frsize;
    disk->floor = MIN(status.f_blocks * status.f_frsize / FLOOR_DIVISOR, HIGHEST_FLOOR);
    return true;
}

bool shelf_disk_is_low(const char *directory)
{
    struct disk disk;
    return read_disk(directory, &disk) && disk.free < disk.floor;
}

static uint64_t room_on_disk(const char *directory, uint64_t taken)
{
    struct disk disk;
    if (!read_disk(directory, &disk))
        return UINT64_MAX;
    uint64_t at_hand = taken + disk.free;
    return MAX(at_hand - MIN(disk.floor, at_hand), MIN(at_hand / 2, LAST_HISTORY));
}

/* Small enough that making space for it leaves most of the history. */
uint64_t shelf_share(uint64_t room)
{
    return MIN(room / 8, MAX(room / 64, 16 * MB));
}

struct shelf_trim shelf_trim(const char *directory, struct shelf_limits limits, const char *growing)
{
    char *folder = xasprintf("%s/" SHARED_FOLDER, directory);
    struct listing own = list(directory), shared = list(folder);
    free(folder);
    struct shelf_trim trim = {
        .room = MIN(limits.bytes, room_on_disk(directory, own.bytes + shared.bytes))};
    /* A recording's size is seen only now and then, so it may pass its share. */
    trim.capacity = trim.room - (growing ? 2 * shelf_share(trim.room) : 0);
    uint64_t now = clock_ns(CLOCK_REALTIME);
    bool is_full = false;
    size_t next = 0;
    array_each (entry, own.entries) {
        entry->is_kept = growing && same_recording(growing, own.names[entry->first]);
        if (entry->is_kept)
            continue;
        /* A shared file is counted with the newest recording that it serves, and goes with that. */
        while (next < arrlenu(shared.entries) && shared.entries[next].start_ns > entry->start_ns)
            next++;
        struct entry *serving = next < arrlenu(shared.entries) ? &shared.entries[next] : NULL;
        uint64_t shared_bytes = serving && !serving->is_kept ? serving->bytes : 0;
        trim.bytes_found += entry->bytes;
        is_full |= trim.bytes_left + entry->bytes + shared_bytes > trim.capacity;
        if (is_full || (now > entry->written_ns && now - entry->written_ns > limits.age_ns))
            continue;
        trim.bytes_left += entry->bytes;
        trim.capacity -= shared_bytes;
        entry->is_kept = true;
        if (serving)
            serving->is_kept = true;
    }
    trim.deleted = sweep(&own);
    sweep(&shared);
    return trim;
}
