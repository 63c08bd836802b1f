/*
 * A name is a prefix, each scope with its length, and the function. A `def` has a number that is
 * not a length: its body's is even and left out if 0, and its wrapper's is the next.
 *
 *   __pyx_pw_3pkg_3mod_5Class_3get_x    pkg.mod.Class.get_x, which unpacks the arguments
 *   __pyx_pf_3pkg_3mod_5Class_2get_x    its body
 *   __pyx_f_3pkg_3mod_helper            a `cdef` function
 */
#include "code/symbols/cython.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/containers.h"
#include "base/strings.h"

#define WRAPPER "__pyx_pw_"
#define BODY "__pyx_pf_"
#define MODULE_BODY "__pyx_pymod_exec_"
#define FUSED "__pyx_fuse_"
#define DIGITS "0123456789"

static const struct form {
    const char *prefix;
    bool always_numbered;
} forms[] = {
    {WRAPPER, true},
    {BODY, false},
    {"__pyx_f_", false},
    {"__pyx_gb_", true},
    {"__pyx_lambda_funcdef_", false},
};

/* The copy of a function for one choice of its fused types has a second prefix. */
static const char *skip_fused(const char *text)
{
    if (!starts_with(text, FUSED))
        return text;
    text += strlen(FUSED);
    while (isdigit((unsigned char)text[0]) || (text[0] == '_' && isdigit((unsigned char)text[1])))
        text++;
    return text;
}

static const struct form *find_form(const char *symbol)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (starts_with(symbol, forms[i].prefix))
            return &forms[i];
    }
    return NULL;
}

/* Whether there is a function like the one whose number is at `last`, with that number changed. */
static bool has_partner(const struct symbol_asker *asker, const char *prefix, const char *scopes,
                        const char *last, int change)
{
    char *name;
    unsigned long number = strtoul(last, &name, 10) + (unsigned long)change;
    int length = (int)(last - scopes);
    char *partner = number ? xasprintf("%s%.*s%lu%s", prefix, length, scopes, number, name)
                           : xasprintf("%s%.*s%s", prefix, length, scopes, name);
    bool found = asker->has(asker->context, partner);
    free(partner);
    return found;
}

/* What follows the scope at `text`, or NULL if it is the function: "4load_x" could be either. */
static const char *after_scope(const struct form *form, const struct symbol_asker *asker,
                               const char *scopes, const char *text)
{
    const char *name = text + strspn(text, DIGITS);
    size_t length = name > text ? strtoul(text, NULL, 10) : 0;
    if (!length || length >= strlen(name) || name[length] != '_' || !name[length + 1])
        return NULL;
    const char *rest = name + length + 1;
    if (isdigit((unsigned char)rest[0]))
        return rest;
    bool is_body = strcmp(form->prefix, BODY) == 0;
    bool is_number = form->always_numbered ||
                     (is_body && text > scopes && has_partner(asker, WRAPPER, scopes, text, 1));
    return is_number ? NULL : rest;
}

static char *join_scopes(const struct form *form, const char *scopes,
                         const struct symbol_asker *asker)
{
    char *path = xcalloc(strlen(scopes) + 1, 1), *end = path;
    const char *text = scopes;
    for (const char *rest; (rest = after_scope(form, asker, scopes, text)); text = rest) {
        const char *name = text + strspn(text, DIGITS);
        end = mempcpy(end, name, (size_t)(rest - name));
        end[-1] = '.';
    }
    bool wraps = strcmp(form->prefix, WRAPPER) == 0 && has_partner(asker, BODY, scopes, text, -1);
    char *name = xasprintf("%s%s%s", path, skip_fused(text + strspn(text, DIGITS)),
                           wraps ? " [python wrapper]" : "");
    free(path);
    return name;
}

char *cython_name(const char *symbol, const struct symbol_asker *asker)
{
    symbol = skip_fused(symbol);
    const struct form *form = find_form(symbol);
    if ((!form && !starts_with(symbol, MODULE_BODY)) || strchr(symbol, '@'))
        return NULL;
    const char *start = symbol + strlen(form ? form->prefix : MODULE_BODY);
    char *scopes = xstrndup(start, strcspn(start, ".")); /* the compiler adds such as .isra.0 */
    char *name = form ? join_scopes(form, scopes, asker) : xasprintf("%s.<module>", scopes);
    free(scopes);
    return name;
}

bool cython_is_helper(const char *symbol)
{
    symbol = skip_fused(symbol);
    return starts_with(symbol, "__Pyx_") || (starts_with(symbol, "__pyx_") && !find_form(symbol) &&
                                             !starts_with(symbol, MODULE_BODY));
}
