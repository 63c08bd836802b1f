#include "profile/series.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "profile/merge.h"
#include "profile/shared.h"

#define EXTENSION ".jitline"
#define STAMP_FORMAT "%Y%m%dT%H%M%S"

/* A recording is named a moment before it starts, and so before the previous one ends. */
#define NAMING_SLACK_NS (30 * (int64_t)NS_PER_S)

enum {
    SPARE_DESCRIPTORS = 64,
};

struct member {
    char *name;
    int fd;           /* -1 if it could not be opened ahead */
    int64_t start_ns; /* by its name; 0 if that does not tell */
    int64_t end_ns;   /* at the latest */
};

struct series {
    int fd;
    const char *path;
    struct member *members; /* oldest first; NULL for a single file */
    struct profile *only;   /* a single file, between series_span() and series_load() */
    struct shared_files *shared;
};

char *series_file_name(uint64_t start_ns)
{
    char stamp[32];
    struct tm fields;
    time_t seconds = (time_t)(start_ns / NS_PER_S);
    strftime(stamp, sizeof(stamp), STAMP_FORMAT, gmtime_r(&seconds, &fields));
    return xasprintf("%s.%03uZ" EXTENSION, stamp, (unsigned)(start_ns % NS_PER_S / NS_PER_MS));
}

const char *series_parse_name(const char *name, int64_t *start_ns)
{
    struct tm fields = {0};
    const char *rest = strptime(name, STAMP_FORMAT ".", &fields);
    if (!rest || strspn(rest, "0123456789") != 3 || !starts_with(rest + 3, "Z" EXTENSION) ||
        fields.tm_year < 70 || fields.tm_year > 360)
        return NULL;
    *start_ns = timegm(&fields) * (int64_t)NS_PER_S + strtol(rest, NULL, 10) * (int64_t)NS_PER_MS;
    return rest + strlen("000Z" EXTENSION);
}

static const char *name_of(const struct series *series)
{
    return series->path ? series->path : "the directory";
}

static int open_member(const struct series *series, const char *name)
{
    return openat(series->fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static size_t descriptors_to_spend(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur > SPARE_DESCRIPTORS ? limit.rlim_cur - SPARE_DESCRIPTORS : 0;
}

static int is_recording(const struct dirent *entry)
{
    return ends_with(entry->d_name, EXTENSION) && entry->d_type != DT_DIR;
}

static int list_members(struct series *series, struct error *err)
{
    struct dirent **entries;
    int count = scandirat(series->fd, ".", &entries, is_recording, versionsort);
    if (count < 0)
        return error_set_errno(err, "cannot list %s", name_of(series));
    size_t descriptors = descriptors_to_spend();
    int64_t next_start = INT64_MAX - NAMING_SLACK_NS;
    arrsetlen(series->members, count);
    for (int i = count - 1; i >= 0; i--) {
        struct member member = {.name = xstrdup(entries[i]->d_name), .end_ns = INT64_MAX};
        member.fd = (size_t)(count - i) <= descriptors ? open_member(series, member.name) : -1;
        if (series_parse_name(member.name, &member.start_ns)) {
            member.end_ns = next_start + NAMING_SLACK_NS;
            next_start = member.start_ns;
        }
        series->members[i] = member;
        free(entries[i]);
    }
    free(entries);
    if (count)
        return 0;
    error_set(err, "%s is a directory with no recordings in it", name_of(series));
    return error_remedy(err, "Name a recording, or the --dir of a 'jitline agent'.");
}

/* A single recording may still be in the agent's directory. */
static struct shared_files *open_shared_beside(const char *path)
{
    if (!path)
        return shared_files_open(-1, NULL);
    char *copy = xstrdup(path), *directory = dirname(copy);
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct shared_files *shared = shared_files_open(fd, directory);
    if (fd >= 0)
        close(fd);
    free(copy);
    return shared;
}

struct series *series_open(int fd, const char *path, struct error *err)
{
    struct series *series = xcalloc(1, sizeof(*series));
    *series = (struct series){.fd = fd, .path = path};
    struct stat status;
    bool is_directory = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
    int listed = is_directory ? list_members(series, err) : 0;
    /* Second, as the agent writes a shared file before the recordings that need it. */
    series->shared = is_directory ? shared_files_open(fd, path) : open_shared_beside(path);
    if (listed < 0) {
        series_close(series);
        return NULL;
    }
    return series;
}

void series_close(struct series *series)
{
    if (!series)
        return;
    array_each (member, series->members) {
        if (member->fd >= 0)
            close(member->fd);
        free(member->name);
    }
    arrfree(series->members);
    profile_free(series->only);
    shared_files_close(series->shared);
    free(series);
}

bool series_is_directory(const struct series *series)
{
    return series->members != NULL;
}

static bool is_file(int directory, const char *name, const struct stat *file)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_EMPTY_PATH) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

bool series_reads(const struct series *series, const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return false;
    array_each (member, series->members)
        if (is_file(series->fd, member->name, &file))
            return true;
    return is_file(series->fd, "", &file) || shared_files_include(series->shared, &file);
}

/* Accepts NULL, and returns `part`. */
static struct profile *complete(const struct series *series, struct profile *part)
{
    if (part && part->capture.shared_at_ns) {
        char *name = series_file_name(part->capture.shared_at_ns);
        shared_files_complete(series->shared, name, part);
        free(name);
    }
    return part;
}

static struct profile *load_member(const struct series *series, const struct member *member,
                                   enum load_extent extent, struct error *err)
{
    char *path = series->path ? xasprintf("%s/%s", series->path, member->name) : NULL;
    int fd = member->fd >= 0 ? member->fd : open_member(series, member->name);
    struct profile *part = NULL;
    if (fd < 0)
        error_set_errno(err, "cannot open %s", path ? path : member->name);
    else
        part = profile_load_live(fd, path, extent, err);
    if (fd != member->fd)
        close(fd);
    free(path);
    return part;
}

static struct span span_of(const struct profile *profile)
{
    uint64_t start = profile->capture.started_at_ns;
    uint64_t end = start + arrlast(profile->intervals).end_ns;
    return (struct span){(int64_t)start, end > INT64_MAX ? INT64_MAX : (int64_t)end};
}

/* A recording that has just been started, or whose writer was killed at once, covers no time. */
static bool covers_time(const struct profile *part)
{
    return part && arrlen(part->intervals) > 1;
}

static bool widen(const struct series *series, const struct member *member, struct span *span)
{
    struct profile *part = load_member(series, member, LOAD_OUTLINE, NULL);
    bool widened = covers_time(part);
    if (widened) {
        struct span own = span_of(part);
        span->start_ns = own.start_ns < span->start_ns ? own.start_ns : span->start_ns;
        span->end_ns = own.end_ns > span->end_ns ? own.end_ns : span->end_ns;
    }
    profile_free(part);
    return widened;
}

int series_span(struct series *series, struct span *span, struct error *err)
{
    if (!series->members) {
        if (!series->only && !(series->only = profile_load_file(series->fd, series->path, err)))
            return -1;
        *span = span_of(series->only);
        return 0;
    }
    *span = (struct span){INT64_MAX, 0};
    bool has_first = false, has_last = false;
    for (ptrdiff_t i = 0, count = arrlen(series->members); i < count; i++) {
        const struct member *early = &series->members[i], *late = &series->members[count - 1 - i];
        if (!early->start_ns)
            widen(series, early, span);
        else if (!has_first)
            has_first = widen(series, early, span);
        if (late->start_ns && !has_last)
            has_last = widen(series, late, span);
    }
    if (span->start_ns > span->end_ns)
        span->start_ns = span->end_ns = (int64_t)clock_ns(CLOCK_REALTIME);
    return 0;
}

static void note_left_out(struct merger *merger, const struct error *cause)
{
    char *message = xasprintf("A recording was left out: %s.", cause->message);
    merger_add_note(merger, "recording_left_out", message);
    free(message);
}

static bool overlap(struct span a, struct span b)
{
    return a.start_ns <= b.end_ns && b.start_ns <= a.end_ns;
}

/* With nothing in range, a report still names what was recorded, and says when that was. */
static void describe_absence(struct series *series, struct merger *merger)
{
    struct profile *last = NULL;
    for (ptrdiff_t i = arrlen(series->members) - 1; i >= 0 && !covers_time(last); i--) {
        profile_free(last);
        last = load_member(series, &series->members[i], LOAD_OUTLINE, NULL);
    }
    struct span span;
    if (last && covers_time(last) && series_span(series, &span, NULL) == 0) {
        merger_add(merger, &(struct profile){.capture = last->capture});
        char times[2][32];
        for (int i = 0; i < 2; i++) {
            struct tm fields;
            time_t seconds = (i ? span.end_ns : span.start_ns) / (int64_t)NS_PER_S;
            strftime(times[i], sizeof(times[i]), "%F %T", localtime_r(&seconds, &fields));
        }
        char *message = xasprintf("Nothing was recorded in that time. The recordings run from %s "
                                  "to %s.",
                                  times[0], times[1]);
        merger_add_note(merger, "outside_recordings", message);
        free(message);
    }
    profile_free(last);
}

/* How to read the members. Without `visit`, all of each is merged. */
struct reading {
    enum load_extent extent;
    series_visitor *visit;
    void *context;
};

static bool take_part(const struct series *series, const struct reading *reading,
                      struct profile *part, struct merger *merger)
{
    if (!reading->visit)
        return merger_add(merger, complete(series, part));
    reading->visit(part, reading->context);
    struct profile frame = {.capture = part->capture};
    bool *has_subject = xcalloc(arrlenu(part->notes) + 1, sizeof(*has_subject));
    array_each (subject, part->note_subjects)
        has_subject[subject->note] = true;
    for (size_t i = 0; i < arrlenu(part->notes); i++)
        if (!has_subject[i + 1])
            arrput(frame.notes, part->notes[i]);
    merger_add(merger, &frame);
    arrfree(frame.notes);
    free(has_subject);
    return true;
}

static int merge_members(struct series *series, struct span range, const struct reading *reading,
                         struct merger *merger, struct error *err)
{
    size_t loaded = 0, failed = 0, merged = 0;
    struct error cause;
    array_each (member, series->members) {
        if (!overlap((struct span){member->start_ns, member->end_ns}, range))
            continue;
        struct profile *part = load_member(series, member, reading->extent, &cause);
        bool wanted = covers_time(part) && overlap(span_of(part), range);
        bool fits = !wanted || take_part(series, reading, part, merger);
        if (!part) {
            note_left_out(merger, &cause);
            if (failed++ == 0 && err)
                *err = cause;
        }
        loaded += part != NULL;
        merged += wanted;
        profile_free(part);
        if (!fits) {
            error_set(err, "%s holds too many samples for one report", name_of(series));
            return error_remedy(err, "Choose a shorter time with --last, or --since and --until.");
        }
    }
    if (failed && !loaded)
        return -1;
    if (!merged)
        describe_absence(series, merger);
    return 0;
}

static struct profile *read_members(struct series *series, struct span range,
                                    struct reading reading, struct error *err)
{
    struct merger *merger = merger_new();
    int result = merge_members(series, range, &reading, merger, err);
    struct profile *whole = merger_finish(merger);
    if (result == 0)
        return whole;
    profile_free(whole);
    return NULL;
}

struct profile *series_load(struct series *series, struct span range, struct error *err)
{
    if (series->members)
        return read_members(series, range, (struct reading){.extent = LOAD_ALL}, err);
    struct profile *only = series->only;
    series->only = NULL;
    return complete(series, only ? only : profile_load_file(series->fd, series->path, err));
}

struct profile *series_visit(struct series *series, struct span range, enum load_extent extent,
                             series_visitor *visit, void *context, struct error *err)
{
    return read_members(series, range, (struct reading){extent, visit, context}, err);
}

int profile_open(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    error_set_errno(err, "cannot open %s", path);
    if (errno == EACCES)
        return error_remedy(err, "A recording is private to the user who made it. Run this as "
                                 "that user, or ask for a copy.");
    return error_remedy(err, "Name a recording, or make one with 'jitline run -- COMMAND'.");
}

struct profile *profile_load(int fd, const char *path, struct error *err)
{
    struct series *series = series_open(fd, path, err);
    struct profile *profile = series ? series_load(series, ALL_TIME, err) : NULL;
    series_close(series);
    return profile;
}
