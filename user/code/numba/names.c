/* Decides what each of Numba's symbols is: the user's function, a wrapper, or one of its helpers.
 */
#include "code/numba/names.h"

#include <ctype.h>
#include <string.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/numba/names_mangling.h"

#define PYTHON_WRAPPER " [python wrapper]"
#define CFUNC_WRAPPER " [cfunc wrapper]"
#define FINALIZER " [finalizer]"
#define PARALLEL_LOOP "<parallel loop "
#define STENCIL "<stencil "
#define PARALLEL_LAUNCH "<parallel launch>"

/* Numba 0.56 reaches many of its own implementations through functions that it makes with exec. */
#define OVERLOAD_GLUE "<dynamic>.jit_wrapper_"

/* Line tables wrap each library call in an inlined frame of this module (library_calls.py). */
#define CALLED_MODULE "numba.called."

/* What numba.pycc calls the wrapper of a function that it exports. */
#define EXPORTED_METHOD "._pycc_method_"

/* What multiprocessing calls the main script in the workers that it spawns. */
#define SPAWNED_SCRIPT "__mp_main__."

static const char *after(const char *text, const char *prefix)
{
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return true;
    return false;
}

/* What Numba writes straight in LLVM's language, unmangled. */
static bool is_runtime(const char *symbol)
{
    static const char *const prefixes[] = {
        "NRT_",   "nrt_",   "numba_",        ".numba",         "_numba_", "__numba_",
        ".dtor.", "_Dtor.", "__excinfo_unw", ".NumbaFunction", NULL,
    };
    return starts_with_any(symbol, prefixes);
}

/* What a jitclass generates to reach its members from Python. */
static bool is_class_glue(const char *name)
{
    static const char *const glue[] = {"<dynamic>.ctor", "<dynamic>.method", "<dynamic>.accessor",
                                       "<dynamic>.mutator"};
    for (size_t i = 0; i < COUNT_OF(glue); i++)
        if (strcmp(name, glue[i]) == 0)
            return true;
    return false;
}

bool numba_name_may_hold_user_code(const struct numba_name *name)
{
    return name->user || is_class_glue(name->name);
}

static bool is_users(const char *name)
{
    static const char *const libraries[] = {
        "numba.", "numpy.", "np.", OVERLOAD_GLUE, ARRAY_EXPRESSION, PARALLEL_LAUNCH, NULL,
    };
    return !is_class_glue(name) && !starts_with_any(name, libraries);
}

/* Takes ownership of both strings. */
static void set_name(struct numba_name *name, char *text, char *signature)
{
    const char *in_spawned_script = after(text, SPAWNED_SCRIPT);
    if (in_spawned_script) {
        char *usual = xasprintf("__main__.%s", in_spawned_script);
        free(text);
        text = usual;
    }
    numba_name_clear(name);
    name->name = text;
    name->signature = signature;
    name->role = ROLE_NUMBA;
    name->user = is_users(text);
}

static void mark(struct numba_name *name, const char *suffix, enum function_role role)
{
    char *marked = xasprintf("%s%s", name->name, suffix);
    free(name->name);
    name->name = marked;
    name->role = role;
    name->user = false;
}

/* Renames a function that Numba generated from a piece of another. False for any other. */
static bool name_generated(struct numba_name *name)
{
    static const char parfor[] = ".__numba_parfor_gufunc_", stencil[] = ".__numba_stencil_";
    const char *last = strrchr(name->name, '.');
    if (!last)
        return false;
    /* The first two keep their number: it is all that tells one from the next. */
    if (starts_with(last, parfor))
        set_name(name, xasprintf(PARALLEL_LOOP "%s>", last + strlen(parfor)), NULL);
    else if (starts_with(last, stencil))
        set_name(name, xasprintf(STENCIL "%s>", last + strlen(stencil)), NULL);
    else if (starts_with(last, ".__numba_array_expr_"))
        set_name(name, xstrdup(ARRAY_EXPRESSION), NULL);
    else
        return false;
    return true;
}

static bool is_generator_step(const struct demangled *parts)
{
    return ends_with(parts->name, ".next") && parts->signature &&
           strstr(parts->signature, " generator(");
}

static bool parse_mangled(const char *symbol, struct numba_name *name)
{
    struct demangled parts;
    if (!numba_demangle(symbol, &parts))
        return false;
    bool is_numbas = parts.counted || is_generator_step(&parts);
    set_name(name, parts.name, parts.signature);
    name->counter = parts.counter;
    if (!is_numbas)
        numba_name_clear(name);
    return is_numbas;
}

/* Numba's own debug information gives a bare qualname, which says less than the symbol does. */
static void apply_called_name(struct numba_name *name, const char *debug_name)
{
    if (!*debug_name || !starts_with(name->name, "numba."))
        return;
    if (starts_with(name->name, CALLED_MODULE) ||
        (strchr(debug_name, '.') && !strchr(debug_name, '<'))) {
        set_name(name, xstrndup(debug_name, NUMBA_SYMBOL_LIMIT), NULL);
        name->user = false;
    }
}

static bool parse_function(const char *symbol, const char *debug_name, struct numba_name *name)
{
    if (!parse_mangled(symbol, name))
        return false;
    if (starts_with(name->name, "cpython.")) {
        set_name(name, xstrdup(name->name + strlen("cpython.")), xstrdup(name->signature));
        name_generated(name);
        mark(name, PYTHON_WRAPPER, ROLE_DISPATCH);
        return true;
    }
    name_generated(name);
    /* Line tables name a piece of a function, such as a parallel loop, by that function's symbol.
     */
    struct numba_name owner = {0};
    if (debug_name && strcmp(name->name, ARRAY_EXPRESSION) != 0 &&
        parse_mangled(debug_name, &owner)) {
        numba_name_clear(name);
        *name = owner;
    } else if (debug_name) {
        apply_called_name(name, debug_name);
    }
    return true;
}

static bool parse_marked(const char *symbol, const char *suffix, enum function_role role,
                         struct numba_name *name)
{
    if (!symbol || !parse_function(symbol, NULL, name))
        return false;
    mark(name, suffix, role);
    return true;
}

bool numba_name_parse(const char *symbol, const char *debug_name, struct numba_name *name)
{
    *name = (struct numba_name){0};
    if (parse_marked(after(symbol, "cfunc."), CFUNC_WRAPPER, ROLE_DISPATCH, name) ||
        parse_marked(after(symbol, "finalize_"), FINALIZER, ROLE_NUMBA, name))
        return true;
    if (starts_with(symbol, EXPORTED_METHOD)) {
        set_name(name, xstrndup(after(symbol, EXPORTED_METHOD), NUMBA_SYMBOL_LIMIT), NULL);
        mark(name, PYTHON_WRAPPER, ROLE_DISPATCH);
        return true;
    }
    if (starts_with(symbol, ".kernel.")) {
        set_name(name, xstrdup(PARALLEL_LAUNCH), NULL);
        return true;
    }
    if (is_runtime(symbol)) {
        set_name(name, xstrndup(symbol, NUMBA_SYMBOL_LIMIT), NULL);
        name->user = false;
        return true;
    }
    /* LLVM inlines a kernel into its ufunc loop, so the loop is where the user's code runs. */
    const char *kernel = after(symbol, "__ufunc__.");
    if (!kernel)
        kernel = after(symbol, "__gufunc__.");
    return parse_function(kernel ? kernel : symbol, debug_name, name);
}

/* "module.f.<locals>.g", with none of the colons, slashes and spaces of other runtimes' names. */
static bool is_dotted_name(const char *text, size_t length)
{
    static const char *const java[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c < 0x80 && !isalnum(c) && !strchr("_.<>", c))
            return false;
    }
    return memchr(text, '.', length) && !starts_with_any(text, java);
}

static bool is_java_signature(const char *signature)
{
    static const char *const primitives[] = {"int",  "long",  "double", "float",
                                             "char", "short", "byte",   "boolean"};
    size_t length = strcspn(signature, ",[");
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (strlen(primitives[i]) == length && starts_with(signature, primitives[i]))
            return true;
    return starts_with(signature, "java.") || starts_with(signature, "Ljava/");
}

/* Checks that `name`, just split from an entry, is one that we print, and restores its role. */
static bool classify_formatted(struct numba_name *name)
{
    static const char *const generated[] = {PARALLEL_LOOP, STENCIL, ARRAY_EXPRESSION,
                                            PARALLEL_LAUNCH, NULL};
    static const char *const suffixes[] = {PYTHON_WRAPPER, CFUNC_WRAPPER, FINALIZER};
    size_t length = strlen(name->name);
    bool marked = false;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!ends_with(name->name, suffixes[i]))
            continue;
        marked = true;
        length -= strlen(suffixes[i]);
        name->role = strcmp(suffixes[i], FINALIZER) == 0 ? ROLE_NUMBA : ROLE_DISPATCH;
        name->user = false;
    }
    if (starts_with_any(name->name, generated))
        return true;
    if (!is_dotted_name(name->name, length))
        return false;
    if (name->signature)
        return !is_java_signature(name->signature);
    return marked || !name->user;
}

bool numba_name_parse_perf_map(const char *entry, struct numba_name *name)
{
    *name = (struct numba_name){0};
    size_t length = strnlen(entry, NUMBA_SYMBOL_LIMIT), head = strcspn(entry, "(");
    /* A module of the user's may be called numba_tools, which starts as the runtime's names do. */
    bool is_call = head < length && is_dotted_name(entry, strcspn(entry, "( ")) &&
                   entry[0] != '.' && !starts_with(entry, "_Dtor.");
    if (!is_call && numba_name_parse(entry, NULL, name))
        return true;
    if (length == NUMBA_SYMBOL_LIMIT || (head < length && entry[length - 1] != ')'))
        return false;
    set_name(name, xstrndup(entry, head),
             head < length ? xstrndup(entry + head + 1, length - head - 2) : NULL);
    if (classify_formatted(name))
        return true;
    numba_name_clear(name);
    return false;
}

char *numba_name_format(const struct numba_name *name)
{
    return name->signature ? xasprintf("%s(%s)", name->name, name->signature) : xstrdup(name->name);
}

void numba_name_clear(struct numba_name *name)
{
    free(name->name);
    free(name->signature);
    name->name = name->signature = NULL;
}
