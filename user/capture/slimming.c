#include "capture/slimming.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "profile/digest.h"
#include "profile/load.h"
#include "profile/save.h"
#include "profile/series.h"
#include "profile/shared.h"
#include "source/excerpt.h"

#define SHARED_LIFE_NS (24 * 3600 * (int64_t)NS_PER_S)

/* Slimming holds a recording in memory, and holds up the capture. */
#define LARGEST_SLIMMED (16 << 20)

/* A source of the shared file. */
struct shared_text {
    uint32_t id;
    char *text; /* or NULL */
    size_t size;
    uint64_t used_by; /* the number of the latest recording that has it */
};

struct slimming {
    char *folder;
    uint64_t recordings; /* so far */

    /* Of the shared file that is being written, if any. */
    struct writer *writer;
    char *path;
    int64_t start_ns;
    struct known_row *codes;
    struct {
        char *key;                 /* a path */
        struct shared_text *value; /* the different texts that were there */
    } * texts;
};

struct slimming *slimming_new(const char *directory)
{
    struct slimming *slimming = xcalloc(1, sizeof(*slimming));
    slimming->folder = xasprintf("%s/" SHARED_FOLDER, directory);
    return slimming;
}

static void close_shared(struct slimming *slimming)
{
    writer_close(slimming->writer, NULL);
    for (size_t i = 0; i < shlenu(slimming->texts); i++) {
        array_each (text, slimming->texts[i].value)
            free(text->text);
        arrfree(slimming->texts[i].value);
    }
    shfree(slimming->texts);
    hmfree(slimming->codes);
    free(slimming->path);
    slimming->writer = NULL;
    slimming->path = NULL;
}

void slimming_free(struct slimming *slimming)
{
    if (!slimming)
        return;
    close_shared(slimming);
    free(slimming->folder);
    free(slimming);
}

/* Larger than any limit if the file is gone. */
static uint64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : UINT64_MAX;
}

/* Leaves a shared file open for a recording that is named for `start_ns`, if it can. */
static bool open_shared(struct slimming *slimming, struct capture_row capture, int64_t start_ns,
                        uint64_t largest)
{
    if (slimming->writer && start_ns >= slimming->start_ns &&
        start_ns - slimming->start_ns < SHARED_LIFE_NS && size_of(slimming->path) <= largest)
        return true;
    close_shared(slimming);
    char *name = series_file_name((uint64_t)start_ns);
    slimming->path = xasprintf("%s/%s", slimming->folder, name);
    free(name);
    mkdir(slimming->folder, 0700);
    if (!(slimming->writer = writer_create(slimming->path, NULL)))
        return false;
    slimming->start_ns = start_ns;
    sh_new_arena(slimming->texts);
    capture.started_at_ns = (uint64_t)start_ns;
    capture.ending = ENDING_UNKNOWN;
    writer_set_capture(slimming->writer, &capture);
    return true;
}

static void set_text(struct slimming *slimming, struct shared_text *shared, char *text, size_t size)
{
    if (!shared->text || size != shared->size || memcmp(text, shared->text, size) != 0)
        writer_set_source_text(slimming->writer, shared->id, text, size);
    free(shared->text);
    shared->text = text;
    shared->size = size;
}

/* Adds the lines of `source` to `shared`, unless the two are of different texts. */
static bool join_text(struct slimming *slimming, struct shared_text *shared,
                      const struct source_row *source)
{
    if (!shared->text || !source->text)
        return !shared->text && !source->text;
    struct source_lines old = source_lines_of(shared->text, shared->size);
    struct source_lines new = source_lines_of(source->text, source->size);
    size_t size;
    char *joined = excerpt_join(&old, &new, &size);
    source_lines_clear(&old);
    source_lines_clear(&new);
    if (joined)
        set_text(slimming, shared, joined, size);
    return joined != NULL;
}

/* Two sources of one recording are known to differ, whatever their excerpts show. */
static uint32_t share_source(struct slimming *slimming, const struct source_row *source)
{
    struct shared_text *texts = shget(slimming->texts, source->path);
    for (ptrdiff_t i = arrlen(texts) - 1; i >= 0; i--) {
        if (texts[i].used_by != slimming->recordings && join_text(slimming, &texts[i], source)) {
            texts[i].used_by = slimming->recordings;
            return texts[i].id;
        }
    }
    struct shared_text text = {.id = writer_begin_source(slimming->writer, source->path),
                               .used_by = slimming->recordings};
    if (source->text)
        set_text(slimming, &text, xmemdup(source->text, source->size), source->size);
    arrput(texts, text);
    shput(slimming->texts, source->path, texts);
    return text.id;
}

/* `ids` remembers the answers. */
static uint32_t share_function(struct slimming *slimming, const struct profile *profile,
                               uint32_t *ids, uint32_t id)
{
    if (id && !ids[id]) {
        struct function_row row = profile->functions[id].row;
        row.source = profile->sources[row.source].shared;
        ids[id] = writer_add_function(slimming->writer, &row);
    }
    return ids[id];
}

static uint32_t share_code(struct slimming *slimming, const struct profile *profile,
                           uint32_t *functions, struct code *code)
{
    code->row.function = share_function(slimming, profile, functions, code->row.function);
    array_each (line, code->lines) {
        line->function = share_function(slimming, profile, functions, line->function);
        line->source = profile->sources[line->source].shared;
    }
    struct digest digest = DIGEST(code->row.function, code->row.address);
    digest = digest_add(digest, code->row.bytes, code->row.size);
    digest = digest_add(digest, code->lines, arrlenu(code->lines) * sizeof(*code->lines));
    uint32_t id = hmget(slimming->codes, digest);
    if (!id) {
        id = writer_add_code(slimming->writer, &code->row);
        writer_set_code_lines(slimming->writer, id, code->lines, arrlenu(code->lines));
        hmput(slimming->codes, digest, id);
    }
    return id;
}

/* Afterwards no location has code of its own, and the rows of `codes` are of no more use. */
static void share(struct slimming *slimming, struct profile *profile)
{
    uint32_t *functions = xcalloc(arrlenu(profile->functions), sizeof(*functions));
    uint32_t *codes = xcalloc(arrlenu(profile->codes), sizeof(*codes));
    slimming->recordings++;
    profile->capture.shared_at_ns = (uint64_t)slimming->start_ns;
    for (size_t id = 1; id < arrlenu(profile->sources); id++)
        profile->sources[id].shared = share_source(slimming, &profile->sources[id]);
    for (size_t id = 1; id < arrlenu(profile->codes); id++)
        codes[id] = share_code(slimming, profile, functions, &profile->codes[id]);
    array_each (location, profile->locations) {
        location->row.shared_code = codes[location->row.code];
        location->row.code = 0;
    }
    free(functions);
    free(codes);
}

/* The draft's name starts as the recording's, so that it is deleted with that if we are killed. */
static void replace(struct profile *profile, const char *path)
{
    struct kept_rows kept = kept_rows_of(profile);
    memset(kept.containers, true, arrlenu(profile->containers));
    memset(kept.processes, true, arrlenu(profile->processes));
    memset(kept.sources, true, arrlenu(profile->sources));
    profile_cut_texts(profile, &kept, TEXT_OF_LINES);
    bool fits = true;
    array_each (source, profile->sources)
        fits &= source->size <= WRITER_DENSE_TEXT_LIMIT;
    char *draft = xasprintf("%s-slim", path);
    struct writer *writer = fits ? writer_create_dense(draft, NULL) : NULL;
    if (writer) {
        profile_write(profile, &kept, writer);
        if (writer_close(writer, NULL) < 0 || rename(draft, path) < 0)
            unlink(draft);
    }
    free(draft);
    kept_rows_clear(&kept);
}

void slimming_apply(struct slimming *slimming, const char *path, uint64_t largest)
{
    int64_t start_ns;
    char *log = xasprintf("%s-wal", path);
    bool has_log = access(log, F_OK) == 0; /* a reader kept it, and it belongs to the old file */
    free(log);
    if (has_log || !series_parse_name(path_name(path), &start_ns) ||
        size_of(path) > LARGEST_SLIMMED)
        return;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    struct profile *profile = profile_load_file(fd, NULL, NULL);
    close(fd);
    if (profile &&
        open_shared(slimming, profile->capture, start_ns, MIN(largest, LARGEST_SLIMMED))) {
        share(slimming, profile);
        if (writer_sync(slimming->writer, NULL) == 0)
            replace(profile, path);
        else
            close_shared(slimming);
    }
    profile_free(profile);
}
