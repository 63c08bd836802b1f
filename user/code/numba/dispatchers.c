#include "code/numba/dispatchers.h"

#include <sys/param.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/attributes.h"
#include "code/cpython/blocked.h"
#include "code/cpython/objects.h"

#define MOST_FRAMES 4096 /* of all threads */
#define MOST_CODES 65536
#define MOST_RESULTS 4096
#define MOST_ARGUMENTS 64
#define LONGEST_TYPE 80
#define OLD_LOCALS 352 /* where a frame's variables start, at the earliest, before CPython 3.11 */
#define SEARCHED_VARIABLES 32

static uint64_t attribute(const struct cpython_interpreter *interpreter, uint64_t object,
                          const char *name)
{
    return object
               ? cpython_read_attribute(interpreter, object, &(struct cpython_attribute){name, 0})
               : 0;
}

static char *string_at(const struct cpython_interpreter *interpreter, uint64_t address)
{
    return cpython_read_string(interpreter, cpython_read_word(interpreter, address));
}

static bool is_compile(const struct cpython_interpreter *interpreter, struct compile_search *search,
                       uint64_t code)
{
    if (hmgeti(search->codes, code) < 0) {
        char *name = string_at(interpreter, code + interpreter->version->layout.code_name);
        char *file = string_at(interpreter, code + interpreter->version->layout.code_file);
        bool is_it = name && file && ends_with(file, "numba/core/dispatcher.py") &&
                     (strcmp(name, "compile") == 0 || strcmp(name, "Dispatcher.compile") == 0);
        if (hmlen(search->codes) == MOST_CODES)
            hmfree(search->codes);
        hmput(search->codes, code, is_it);
        free(name);
        free(file);
    }
    return hmget(search->codes, code);
}

/* `self` is in a cell, whose place among the variables differs from release to release. */
static struct dispatcher_job read_job(const struct cpython_interpreter *interpreter, uint64_t frame)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    uint64_t first = frame + (layout->code_instructions ? layout->frame_bytes : OLD_LOCALS);
    struct dispatcher_job job = {0};
    for (size_t i = 0; i < SEARCHED_VARIABLES && !(job.dispatcher && job.types); i++) {
        uint64_t value = cpython_read_word(interpreter, first + i * sizeof(value)) & ~7ULL;
        char type[CPYTHON_TYPE_NAME_SIZE];
        if (cpython_has_type(interpreter, value, "cell"))
            value = cpython_read_word(interpreter, value + layout->object_size);
        cpython_type_name(interpreter, value, type);
        if (strcmp(type, "_FunctionCompiler") == 0) /* whose method has the same name */
            break;
        if (!job.dispatcher && strcmp(type, "CPUDispatcher") == 0)
            job.dispatcher = value;
        if (!job.types && strcmp(type, "tuple") == 0)
            job.types = value;
    }
    return job;
}

struct dispatcher_job *dispatchers_at_work(const struct cpython_interpreter *interpreter,
                                           struct compile_search *search)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    struct cpython_thread_state *states = cpython_list_threads(interpreter);
    struct cpython_walk walk = cpython_walk_of(interpreter);
    struct dispatcher_job *found = NULL, *busiest = NULL;
    size_t frames = 0, most = 0;
    array_each (state, states) {
        size_t depth = 0;
        uint64_t frame =
            cpython_enter_thread(&walk, state->address, state->pthread) ? walk.frame : 0;
        for (; frame && frames++ < MOST_FRAMES && CPYTHON_READ_FRAME(&walk, frame);
             frame = cpython_field(&walk.frame_block, layout->frame_previous)) {
            uint64_t code = cpython_field(&walk.frame_block, layout->frame_code) & ~7ULL;
            struct dispatcher_job job = {0};
            if (is_compile(interpreter, search, code))
                job = read_job(interpreter, frame);
            depth += !found;
            if (job.dispatcher)
                arrput(found, job);
        }
        /* One thread has Numba's lock. Any other waits for it, a few frames down. */
        if (found && depth > most) {
            arrfree(busiest);
            busiest = found;
            found = NULL;
            most = depth;
        }
        arrfree(found);
    }
    arrfree(states);
    return busiest;
}

void compile_search_clear(struct compile_search *search)
{
    hmfree(search->codes);
}

static char *text_of(const struct cpython_interpreter *interpreter, uint64_t object,
                     const char *name)
{
    return cpython_read_string(interpreter, attribute(interpreter, object, name));
}

/* What most types have in brackets may be a secret, or an address that differs each time. */
static char *spell_types(const struct cpython_interpreter *interpreter, uint64_t tuple)
{
    uint64_t *types = NULL;
    char *all = xstrdup("");
    cpython_read_items(interpreter, tuple, &types);
    for (size_t i = 0; i < arrlenu(types) && i < MOST_ARGUMENTS; i++) {
        char *name = text_of(interpreter, types[i], "name") ?: xstrdup("?");
        int length = (int)strcspn(name, starts_with(name, "array(") ? "" : "(");
        char *longer = xasprintf("%s%s%.*s", all, i ? ", " : "", MIN(length, LONGEST_TYPE), name);
        free(name);
        free(all);
        all = longer;
    }
    arrfree(types);
    return all;
}

struct dispatcher_facts dispatcher_describe(const struct cpython_interpreter *interpreter,
                                            struct dispatcher_job job)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    uint64_t code = attribute(interpreter, job.dispatcher, "func_code");
    char *name = text_of(interpreter, job.dispatcher, "__qualname__");
    struct dispatcher_facts facts = {0};
    /* Older releases make functions of their own from strings. */
    if (name && !starts_with(name, "jit_wrapper_") && cpython_has_type(interpreter, code, "code")) {
        char *module = text_of(interpreter, job.dispatcher, "__module__");
        uint64_t cache = attribute(interpreter, job.dispatcher, "_cache");
        facts = (struct dispatcher_facts){
            .path = string_at(interpreter, code + layout->code_file),
            .name = xasprintf("%s.%s", module ?: "<dynamic>", name),
            .signature = spell_types(interpreter, job.types),
            .line = (uint32_t)cpython_read_word(interpreter, code + layout->code_first_line),
            .has_cache = !cpython_has_type(interpreter, cache, "NullCache"),
        };
        free(module);
    }
    free(name);
    return facts;
}

void dispatcher_facts_clear(struct dispatcher_facts *facts)
{
    free(facts->path);
    free(facts->name);
    free(facts->signature);
}

uint64_t dispatcher_serial(const struct cpython_interpreter *interpreter, uint64_t dispatcher)
{
    uint64_t type = attribute(interpreter, dispatcher, "_type");
    bool lives = cpython_has_type(interpreter, dispatcher, "CPUDispatcher");
    return lives ? cpython_read_unsigned(interpreter, attribute(interpreter, type, "_code")) : 0;
}

uint64_t *dispatcher_results(const struct cpython_interpreter *interpreter, uint64_t dispatcher)
{
    uint64_t *entries = cpython_read_entries(
        interpreter, attribute(interpreter, dispatcher, "overloads"), MOST_RESULTS);
    uint64_t *results = NULL;
    for (size_t i = 1; i < arrlenu(entries); i += 2)
        arrput(results, entries[i]);
    arrfree(entries);
    return results;
}

/* A descriptor keeps its attributes in slots. That of its environment has a longer prefix. */
static char *find_symbol(const struct cpython_interpreter *interpreter, uint64_t descriptor)
{
    for (size_t i = 0; i < SEARCHED_VARIABLES; i++) {
        char *text = string_at(interpreter, descriptor + i * sizeof(uint64_t));
        if (text && starts_with(text, "_ZN") && !starts_with(text, "_ZN08NumbaEnv"))
            return text;
        free(text);
    }
    return NULL;
}

char *dispatcher_result_symbol(const struct cpython_interpreter *interpreter, uint64_t result,
                               bool *was_loaded)
{
    /* A named tuple, whose fields differ from release to release. Only a compile has metadata. */
    const struct cpython_version *version = interpreter->version;
    uint64_t count = cpython_read_word(interpreter, result + version->layout.object_size);
    char *symbol = NULL;
    *was_loaded = true;
    for (uint64_t i = 0; i < count && i < SEARCHED_VARIABLES; i++) {
        uint64_t field = cpython_read_word(interpreter, result + version->details.tuple_items +
                                                            i * sizeof(field));
        if (!symbol && cpython_has_type(interpreter, field, "PythonFunctionDescriptor"))
            symbol = find_symbol(interpreter, field);
        *was_loaded &= !cpython_has_type(interpreter, field, "dict");
    }
    return symbol;
}
