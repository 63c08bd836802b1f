#include "report/exports.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/plain_text.h"

char *export_text(const char *bytes)
{
    return bytes ? plain_text(bytes, strlen(bytes)) : xstrdup("");
}

char *export_function_name(const struct function_row *function)
{
    const char *name = *function->name ? function->name : "[unknown]";
    char *raw =
        function->signature ? xasprintf("%s(%s)", name, function->signature) : xstrdup(name);
    char *plain = export_text(raw);
    free(raw);
    return plain;
}
