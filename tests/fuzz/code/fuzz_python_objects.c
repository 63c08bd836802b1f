/*
 * What is read of CPython's objects to check source text and to name threads: a code object's
 * instructions, names and constants, sys.modules, linecache and threading. Also what is read of
 * Numba's dispatchers, for which the same address serves.
 *
 *   | release | the address of a code object | memory, which starts with _PyRuntime |
 */
#include <string.h>

#include "base/containers.h"
#include "code/cpython/body.h"
#include "code/cpython/modules.h"
#include "code/cpython/objects.h"
#include "code/cpython/threading.h"
#include "code/numba/dispatchers.h"
#include "fuzz.h"

enum {
    RELEASES = 4,
    SEED_RELEASE = 11,
};

static bool wants_thread(void *context, int id)
{
    (void)context;
    REQUIRE(id > 0);
    return true;
}

static bool take_name(void *found, int id, char *name)
{
    REQUIRE(id > 0 && *name);
    use_text(name);
    free(name);
    *(bool *)found = true;
    return true;
}

static void examine_dispatcher(const struct cpython_interpreter *interpreter, uint64_t address)
{
    struct compile_search search = {0};
    struct dispatcher_job *jobs = dispatchers_at_work(interpreter, &search);
    arrput(jobs, ((struct dispatcher_job){address, address}));
    array_each (job, jobs) {
        struct dispatcher_facts facts = dispatcher_describe(interpreter, *job);
        REQUIRE(!facts.path || (facts.name && facts.signature));
        use_text(facts.signature);
        dispatcher_facts_clear(&facts);
        dispatcher_serial(interpreter, job->dispatcher);
        uint64_t *results = dispatcher_results(interpreter, job->dispatcher);
        arrput(results, address);
        bool was_loaded;
        free(dispatcher_result_symbol(interpreter, results[0], &was_loaded));
        arrfree(results);
    }
    arrfree(jobs);
    compile_search_clear(&search);
}

/* Returns how many of the four were found. */
static int examine(struct input input)
{
    struct cpython_version version;
    cpython_version_by_number(OLDEST_CPYTHON + take_number(&input, 1) % RELEASES, &version);
    uint64_t code = take_number(&input, 7);
    struct cpython_interpreter interpreter = {&version, MEMORY_BASE, memory_of(&input)};

    examine_dispatcher(&interpreter, code);
    struct cpython_body body = {0};
    cpython_body_read(&interpreter, code, &body);
    REQUIRE(body.is_whole == (cpython_body_digest(&body, version.minor) != 0));
    char *path = cpython_module_string(&interpreter, "linecache", "path");
    use_text(path);
    struct cpython_cell *cells = NULL;
    for (int turn = 0; turn < 2; turn++)
        cpython_cells_update(&interpreter, &cells);
    map_each (cell, cells)
        REQUIRE(strlen(cell->text) == cell->size);
    bool has_name = false;
    struct cpython_thread_asker asker = {1, wants_thread, take_name, &has_name};
    cpython_threading_read(&interpreter, &(struct cpython_threading){0}, &asker);

    int found = has_name + (arrlen(body.constants) > 0) + (path != NULL) + (shlen(cells) > 0);
    cpython_cells_free(cells);
    free(path);
    cpython_body_clear(&body);
    return found;
}

void fuzz(struct input input)
{
    examine(input);
}

static struct cpython_version version;
static uint8_t *memory;

static uint64_t allocate(size_t size)
{
    size = (size + 7) & ~(size_t)7;
    memset(arraddnptr(memory, size), 0, size);
    return MEMORY_BASE + arrlenu(memory) - size;
}

static void set_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy(memory + (address - MEMORY_BASE), bytes, size);
}

static void set(uint64_t address, uint64_t word)
{
    set_bytes(address, &word, sizeof(word));
}

/* `first` is the word after its type: mostly its length. */
static uint64_t object_of(const char *type_name, uint64_t first, size_t size)
{
    uint64_t type = allocate(32 + strlen(type_name) + 1), object = allocate(size);
    set(type + 24, type + 32);
    set_bytes(type + 32, type_name, strlen(type_name));
    set(object + version.layout.object_type, type);
    set(object + version.layout.object_size, first);
    return object;
}

static uint64_t string_of(const char *text)
{
    const struct cpython_layout *at = &version.layout;
    uint64_t object = object_of("str", strlen(text), at->string_ascii_data + strlen(text));
    set(object + at->string_state, (1 | 8 | 16) << at->string_kind_shift);
    set_bytes(object + at->string_ascii_data, text, strlen(text));
    return object;
}

/* The items end with 0. */
static uint64_t tuple_of(const uint64_t *items)
{
    size_t count = 0;
    while (items[count])
        count++;
    uint64_t object = object_of("tuple", count, version.details.tuple_items + 8 * count);
    set_bytes(object + version.details.tuple_items, items, 8 * count);
    return object;
}
#define TUPLE(...) tuple_of((uint64_t[]){__VA_ARGS__, 0})

/* Keys and values in turn. */
static uint64_t dictionary_of(const uint64_t *pairs, size_t count)
{
    uint64_t object = object_of("dict", count, 48), keys = allocate(40 + 24 * count);
    set(object + 32, keys);
    set(keys + 9, 3);
    set(keys + 24, count);
    for (size_t i = 0; i < count; i++)
        set_bytes(keys + 48 + 24 * i, pairs + 2 * i, 16);
    return object;
}

static uint64_t code_object(void)
{
    const struct cpython_details *at = &version.details;
    uint64_t code = object_of("code", 2, version.layout.code_instructions + 4U);
    uint64_t number = object_of("int", -1ULL, 32), set_object = object_of("frozenset", 0, 64);
    set(set_object + 40, set_object + 48);
    set(set_object + 48, number);
    set(code + at->code_names, TUPLE(string_of("print")));
    set(code + at->code_locals[0], TUPLE(string_of("x")));
    set(code + at->code_constants, TUPLE(object_of("float", 1, 24), TUPLE(number, string_of("a")),
                                         set_object, object_of("slice", number, 40)));
    return code;
}

static uint64_t number_of(uint64_t value)
{
    uint64_t object = object_of("int", 2, 32);
    set(object + 24, value >> 30 << 32 | (value & ((1 << 30) - 1)));
    return object;
}

static uint64_t instance_of(const char *type_name, const uint64_t *attributes, size_t count)
{
    uint64_t object = allocate(24), type = allocate(version.details.type_dictionary_offset + 8U);
    set(type + 24, string_of(type_name) + version.layout.string_ascii_data);
    allocate(CPYTHON_TYPE_NAME_SIZE);
    set(type + version.details.type_dictionary_offset, 16);
    set(object + version.layout.object_type, type);
    set(object + 16, dictionary_of(attributes, count));
    return object;
}

static uint64_t dispatcher(void)
{
    uint64_t descriptor = object_of("PythonFunctionDescriptor", string_of("_ZN1m1fB2v1Ed"), 24);
    uint64_t overloads[] = {TUPLE(string_of("float64")), TUPLE(descriptor)};
    uint64_t attributes[] = {string_of("__qualname__"), string_of("f"),
                             string_of("func_code"),    object_of("code", 0, 200),
                             string_of("overloads"),    dictionary_of(overloads, 1)};
    return instance_of("CPUDispatcher", attributes, 3);
}

static uint64_t threading_module(void)
{
    enum {
        ID = 7,
        MUSL_ID = 48
    };
    uint64_t pthread = allocate(MUSL_ID + 8);
    set(pthread, pthread);
    set(pthread + MUSL_ID, ID);
    allocate(720); /* so that glibc's place for the id is empty */
    uint64_t attributes[] = {string_of("_name"), string_of("loader"), string_of("_native_id"),
                             number_of(ID)};
    uint64_t thread = instance_of("Thread", attributes, 2);
    uint64_t active[] = {number_of(pthread), thread};
    uint64_t globals[] = {string_of("_active"), dictionary_of(active, 1)};
    return object_of("module", dictionary_of(globals, 1), 24);
}

void make_seeds(void)
{
    cpython_version_by_number(SEED_RELEASE, &version);
    uint64_t runtime = allocate(version.layout.runtime_interpreters + 8U);
    uint64_t state = allocate(version.details.interpreter_modules + 8U);
    uint64_t lines = TUPLE(string_of("x = 1\n"), string_of("y = 2"));
    uint64_t cell[] = {string_of("<cell>"), TUPLE(lines, object_of("NoneType", 0, 24), lines)};
    uint64_t globals[] = {string_of("cache"), dictionary_of(cell, 1), string_of("path"), lines};
    uint64_t modules[] = {string_of("linecache"),
                          object_of("module", dictionary_of(globals, 2), 24),
                          string_of("threading"), threading_module()};
    set(runtime + version.layout.runtime_interpreters, state);
    set(state + version.details.interpreter_modules, dictionary_of(modules, 2));

    uint64_t of_dispatcher = dispatcher() << 8 | (SEED_RELEASE - OLDEST_CPYTHON);
    uint64_t head = code_object() << 8 | (SEED_RELEASE - OLDEST_CPYTHON);
    uint8_t *seed = NULL;
    put(&seed, &head, sizeof(head));
    put(&seed, memory, arrlenu(memory));
    REQUIRE(examine((struct input){seed, arrlenu(seed)}) == 4);
    add_seed(seed, arrlenu(seed));
    memcpy(seed, &of_dispatcher, sizeof(of_dispatcher));
    add_seed(seed, arrlenu(seed));
    arrfree(seed);
    arrfree(memory);
}
