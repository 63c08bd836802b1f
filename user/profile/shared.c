#include "profile/shared.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/strings.h"
#include "profile/load.h"

#define SPARE_DESCRIPTORS 16

struct shared_files {
    DIR *folder;
    char *path; /* of that, or NULL */
    struct {
        char *key; /* a name */
        int value; /* -1 if it could not be opened ahead */
    } * descriptors;
    uint64_t loaded_at_ns;
    struct profile *loaded; /* the latest that was asked for; NULL if it could not be read */
};

/* One recording as it is being completed. The arrays go from the shared file's ids to its own. */
struct completion {
    struct profile *profile;
    const struct profile *shared;
    uint32_t *sources, *functions, *codes;
};

static int open_file(const struct shared_files *files, const char *name)
{
    return openat(dirfd(files->folder), name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int open_ahead(const struct shared_files *files, const char *name)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int fd = open_file(files, name);
    if (fd < 0 || (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
        return fd;
    close(fd);
    return -1;
}

struct shared_files *shared_files_open(int fd, const char *path)
{
    struct shared_files *files = xcalloc(1, sizeof(*files));
    files->path = path ? xasprintf("%s/" SHARED_FOLDER, path) : NULL;
    sh_new_arena(files->descriptors);
    int folder = openat(fd, SHARED_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    files->folder = folder < 0 ? NULL : fdopendir(folder);
    for (struct dirent *entry; files->folder && (entry = readdir(files->folder));)
        if (ends_with(entry->d_name, "Z.jitline"))
            shput(files->descriptors, entry->d_name, open_ahead(files, entry->d_name));
    return files;
}

void shared_files_close(struct shared_files *files)
{
    for (size_t i = 0; i < shlenu(files->descriptors); i++)
        if (files->descriptors[i].value >= 0)
            close(files->descriptors[i].value);
    if (files->folder)
        closedir(files->folder);
    shfree(files->descriptors);
    profile_free(files->loaded);
    free(files->path);
    free(files);
}

bool shared_files_include(const struct shared_files *files, const struct stat *file)
{
    struct stat status;
    for (size_t i = 0; i < shlenu(files->descriptors); i++)
        if (fstat(files->descriptors[i].value, &status) == 0 && status.st_dev == file->st_dev &&
            status.st_ino == file->st_ino)
            return true;
    return false;
}

static const struct profile *load(struct shared_files *files, const char *name, uint64_t at_ns)
{
    if (files->loaded_at_ns == at_ns)
        return files->loaded;
    profile_free(files->loaded);
    char *path = files->path ? xasprintf("%s/%s", files->path, name) : NULL;
    ptrdiff_t place = shgeti(files->descriptors, name);
    files->loaded_at_ns = at_ns;
    int ahead = place < 0 ? -1 : files->descriptors[place].value;
    int fd = place >= 0 && ahead < 0 ? open_file(files, name) : ahead;
    files->loaded = fd < 0 ? NULL : profile_load_live(fd, path, LOAD_ALL, NULL);
    if (fd != ahead)
        close(fd);
    free(path);
    return files->loaded;
}

/* A copy of the shared file may be older than the recording, or come from another agent. */
static bool fits(const struct profile *profile, const struct profile *shared)
{
    if (!shared || shared->capture.started_at_ns != profile->capture.shared_at_ns ||
        strcmp(shared->capture.host, profile->capture.host) != 0)
        return false;
    array_each (source, profile->sources)
        if (source->shared >= arrlenu(shared->sources) ||
            (source->shared && strcmp(source->path, shared->sources[source->shared].path) != 0))
            return false;
    array_each (location, profile->locations)
        if (location->row.shared_code >= arrlenu(shared->codes))
            return false;
    return true;
}

static const char *copy_bytes(struct profile *profile, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    arrput(profile->owned, memcpy(xcalloc(size + 1, 1), bytes, size));
    return arrlast(profile->owned);
}

static const char *copy(struct profile *profile, const char *text)
{
    return copy_bytes(profile, text, text ? strlen(text) : 0);
}

static uint32_t take_function(struct completion *completion, uint32_t id)
{
    struct profile *profile = completion->profile;
    if (!id || completion->functions[id])
        return completion->functions[id];
    struct function_row row = completion->shared->functions[id].row;
    row.name = copy(profile, row.name);
    row.signature = copy(profile, row.signature);
    row.object = copy(profile, row.object);
    row.source = completion->sources[row.source];
    arrput(profile->functions, (struct function){.row = row});
    return completion->functions[id] = (uint32_t)arrlen(profile->functions) - 1;
}

static uint32_t take_code(struct completion *completion, uint32_t id)
{
    struct profile *profile = completion->profile;
    if (completion->codes[id])
        return completion->codes[id];
    const struct code *original = &completion->shared->codes[id];
    struct code code = {.row = original->row};
    code.row.function = take_function(completion, code.row.function);
    code.row.bytes = (const uint8_t *)copy_bytes(profile, code.row.bytes, code.row.size);
    array_each (each, original->lines) {
        struct code_line_row line = *each;
        line.function = take_function(completion, line.function);
        line.source = completion->sources[line.source];
        arrput(code.lines, line);
    }
    arrput(profile->codes, code);
    return completion->codes[id] = (uint32_t)arrlen(profile->codes) - 1;
}

bool shared_complete(struct profile *profile, const struct profile *shared)
{
    if (!fits(profile, shared))
        return false;
    struct completion completion = {
        profile,
        shared,
        xcalloc(arrlenu(shared->sources), sizeof(uint32_t)),
        xcalloc(arrlenu(shared->functions), sizeof(uint32_t)),
        xcalloc(arrlenu(shared->codes), sizeof(uint32_t)),
    };
    for (uint32_t id = 1; id < arrlenu(profile->sources); id++) {
        struct source_row *source = &profile->sources[id];
        const struct source_row *whole = &shared->sources[source->shared];
        if (!source->shared || completion.sources[source->shared])
            continue;
        completion.sources[source->shared] = id;
        source->text = copy_bytes(profile, whole->text, whole->size);
        source->size = whole->size;
    }
    array_each (location, profile->locations)
        if (location->row.shared_code)
            location->row.code = take_code(&completion, location->row.shared_code);
    profile_merge_functions(profile);
    free(completion.sources);
    free(completion.functions);
    free(completion.codes);
    return true;
}

void shared_files_complete(struct shared_files *files, const char *name, struct profile *profile)
{
    static const struct note note = {
        .code = "shared_missing",
        .message =
            "This lacks machine code, and the text of lines that were not sampled: the agent "
            "keeps those in the folder '" SHARED_FOLDER "' beside its recordings. Copy that "
            "too, or make a whole recording there with 'jitline trim'."};
    if (!shared_complete(profile, load(files, name, profile->capture.shared_at_ns)))
        arrput(profile->notes, note);
    profile->capture.shared_at_ns = 0;
    array_each (source, profile->sources)
        source->shared = 0;
    array_each (location, profile->locations)
        location->row.shared_code = 0;
}
