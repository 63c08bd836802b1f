#include "capture/python_code.h"

#include "base/containers.h"
#include "cpython/code.h"
#include "cpython/objects.h"
#include "numba/classify.h"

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
};

struct python_code *python_code_new(void)
{
    return xcalloc(1, sizeof(struct python_code));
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

static struct code_entry *read_entry(struct python_code *known, const struct python_sample *sample,
                                     const uint64_t *frame, struct code_key key)
{
    struct cpython_code code;
    if (known->bytes > (size_t)4 * MOST_BYTES ||
        (!cpython_code_from_sample(&sample->interpreter, frame, sample->words, sample->word_count,
                                   &code) &&
         !cpython_code_read(&sample->interpreter, frame, &code)))
        return NULL;
    struct module_origin origin = process_origin(sample->process);
    struct code_entry entry = {key, NULL, code.lines};
    if (!code.is_scaffolding)
        entry.module = modules_get_python_code(sample->process->host->modules, code.name, code.file,
                                               code.first_line, &origin);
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
    if (!*module)
        *module = modules_get_python_code(sample->process->host->modules,
                                          in_library ? UNKNOWN_LIBRARY_PYTHON : UNKNOWN_PYTHON,
                                          NULL, 0, &(struct module_origin){0});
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
