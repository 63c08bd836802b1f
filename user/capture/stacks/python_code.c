#include "capture/stacks/python_code.h"

#include "base/containers.h"
#include "code/cpython/code.h"
#include "code/cpython/objects.h"
#include "code/numba/classify.h"
#include "host/procfs.h"
#include "process/find_python.h"
#include "process/python.h"

#define MOST_BYTES (16 << 20)
#define BYTES_PER_CODE 512

struct code_key {
    uint64_t code, globals, fingerprint;
};

struct code_entry {
    struct code_key key;
    struct module *module; /* NULL if it is hidden */
    struct line_run *lines;
};

struct python_code {
    struct code_entry *entries;
    size_t bytes;
    struct code_entry *dropped; /* kept for an interval, as a batch may still use their modules */
    struct module *unknown, *unknown_in_library;
    bool with_libraries;
};

struct python_code *python_code_new(bool with_libraries)
{
    struct python_code *known = xcalloc(1, sizeof(*known));
    known->with_libraries = with_libraries;
    return known;
}

static void free_entries(struct code_entry *entries)
{
    map_each (entry, entries) {
        module_release(entry->module);
        arrfree(entry->lines);
    }
    hmfree(entries);
}

void python_code_free(struct python_code *known)
{
    if (!known)
        return;
    free_entries(known->entries);
    free_entries(known->dropped);
    module_release(known->unknown);
    module_release(known->unknown_in_library);
    free(known);
}

void python_code_turn(struct python_code *known)
{
    free_entries(known->dropped);
    known->dropped = NULL;
    if (known->bytes < MOST_BYTES)
        return;
    known->dropped = known->entries;
    known->entries = NULL;
    known->bytes = 0;
}

static struct python *python_of_parent(const struct python_sample *sample)
{
    struct process_stat stat;
    struct process *parent = procfs_stat(sample->process->identity.pid, &stat)
                                 ? process_table_find(sample->processes, stat.parent, UINT64_MAX)
                                 : NULL;
    return parent && parent->vantage == sample->process->vantage ? python_of(parent) : NULL;
}

/* Takes the body out of `code`. */
static struct source_clues *gather_clues(const struct python_sample *sample, uint64_t globals,
                                         struct cpython_code *code)
{
    struct source_clues clues = {
        .body = code->body,
        .module_file = cpython_read_global(&sample->interpreter, globals, "__file__"),
        .cached_file = cpython_read_global(&sample->interpreter, globals, "__cached__"),
        .sender =
            python_use(strcmp(code->file, PICKLED_FILE) == 0 ? python_of_parent(sample) : NULL),
    };
    code->body = (struct cpython_body){0};
    return xmemdup(&clues, sizeof(clues));
}

/* The body tells which text is the user's code, and which of two strings that exec() ran. */
static struct module *get_module(const struct python_code *known,
                                 const struct python_sample *sample, const uint64_t *frame,
                                 struct cpython_code *code)
{
    bool is_new, wants_text = classify_python(code->file, code->name).user ||
                              (known->with_libraries && code->file[0] == '/');
    if (wants_text || (code->file[0] == '<' && classify_source_is_user(code->file)))
        cpython_code_complete(&sample->interpreter, frame, code);
    struct module_origin origin = process_origin(sample->process);
    struct module *module =
        modules_get_python_code(sample->process->context->modules, code,
                                sample->interpreter.version->minor, &origin, &is_new);
    if (is_new && wants_text && (module->python = python_use(python_of(sample->process)))) {
        module->clues = gather_clues(sample, frame[CPYTHON_GLOBALS], code);
        module->wants_text = known->with_libraries;
    }
    return module;
}

static struct code_entry *read_entry(struct python_code *known, const struct python_sample *sample,
                                     const uint64_t *frame, struct code_key key)
{
    struct cpython_code code;
    if (known->bytes > (size_t)4 * MOST_BYTES ||
        (!cpython_code_from_sample(&sample->interpreter, frame, sample->words, sample->word_count,
                                   &code) &&
         !cpython_code_read(&sample->interpreter, frame, &code)))
        return NULL;
    struct code_entry entry = {
        key, code.is_scaffolding ? NULL : get_module(known, sample, frame, &code), code.lines};
    known->bytes += BYTES_PER_CODE + arrlenu(code.lines) * sizeof(*code.lines);
    code.lines = NULL;
    cpython_code_clear(&code);
    hmputs(known->entries, entry);
    return hmgetp(known->entries, key);
}

/*
 * A module's body is freed as soon as it has run, but its globals stay. They are no proof of a
 * name, yet good enough to let the line that imported a library pay for it.
 */
static enum python_site locate_gone(struct python_code *known, const struct python_sample *sample,
                                    uint64_t globals, struct site *site)
{
    char *file = cpython_read_global(&sample->interpreter, globals, "__file__");
    bool in_library = file && !classify_source_is_user(file);
    free(file);
    struct module **module = in_library ? &known->unknown_in_library : &known->unknown;
    struct cpython_code code = {.name = in_library ? UNKNOWN_LIBRARY_PYTHON : UNKNOWN_PYTHON};
    bool is_new;
    if (!*module)
        *module = modules_get_python_code(sample->process->context->modules, &code, 0,
                                          &(struct module_origin){0}, &is_new);
    *site = (struct site){*module, 0};
    return in_library ? PYTHON_SITE_FOUND : PYTHON_SITE_GONE;
}

enum python_site python_code_locate(struct python_code *known, const struct python_sample *sample,
                                    const uint64_t frame[CPYTHON_FRAME_WORDS], struct site *site)
{
    struct code_key key = {frame[CPYTHON_CODE], frame[CPYTHON_GLOBALS],
                           frame[CPYTHON_POSITION] & ~CPYTHON_INDEX_MASK};
    const struct code_entry *entry = hmgetp_null(known->entries, key);
    if (!entry)
        entry = read_entry(known, sample, frame, key);
    if (!entry)
        return locate_gone(known, sample, key.globals, site);
    if (!entry->module)
        return PYTHON_SITE_HIDDEN;
    uint32_t started = frame[CPYTHON_POSITION] & CPYTHON_INDEX_MASK;
    *site = (struct site){entry->module, entry->module->first_line};
    if (started)
        site->address =
            started == CPYTHON_INDEX_MASK ? 0 : line_table_find(entry->lines, started - 1);
    return PYTHON_SITE_FOUND;
}
