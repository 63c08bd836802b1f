#include "code/numba/dispatchers.h"

#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/attributes.h"
#include "code/cpython/blocked.h"
#include "code/cpython/objects.h"

#define MOST_FRAMES 4096 /* of all threads */
#define MOST_CODES 65536
#define MOST_RESULTS 4096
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
static uint64_t find_self(const struct cpython_interpreter *interpreter, uint64_t frame)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    uint64_t first = frame + (layout->code_instructions ? layout->frame_bytes : OLD_LOCALS);
    for (size_t i = 0; i < SEARCHED_VARIABLES; i++) {
        uint64_t value = cpython_read_word(interpreter, first + i * sizeof(value)) & ~7ULL;
        char type[CPYTHON_TYPE_NAME_SIZE];
        if (cpython_has_type(interpreter, value, "cell"))
            value = cpython_read_word(interpreter, value + layout->object_size);
        cpython_type_name(interpreter, value, type);
        if (strcmp(type, "CPUDispatcher") == 0)
            return value;
        if (strcmp(type, "_FunctionCompiler") == 0) /* whose method has the same name */
            break;
    }
    return 0;
}

uint64_t *dispatchers_at_work(const struct cpython_interpreter *interpreter,
                              struct compile_search *search)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    struct cpython_thread_state *states = cpython_list_threads(interpreter);
    struct cpython_walk walk = cpython_walk_of(interpreter);
    uint64_t *found = NULL, *busiest = NULL;
    size_t frames = 0, most = 0;
    array_each (state, states) {
        size_t depth = 0;
        uint64_t frame =
            cpython_enter_thread(&walk, state->address, state->pthread) ? walk.frame : 0;
        for (; frame && frames++ < MOST_FRAMES && CPYTHON_READ_FRAME(&walk, frame);
             frame = cpython_field(&walk.frame_block, layout->frame_previous)) {
            uint64_t code = cpython_field(&walk.frame_block, layout->frame_code) & ~7ULL;
            uint64_t self =
                is_compile(interpreter, search, code) ? find_self(interpreter, frame) : 0;
            depth += !found;
            if (self)
                arrput(found, self);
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

struct dispatcher_facts dispatcher_describe(const struct cpython_interpreter *interpreter,
                                            uint64_t dispatcher)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    uint64_t code = attribute(interpreter, dispatcher, "func_code");
    if (!cpython_has_type(interpreter, code, "code"))
        return (struct dispatcher_facts){0};
    return (struct dispatcher_facts){
        string_at(interpreter, code + layout->code_file),
        (uint32_t)cpython_read_word(interpreter, code + layout->code_first_line),
        !cpython_has_type(interpreter, attribute(interpreter, dispatcher, "_cache"), "NullCache"),
    };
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
            symbol =
                cpython_read_string(interpreter, attribute(interpreter, field, "mangled_name"));
        *was_loaded &= !cpython_has_type(interpreter, field, "dict");
    }
    return symbol;
}
