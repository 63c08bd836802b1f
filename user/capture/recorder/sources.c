#include "capture/recorder/sources.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/strings.h"
#include "source/excerpt.h"
#include "source/outline.h"

#define MOST_NAMED 3

/* Each is a note's start. It goes on to name the files. */
static const struct {
    const char *code, *message;
} explanations[] = {
    [ABSENCE_NO_FILE] =
        {"source_missing",
         "their file does not exist, or its program's user cannot read it. It was moved or "
         "removed, or the program was frozen or shipped without its source."},
    [ABSENCE_ELSEWHERE] =
        {"source_elsewhere",
         "the sources of native code are not where it was built. Put them at those paths before "
         "the program starts."},
    [ABSENCE_TOO_LARGE] = {"source_missing", "their file is larger than 16 MB."},
    [ABSENCE_STRING] =
        {"source_in_no_file",
         "their code was compiled from a string. Put it in a file, or in linecache."},
    [ABSENCE_PICKLED] =
        {"source_missing",
         "cloudpickle replaced their file's name when it sent them to a worker, and no original "
         "could be proved to be the same code. Define the function in a module that the worker "
         "imports."},
    [ABSENCE_DIFFERENT] =
        {"source_changed",
         "their file is not what the running code was compiled from. Start the program again; if "
         "that is not enough, delete the .pyc file."},
    [ABSENCE_FREED] =
        {"source_changed",
         "their code was freed, as a module's is once it has run, before jitline could confirm "
         "that it came from their file."},
    [ABSENCE_NOT_NUMBAS] =
        {"source_changed",
         "their file is not what Numba compiled. Start the program again; with cache=True, delete "
         "Numba's cache first."},
    [ABSENCE_IN_DOUBT] =
        {"source_changed",
         "their file, its .pyc, or a link or folder on the way has changed, so it may not be what "
         "is running. With --recover-lines, as for -p, jitline checks such a file by compiling "
         "it, if the sandbox and the process are there."},
    [ABSENCE_CHANGED] =
        {"source_changed",
         "their file, or a link or folder on the way, changed after the code was built or its "
         "program started. Build or start the program again."},
};

struct lack {
    uint32_t key; /* a row's id */
    enum absence absence;
    char *path;
    uint64_t samples;
};

struct excerpt {
    bool *kept;                           /* by line */
    bool *outlined;                       /* the first lines of the functions that are kept whole */
    const struct source_lines *unwritten; /* the whole text, if lines were added since the flush */
};

struct sources {
    struct originals *originals;
    struct writer *writer;
    struct {
        char *key;
        uint32_t value;
    } * known;
    struct {
        uint32_t key; /* a row's id */
        struct excerpt value;
    } * excerpts;
    struct lack *lacks;
    bool lacks_changed;
    uint32_t notes[COUNT_OF(explanations)]; /* their rows */
};

struct sources *sources_new(struct originals *originals, struct writer *writer)
{
    struct sources *sources = xcalloc(1, sizeof(*sources));
    sources->originals = originals;
    sources->writer = writer;
    sh_new_arena(sources->known);
    return sources;
}

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    map_each (entry, sources->excerpts) {
        arrfree(entry->value.kept);
        arrfree(entry->value.outlined);
    }
    hmfree(sources->excerpts);
    shfree(sources->known);
    map_each (lack, sources->lacks)
        free(lack->path);
    hmfree(sources->lacks);
    free(sources);
}

static uint32_t explain(struct sources *sources, uint32_t source, const char *path,
                        enum absence absence)
{
    if (hmgeti(sources->lacks, source) < 0) {
        hmputs(sources->lacks, ((struct lack){source, absence, xstrdup(path), 0}));
        sources->lacks_changed = true;
    }
    return source;
}

void sources_count(struct sources *sources, uint32_t source, uint64_t samples)
{
    struct lack *lack = hmgetp_null(sources->lacks, source);
    if (lack) {
        lack->samples += samples;
        sources->lacks_changed = true;
    }
}

static int most_samples_first(const void *left, const void *right)
{
    const struct lack *a = left, *b = right;
    return a->samples != b->samples ? (a->samples < b->samples ? 1 : -1)
                                    : (a->key > b->key) - (a->key < b->key);
}

/* A new release or a frozen program has many such files. One note names the hottest. */
static void write_note(struct sources *sources, enum absence absence)
{
    struct lack *alike = NULL;
    map_each (lack, sources->lacks)
        if (lack->absence == absence)
            arrput(alike, *lack);
    size_t count = arrlenu(alike), size;
    if (!alike)
        return;
    qsort(alike, count, sizeof(*alike), most_samples_first);
    char *message = NULL;
    FILE *out = open_memstream(&message, &size);
    fprintf(out, "Some lines have no text: %s This concerns", explanations[absence].message);
    for (size_t i = 0; i < count && i < MOST_NAMED; i++)
        fprintf(out, "%s %s", i ? "," : "", alike[i].path);
    if (count > MOST_NAMED)
        fprintf(out, " and %zu more", count - MOST_NAMED);
    fputc('.', out);
    fclose(out);
    writer_set_note(sources->writer, &sources->notes[absence], explanations[absence].code, message);
    array_each (lack, alike)
        writer_add_note_subject(sources->writer, sources->notes[absence], 0, lack->path);
    free(message);
    arrfree(alike);
}

static uint32_t get_row(struct sources *sources, const char *path, const struct text_digest *digest)
{
    char *key = digest ? xasprintf("%" PRIx64 " %" PRIx64 " %s", digest->low, digest->high, path)
                       : xasprintf("- %s", path);
    uint32_t id = shget(sources->known, key);
    if (!id) {
        id = writer_begin_source(sources->writer, path);
        shput(sources->known, key, id);
        if (digest) {
            hmput(sources->excerpts, id, (struct excerpt){0});
            writer_set_source_text(sources->writer, id, &(char){LINE_LEFT_OUT}, 1);
        }
    }
    free(key);
    return id;
}

uint32_t sources_get(struct sources *sources, struct source_use use)
{
    if (!use.path || !(use.is_users || use.module->wants_text))
        return use.path ? get_row(sources, use.path, NULL) : 0;
    const struct original *original = originals_get(sources->originals, use.module, use.path);
    if (original->absence == ABSENCE_NONE)
        return get_row(sources, original->path, &original->digest);
    uint32_t row = get_row(sources, original->path, NULL);
    return use.is_users ? explain(sources, row, original->path, original->absence) : row;
}

bool sources_have_text(struct sources *sources, uint32_t source)
{
    return hmgeti(sources->excerpts, source) >= 0;
}

static bool is_marked(const bool *marks, uint32_t line)
{
    return line < arrlenu(marks) && marks[line];
}

static void mark(bool **marks, uint32_t line)
{
    while (arrlenu(*marks) <= line)
        arrput(*marks, false);
    (*marks)[line] = true;
}

/* The whole text, if it has that line. */
static const struct source_lines *open_text(struct sources *sources, struct source_use use,
                                            struct excerpt *excerpt, uint32_t line)
{
    const struct original *original = originals_get(sources->originals, use.module, use.path);
    const struct source_lines *lines = originals_lines(sources->originals, use.module, original);
    if (!lines)
        explain(sources, sources_get(sources, use), original->path, ABSENCE_CHANGED);
    if (!lines || line > source_lines_count(lines))
        return NULL;
    return excerpt->unwritten = lines;
}

static struct excerpt *excerpt_of(struct sources *sources, uint32_t source)
{
    return sources_have_text(sources, source) ? &hmgetp(sources->excerpts, source)->value : NULL;
}

void sources_keep_line(struct sources *sources, struct source_use use, uint32_t source,
                       uint32_t line)
{
    struct excerpt *excerpt = excerpt_of(sources, source);
    if (excerpt && line && !is_marked(excerpt->kept, line) &&
        open_text(sources, use, excerpt, line))
        mark(&excerpt->kept, line);
}

void sources_keep_function(struct sources *sources, struct source_use use,
                           const struct function_row *function)
{
    struct excerpt *excerpt = excerpt_of(sources, function->source);
    uint32_t first = function->first_line;
    if (!excerpt || !first || ends_with(function->name, "<module>") ||
        is_marked(excerpt->outlined, first))
        return;
    const struct source_lines *lines = open_text(sources, use, excerpt, first);
    if (!lines)
        return;
    bool is_python = function->kind == KIND_NUMBA || function->kind == KIND_PYTHON ||
                     outline_is_cython(use.path);
    uint8_t *classes = outline_function(lines, is_python, first);
    for (uint32_t i = 0; i < arrlenu(classes); i++)
        mark(&excerpt->kept, first + i);
    mark(&excerpt->outlined, first);
    arrfree(classes);
}

void sources_flush(struct sources *sources)
{
    for (size_t absence = 0; sources->lacks_changed && absence < COUNT_OF(explanations); absence++)
        write_note(sources, (enum absence)absence);
    sources->lacks_changed = false;
    map_each (entry, sources->excerpts) {
        if (!entry->value.unwritten)
            continue;
        size_t size;
        char *text = excerpt_make(entry->value.unwritten, entry->value.kept, &size);
        writer_set_source_text(sources->writer, entry->key, text, size);
        entry->value.unwritten = NULL;
        free(text);
    }
}
