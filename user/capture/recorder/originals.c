#include "capture/recorder/originals.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/strings.h"
#include "capture/recorder/candidates.h"
#include "capture/recovery/checker.h"
#include "code/cpython/fit.h"

/* See source_stamps.py. */
#define STAMP "jitline-source "
#define LONGEST_STAMP 24
#define MOST_STAMPS 65536
#define NO_TEXT (-1)
#define UNKNOWN_TEXT (-2)

#define MOST_DISPROVED 4096

struct module_originals {
    struct {
        char *key; /* the module's name for a file */
        struct original *value;
    } * files;
    struct source_checksum *expected;
};

/* A text in one program. */
struct text_use {
    uint64_t vantage, started_ns;
    struct text_digest digest;
};

struct originals {
    struct broker *broker;
    struct texts *texts;
    struct checker *checker;
    char *launched_in;
    struct {
        uint32_t key; /* a module's id */
        struct module_originals value;
    } * modules;
    struct {
        struct text_use key;
        bool value;
    } * disproved; /* by the code of the module itself */

    /* What holds only until the next turn. */
    struct python **updated; /* whose cells are up to date */
    struct {
        char *key;
        enum doubt value;
    } * doubts;
};

struct originals *originals_new(struct broker *broker, const char *launched_in)
{
    struct originals *originals = xcalloc(1, sizeof(*originals));
    originals->broker = broker;
    originals->texts = texts_new(broker);
    originals->checker = checker_new(broker);
    originals->launched_in = xstrdup(launched_in);
    return originals;
}

static void clear_module(struct module_originals *state)
{
    map_each (file, state->files) {
        free(file->value->path);
        python_release(file->value->keeper);
        free(file->value);
    }
    shfree(state->files);
    arrfree(state->expected);
}

void originals_forget(struct originals *originals, const struct module *module)
{
    if (hmgeti(originals->modules, module->id) >= 0)
        clear_module(&hmgetp(originals->modules, module->id)->value);
    (void)hmdel(originals->modules, module->id);
}

void originals_turn(struct originals *originals)
{
    texts_turn(originals->texts);
    checker_rest(originals->checker);
    array_each (python, originals->updated)
        python_release(*python);
    arrfree(originals->updated);
    shfree(originals->doubts);
    if (hmlen(originals->disproved) > MOST_DISPROVED)
        hmfree(originals->disproved);
}

void originals_free(struct originals *originals)
{
    if (!originals)
        return;
    originals_turn(originals);
    map_each (entry, originals->modules)
        clear_module(&entry->value);
    hmfree(originals->modules);
    hmfree(originals->disproved);
    checker_free(originals->checker);
    texts_free(originals->texts);
    free(originals->launched_in);
    free(originals);
}

static struct cpython_cell *cells_of(struct originals *originals, struct python *python)
{
    bool is_stale = python != NULL;
    array_each (updated, originals->updated)
        is_stale &= *updated != python;
    if (is_stale) {
        struct cpython_interpreter interpreter = python_interpreter(python);
        cpython_cells_update(&interpreter, &python->cells);
        arrput(originals->updated, python_use(python));
    }
    return python ? python->cells : NULL;
}

static struct text *read_cell(struct originals *originals, struct python *python, const char *name)
{
    const struct cpython_cell *cell =
        cells_of(originals, python) ? shgetp_null(python->cells, name) : NULL;
    return cell ? texts_add(originals->texts, cell->text, cell->size) : NULL;
}

/* All the functions of a file would ask the same. */
static enum doubt find_doubt(struct originals *originals, const struct module *module,
                             const char *path, const struct reading *reading)
{
    const char *loaded = module->clues ? module->clues->module_file : NULL;
    char *key = xasprintf("%d %" PRIu64 " %" PRIu64 " %s\n%s", module->vantage, module->started_ns,
                          module->built_ns, path, loaded ? loaded : "");
    if (!originals->doubts)
        sh_new_arena(originals->doubts);
    if (shgeti(originals->doubts, key) < 0)
        shput(originals->doubts, key, doubt_of(originals->broker, module, path, reading));
    enum doubt doubt = shget(originals->doubts, key);
    free(key);
    return doubt;
}

static struct original found(const char *path, const struct text *text, struct python *keeper)
{
    return (struct original){xstrdup(path), ABSENCE_NONE, text->digest, python_use(keeper)};
}

static enum absence absence_of(const struct module *module, const char *path,
                               const struct reading *reading)
{
    if (reading->file && strcmp(reading->file, path) == 0 &&
        reading->status.st_size > LARGEST_SOURCE)
        return ABSENCE_TOO_LARGE;
    if (module->kind == MODULE_FILE)
        return ABSENCE_ELSEWHERE;
    return strcmp(path, PICKLED_FILE) == 0 ? ABSENCE_PICKLED
           : path[0] == '<'                ? ABSENCE_STRING
                                           : ABSENCE_NO_FILE;
}

/* A text must fit the code. In doubt it must also compile to it, which overrules the first. */
static enum absence weigh(struct originals *originals, const struct module *module,
                          const struct text *text, enum doubt doubt)
{
    const struct cpython_body *body = &module->clues->body;
    bool fits = cpython_fits(body, &module->python->version, &text->lines);
    if (fits && doubt == DOUBT_NONE)
        return ABSENCE_NONE;
    enum check check = checker_compare(originals->checker, module->vantage, module->python, body,
                                       text->bytes, text->size);
    if (check == CHECK_SAME || (fits && doubt == DOUBT_SLIGHT && check != CHECK_DIFFERENT))
        return ABSENCE_NONE;
    if (!body->is_whole && doubt == DOUBT_NONE)
        return ABSENCE_FREED;
    return fits && check != CHECK_DIFFERENT ? ABSENCE_IN_DOUBT : ABSENCE_DIFFERENT;
}

/* A function's decorators and default values are its module's code, so that speaks for them all. */
static enum absence weigh_file(struct originals *originals, const struct module *module,
                               const struct candidate *candidate, const struct reading *reading)
{
    struct text_use use = {(uint64_t)module->vantage, module->started_ns, reading->text->digest};
    enum doubt doubt =
        doubt_worse(candidate->doubt, find_doubt(originals, module, candidate->path, reading));
    if (doubt != DOUBT_NONE && hmget(originals->disproved, use))
        return ABSENCE_DIFFERENT;
    enum absence absence = weigh(originals, module, reading->text, doubt);
    if (absence == ABSENCE_DIFFERENT && strcmp(module->name, "__main__.<module>") == 0)
        hmput(originals->disproved, use, true);
    return absence;
}

/* A function that a notebook sent to a worker is in one of the notebook's cells. */
static bool search_sender(struct originals *originals, const struct module *module,
                          struct original *original)
{
    struct python *sender = module->clues->sender;
    struct cpython_cell *cells = cells_of(originals, sender);
    map_each (cell, cells) {
        struct text *text = texts_add(originals->texts, cell->text, cell->size);
        if (cpython_fits(&module->clues->body, &module->python->version, &text->lines) &&
            weigh(originals, module, text, DOUBT_SERIOUS) == ABSENCE_NONE) {
            *original = found(cell->key, text, sender);
            return true;
        }
    }
    return false;
}

static struct original find_python(struct originals *originals, const struct module *module)
{
    struct candidate *candidates =
        candidates_list(originals->broker, originals->texts, module, originals->launched_in);
    const char *name = module->source;
    struct original original = {.absence = absence_of(module, name, &(struct reading){0})};
    for (size_t i = 0; i < arrlenu(candidates) && !original.path; i++) {
        struct reading reading = texts_read(originals->texts, module->vantage, candidates[i].path);
        enum absence absence =
            reading.text ? weigh_file(originals, module, &candidates[i], &reading)
                         : absence_of(module, reading.file ? candidates[i].path : name, &reading);
        if (reading.text && absence == ABSENCE_NONE)
            original = found(candidates[i].path, reading.text, NULL);
        else if (original.absence != ABSENCE_PICKLED && original.absence != ABSENCE_IN_DOUBT)
            original.absence = absence;
    }
    struct text *cell = original.path ? NULL : read_cell(originals, module->python, name);
    if (cell && weigh(originals, module, cell, DOUBT_NONE) == ABSENCE_NONE)
        original = found(name, cell, module->python);
    else if (!original.path && !search_sender(originals, module, &original))
        original.path = xstrdup(arrlen(candidates) == 1 && candidates[0].doubt == DOUBT_NONE
                                    ? candidates[0].path
                                    : name);
    candidates_free(candidates);
    return original;
}

/* Line tables made under `run` say what they were made from, as they may last in Numba's cache. */
static struct source_checksum *read_stamps(const struct module *module)
{
    struct source_checksum *stamps = NULL;
    const char *at = module->image, *end = at + module->image_size;
    while (arrlen(stamps) < MOST_STAMPS && (at = memmem(at, end - at, STAMP, strlen(STAMP)))) {
        at += strlen(STAMP);
        char *rest, *text = xstrndup(at, end - at < LONGEST_STAMP ? end - at : LONGEST_STAMP);
        struct source_checksum stamp = {.path = (uint32_t)strtoul(text, &rest, 10)};
        stamp.text = strtoll(rest, NULL, 10);
        arrput(stamps, stamp);
        free(text);
    }
    return stamps;
}

static int64_t expected_checksum(struct source_checksum *checksums, const char *path)
{
    uint32_t wanted = (uint32_t)crc32_z(0, (const Bytef *)path, strlen(path));
    int64_t expected = UNKNOWN_TEXT;
    array_each (checksum, checksums) {
        /* One object may link code that was compiled from two versions of a file. */
        if (checksum->path == wanted && checksum->text != UNKNOWN_TEXT)
            expected =
                expected == UNKNOWN_TEXT || expected == checksum->text ? checksum->text : NO_TEXT;
    }
    return expected;
}

/* Machine code cannot be held against a text. It has a checksum, or else there must be no doubt. */
static struct original find_compiled(struct originals *originals, const struct module *module,
                                     const char *path, int64_t expected)
{
    struct reading reading = texts_read(originals->texts, module->vantage, path);
    if (reading.text &&
        (expected == UNKNOWN_TEXT ? find_doubt(originals, module, path, &reading) < DOUBT_SERIOUS
                                  : expected == reading.text->checksum))
        return found(path, reading.text, NULL);
    struct text *cell = read_cell(originals, module->python, path);
    if (cell && (expected == UNKNOWN_TEXT || expected == cell->checksum))
        return found(path, cell, module->python);
    return (struct original){.path = xstrdup(path),
                             .absence = !reading.text && !cell ? absence_of(module, path, &reading)
                                        : expected == UNKNOWN_TEXT ? ABSENCE_CHANGED
                                                                   : ABSENCE_NOT_NUMBAS};
}

static struct module_originals *state_of(struct originals *originals, const struct module *module)
{
    if (hmgeti(originals->modules, module->id) < 0) {
        struct module_originals state = {
            .expected = module->kind == MODULE_JIT_OBJECT ? read_stamps(module) : NULL};
        sh_new_strdup(state.files);
        hmput(originals->modules, module->id, state);
    }
    return &hmgetp(originals->modules, module->id)->value;
}

const struct original *originals_get(struct originals *originals, struct module *module,
                                     const char *name)
{
    struct module_originals *state = state_of(originals, module);
    if (shgeti(state->files, name) < 0) {
        struct original original =
            module->clues
                ? find_python(originals, module)
                : find_compiled(originals, module, name, expected_checksum(state->expected, name));
        shput(state->files, name, xmemdup(&original, sizeof(original)));
        module_drop_clues(module);
    }
    return shget(state->files, name);
}

void originals_prepare(struct originals *originals, struct module **modules)
{
    originals_turn(originals); /* what was read before these were met may be older than they are */
    array_each (module, modules) {
        if ((*module)->clues)
            originals_get(originals, *module, (*module)->source);
        else
            cells_of(originals, (*module)->python);
    }
}

void originals_expect(struct originals *originals, const struct module *module,
                      const struct source_checksum *checksums, size_t count)
{
    struct module_originals *state = state_of(originals, module);
    arrfree(state->expected);
    for (size_t i = 0; i < count; i++)
        arrput(state->expected, checksums[i]);
}

const struct source_lines *originals_lines(struct originals *originals, const struct module *module,
                                           const struct original *original)
{
    if (original->absence != ABSENCE_NONE)
        return NULL;
    if (!texts_find(originals->texts, original->digest)) {
        if (original->keeper)
            read_cell(originals, original->keeper, original->path);
        else
            texts_read(originals->texts, module->vantage, original->path);
    }
    struct text *text = texts_find(originals->texts, original->digest);
    return text ? &text->lines : NULL;
}
