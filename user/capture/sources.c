#include "capture/sources.h"

#include <inttypes.h>

#include "base/containers.h"
#include "base/strings.h"
#include "source/excerpt.h"
#include "source/outline.h"

#define NOTES_OF_A_KIND 5

/* Each follows a path. */
static const struct {
    const char *code, *message;
} explanations[] = {
    [ABSENCE_NO_FILE] =
        {"source_missing",
         "does not exist, or its program's user cannot read it, so its lines have no "
         "text. It was moved or removed, or the program was frozen or shipped "
         "without its source."},
    [ABSENCE_ELSEWHERE] =
        {"source_elsewhere",
         "and perhaps other sources of native code are not where their binaries "
         "were built, so their lines have no text. Put them at those paths before "
         "the program starts."},
    [ABSENCE_UNREADABLE] = {"source_missing", "is larger than 16 MB, or cannot be read from its "
                                              "archive, so its lines have no text."},
    [ABSENCE_STRING] =
        {"source_in_no_file",
         "is code that was compiled from a string, so its lines have no text. Put it "
         "in a file, or in linecache."},
    [ABSENCE_PICKLED] =
        {"source_missing",
         "is what cloudpickle calls the file of each function that it sends to a "
         "worker. No original could be proved to be this code, so its lines have no "
         "text. Define the function in a module that the worker imports."},
    [ABSENCE_DIFFERENT] =
        {"source_changed",
         "is not the text that its running code was compiled from, so those lines "
         "have no text. Start the program again to see it; if that is not enough, "
         "delete its .pyc file."},
    [ABSENCE_NOT_NUMBAS] = {"source_changed",
                            "is not the text that its Numba code was compiled from, so those lines "
                            "have no text. Start the program again to see it; with cache=True, "
                            "delete Numba's cache first."},
    [ABSENCE_IN_DOUBT] =
        {"source_changed",
         "may not be the text that is running, so its lines have no text: it, a link "
         "or folder on the way, or its .pyc file has changed. With --recover-lines, "
         "as for -p, jitline checks such a file by compiling it, if the sandbox and "
         "the process are there."},
    [ABSENCE_CHANGED] =
        {"source_changed",
         "or a link or folder on the way to it, changed after its code was built or "
         "its program started, so its lines have no text. Build or start the program "
         "again to see it."},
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
    } * known, *noted;
    struct {
        uint32_t key; /* a row's id */
        struct excerpt value;
    } * excerpts;
    unsigned notes[COUNT_OF(explanations)];
};

struct sources *sources_new(struct originals *originals, struct writer *writer)
{
    struct sources *sources = xcalloc(1, sizeof(*sources));
    sources->originals = originals;
    sources->writer = writer;
    sh_new_arena(sources->known);
    sh_new_arena(sources->noted);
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
    shfree(sources->noted);
    free(sources);
}

/* A file gets one note, and a new release does not get one for each of its files. */
static void explain(struct sources *sources, const char *path, enum absence absence)
{
    if (shgeti(sources->noted, path) >= 0)
        return;
    shput(sources->noted, path, 0);
    unsigned count = ++sources->notes[absence];
    if (count > (absence == ABSENCE_ELSEWHERE ? 1 : NOTES_OF_A_KIND))
        return;
    char *message = xasprintf(
        "%s%s %s%s", path, absence == ABSENCE_CHANGED ? "," : "", explanations[absence].message,
        count == NOTES_OF_A_KIND ? " Any more such files are not listed." : "");
    writer_add_note(sources->writer, explanations[absence].code, message);
    free(message);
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
    if (!use.path || !use.is_users)
        return use.path ? get_row(sources, use.path, NULL) : 0;
    const struct original *original = originals_get(sources->originals, use.module, use.path);
    if (original->absence == ABSENCE_NONE)
        return get_row(sources, original->path, &original->digest);
    explain(sources, original->path, original->absence);
    return get_row(sources, original->path, NULL);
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
        explain(sources, original->path, ABSENCE_CHANGED);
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
