#include "capture/frames.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "cpython/binary.h"
#include "numba/classify.h"
#include "numba/names.h"
#include "symbols/cython.h"

static struct frame_row make_frame(const struct frame_namer *namer, struct function_row *function,
                                   bool user, const struct object_frame *debug)
{
    const char *home = debug->function_file, *file = debug->line ? debug->file : NULL;
    bool at_home_is_user = user && (!home || classify_source_is_user(home));
    user = file ? user && classify_source_is_user(file) : at_home_is_user;
    function->source = sources_get(namer->sources, namer->module, home, at_home_is_user);
    function->first_line = debug->function_line;
    return (struct frame_row){
        .function = writer_add_function(namer->writer, function),
        .source = sources_get(namer->sources, namer->module, file, user),
        .line = file ? debug->line : 0,
        .user = user,
        .approximate = debug->approximate,
    };
}

static uint32_t number_definition(const struct frame_namer *namer, const struct numba_name *name,
                                  const struct object_frame *debug)
{
    const char *home = debug->function_file;
    bool wants_text = home && classify_source_is_user(home);
    struct definition seen = {
        .name = name,
        .pid = namer->module->first_pid,
        .path = home,
        .source = sources_get(namer->sources, namer->module, home, wants_text),
        .first_line = debug->function_line,
    };
    /* A file whose text could not be had is the same source as one whose text was not asked for. */
    seen.has_text = seen.source != sources_get(namer->sources, namer->module, home, false);
    return definitions_number(namer->definitions, &seen);
}

static struct frame_row numba_frame(const struct frame_namer *namer, struct numba_name *name,
                                    const struct object_frame *debug)
{
    struct function_row function = {
        .name = name->name,
        .signature = name->signature,
        .kind = KIND_NUMBA,
        .role = name->role,
    };
    function.version = name->user ? number_definition(namer, name, debug) : 0;
    struct frame_row frame = make_frame(namer, &function, name->user, debug);
    numba_name_clear(name);
    return frame;
}

static bool has_function(void *context, const char *name)
{
    const struct frame_namer *namer = context;
    return guarded_has_function(namer->crash, namer->object, name);
}

static struct frame_row native_frame(const struct frame_namer *namer, const char *symbol,
                                     struct native_class class, const struct object_frame *debug)
{
    bool is_jit = namer->module->kind == MODULE_JIT_OBJECT;
    char *signature, *name = guarded_demangle(namer->crash, symbol, &signature);
    char *in_pyx = cython_name(name, &(struct symbol_asker){has_function, (void *)namer});
    /* Line directives run on into the helpers, which would get lines that are not theirs. */
    const struct object_frame none = {0};
    if (cython_is_helper(name)) {
        class.user = false;
        debug = &none;
    }
    struct function_row function = {
        .name = in_pyx ? in_pyx : name,
        .signature = in_pyx ? NULL : signature,
        .kind = is_jit ? KIND_JIT : KIND_NATIVE,
        .role = class.role,
        .object = is_jit ? NULL : namer->module->name,
    };
    struct frame_row frame = make_frame(namer, &function, class.user, debug);
    free(in_pyx);
    free(name);
    free(signature);
    return frame;
}

static struct frame_row perf_map_frame(const struct frame_namer *namer)
{
    const struct object_frame none = {0};
    struct numba_name numba;
    if (numba_name_parse_perf_map(namer->module->name, &numba))
        return numba_frame(namer, &numba, &none);
    struct function_row function = {
        .name = namer->module->name, .kind = KIND_JIT, .role = ROLE_NATIVE};
    return make_frame(namer, &function, true, &none);
}

static struct frame_row python_frame(const struct frame_namer *namer, uint32_t line)
{
    const struct module *module = namer->module;
    struct native_class class = classify_python(module->source, module->name);
    struct function_row function = {.name = module->name, .kind = KIND_PYTHON, .role = class.role};
    struct object_frame place = {
        .function_file = module->source,
        .function_line = module->first_line,
        .file = module->source,
        .line = line,
    };
    return make_frame(namer, &function, class.user, &place);
}

/* Code with no symbol is named by where its function starts, or else by its binary alone. */
static char *name_symbol(const struct frame_namer *namer, uint64_t address, bool *is_named)
{
    struct object_symbol symbol;
    const char *binary = path_name(namer->module->name);
    bool found = guarded_find_symbol(namer->crash, namer->object, address, &symbol);
    *is_named = found && symbol.name;
    if (*is_named)
        return xstrdup(symbol.name);
    if (found && namer->module->kind != MODULE_JIT_OBJECT)
        return xasprintf("%s+0x%" PRIx64, binary, symbol.start);
    return binary[0] == '[' ? xstrdup(binary) : xasprintf("[%s]", binary);
}

size_t frames_at(const struct frame_namer *namer, uint64_t address,
                 struct frame_row frames[MAX_INLINED])
{
    const struct module *module = namer->module;
    if (module->kind == MODULE_PERF_MAP_ENTRY || module->kind == MODULE_PYTHON_CODE) {
        frames[0] = module->kind == MODULE_PYTHON_CODE ? python_frame(namer, (uint32_t)address)
                                                       : perf_map_frame(namer);
        return 1;
    }

    bool is_named, is_jit = module->kind == MODULE_JIT_OBJECT;
    char *symbol = name_symbol(namer, address, &is_named);
    struct native_class class = {ROLE_NATIVE, true};
    if (!is_jit) {
        char *signature,
            *name = is_named ? guarded_demangle(namer->crash, symbol, &signature) : NULL;
        class = classify_native(module->name, name,
                                module->cpython && cpython_binary_owns(module->cpython, address));
        if (name)
            free(signature);
        free(name);
    }

    /* A runtime's lines are never charged, and its DWARF can take tens of megabytes to read. */
    struct object_frame debug[MAX_INLINED] = {0};
    size_t count =
        class.user ? guarded_find_frames(namer->crash, namer->object, address, debug, MAX_INLINED)
                   : 0;
    if (!count)
        debug[count++] = (struct object_frame){0};
    for (size_t i = 0; i < count; i++) {
        const char *own = debug[i].linkage_name ? debug[i].linkage_name : debug[i].name;
        const char *name = !own || (i == 0 && is_named && is_jit) ? symbol : own;
        struct numba_name numba;
        if (is_jit && numba_name_parse(name, debug[i].name, &numba))
            frames[i] = numba_frame(namer, &numba, &debug[i]);
        else
            frames[i] = native_frame(namer, name, class, &debug[i]);
    }
    /* Cython's wrapper of a function has the name of the body that was inlined into it. */
    if (count > 1 && frames[0].function == frames[1].function && strstr(symbol, "__pyx_pw_"))
        memmove(frames, frames + 1, --count * sizeof(*frames));
    free(symbol);
    return count;
}
