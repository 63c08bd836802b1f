#include "report/reading/public_calls.h"

#include <ctype.h>

#include "base/containers.h"
#include "code/numba/classify.h"
#include "report/reading/signs.h"

/* Decorators are not stacked deeper than this. */
enum {
    DEEPEST_CALL = 8
};

static const char *const public_numpy_modules[] = {"linalg", "fft", "ma", "random", "testing"};

#define NUMPY_METHOD "array_"
#define CYTHON_WRAPPER " [python wrapper]"

static bool is_glue(const struct function_row *function)
{
    return signs_of(function) & SIGN_GLUE;
}

static const char *installed_path(const struct profile *profile,
                                  const struct function_row *function)
{
    return classify_installed_path(function->object ?: profile->sources[function->source].path);
}

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The dotted name with which `text` calls `name`, such as "pd.read_csv"; or NULL. */
static char *spelling(const char *text, const char *name)
{
    size_t length = strcspn(name, " ");
    for (const char *at = text; at && length && (at = memmem(at, strlen(at), name, length)); at++) {
        if (at[length] != '(' || (at > text && is_word(at[-1])))
            continue;
        const char *start = at;
        while (start > text && (is_word(start[-1]) || start[-1] == '.'))
            start--;
        start += *start == '.';
        return xstrndup(start, (size_t)(at - start) + length);
    }
    return NULL;
}

/* What `text` calls, if that is all that it does, as in "y = np.sin(x)"; or else NULL. */
static char *only_call(const char *text)
{
    const char *open = text ? strchr(text, '(') : NULL, *start = open;
    size_t code = text ? strcspn(text, "#") : 0;
    if (!open || open >= text + code || strcspn(text, "+-*/%@[<>&|^~") < code ||
        memchr(open + 1, '(', code - (size_t)(open + 1 - text)))
        return NULL;
    while (start > text && (is_word(start[-1]) || start[-1] == '.'))
        start--;
    return start < open ? xstrndup(start, (size_t)(open - start)) : NULL;
}

/* NumPy's C code has array_sort for ndarray.sort, and array_asarray for np.asarray. */
static const char *own_name(const struct function_row *function)
{
    const char *dot = strrchr(function->name, '.');
    if (function->kind == KIND_NATIVE && starts_with(function->name, NUMPY_METHOD))
        return function->name + strlen(NUMPY_METHOD);
    return dot ? dot + 1 : function->name;
}

static bool is_wrapper(const struct function_row *function)
{
    return function->kind == KIND_PYTHON &&
           (strstr(function->name, "<locals>") || ends_with(function->name, ".wrapper") ||
            starts_with(function->name, "contextlib."));
}

size_t public_call_find(const struct profile *profile, const uint32_t *callees, size_t count,
                        const char *text)
{
    size_t first = SIZE_MAX, wrapper = SIZE_MAX;
    for (size_t i = 0; i < count && i < DEEPEST_CALL; i++) {
        const struct function_row *function = frame_function(profile, callees[i]);
        if (function->kind == KIND_KERNEL)
            break;
        if (is_glue(function))
            continue;
        bool wraps = is_wrapper(function);
        char *spelt = wraps ? NULL : spelling(text, own_name(function));
        free(spelt);
        if (spelt || (!wraps && wrapper == SIZE_MAX))
            return i;
        if (!wraps && first == SIZE_MAX && function->kind == KIND_PYTHON)
            first = i;
        if (wrapper == SIZE_MAX)
            wrapper = i;
    }
    return first != SIZE_MAX ? first : wrapper != SIZE_MAX ? wrapper : 0;
}

/* An extension's name in Python, such as "pandas._libs.algos", from its path. */
static char *extension_name(const char *installed)
{
    char *name = xstrndup(installed, (size_t)(path_name(installed) - installed) +
                                         strcspn(path_name(installed), "."));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

/* "Class.method" at the end of a dotted name, or NULL. Modules are named in lower case. */
static const char *method_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *before = dot ? memrchr(name, '.', (size_t)(dot - name)) : NULL;
    return before && isupper((unsigned char)before[1 + strspn(before + 1, "_")]) ? before + 1
                                                                                 : NULL;
}

/* Packages define a function in a private module, and offer it in the public one above that. */
static char *function_name(const char *name)
{
    const char *own = strrchr(name, '.');
    if (starts_with(name, "numpy.")) {
        const char *module = name + strlen("numpy.");
        size_t length = strcspn(module, ".");
        for (size_t i = 0; i < COUNT_OF(public_numpy_modules); i++)
            if (strlen(public_numpy_modules[i]) == length &&
                starts_with(module, public_numpy_modules[i]))
                return xasprintf("np.%s%s", public_numpy_modules[i], own);
        return own[1] == '_' ? xstrdup(name) : xasprintf("np%s", own);
    }
    const char *end = strchr(name, '.');
    while (end != own && end[1] != '_' && !starts_with(end, ".core."))
        end = strchr(end + 1, '.');
    return own[1] == '_' ? xstrdup(name) : xasprintf("%.*s%s", (int)(end - name), name, own);
}

static char *name_in_package(const char *name, const char *spelt)
{
    const char *method = method_of(name);
    /* np.random's functions are the methods of one hidden object. */
    if (method && starts_with(name, "numpy.random.mtrand.") && !strstr(method, "._") &&
        (!spelt || strstr(spelt, "random.")))
        return spelt ? xstrdup(spelt) : function_name(name);
    if (method)
        return xstrdup(method);
    if (spelt)
        return xstrdup(spelt);
    return strchr(name, '.') && !strpbrk(name, "<:") ? function_name(name) : xstrdup(name);
}

/* Then an extension that the line reaches directly is doing something else, such as freeing. */
static bool is_written_in_python(const struct profile *profile, const char *call)
{
    const char *dot = strrchr(call, '.'), *name = dot ? dot + 1 : call;
    array_each (function, profile->functions)
        if (function->row.kind == KIND_PYTHON && strcmp(own_name(&function->row), name) == 0)
            return true;
    return false;
}

static char *name_of_unnamed(const struct profile *profile, const char *installed, const char *text)
{
    char *call = only_call(text);
    if (call && !is_written_in_python(profile, call))
        return call;
    free(call);
    return extension_name(installed);
}

char *public_call_name(const struct profile *profile, const struct function_row *function,
                       const char *text)
{
    const char *installed = installed_path(profile, function);
    if (function->kind == KIND_NUMBA || !installed)
        return xstrdup(function->name);
    /* One such function serves every ufunc, or every method that it decorates. */
    if (ends_with(function->name, "_fastcall") || is_wrapper(function))
        return only_call(text) ?: xstrdup(function->name);
    if (function_is_unnamed(function) || is_glue(function) ||
        ends_with(function->name, "_vectorcall"))
        return name_of_unnamed(profile, installed, text);
    size_t length = strlen(function->name);
    char *name = xstrndup(function->name, ends_with(function->name, CYTHON_WRAPPER)
                                              ? length - strlen(CYTHON_WRAPPER)
                                              : length);
    char *spelt = spelling(text, own_name(function));
    /* A C function's name has dots only before a suffix of the compiler's, such as .isra.0. */
    bool is_dotted =
        function->kind == KIND_PYTHON || strncmp(name, installed, strcspn(name, ".")) == 0;
    char *result = is_dotted ? name_in_package(name, spelt) : xstrdup(spelt ?: name);
    free(spelt);
    free(name);
    return result;
}
