#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct error *err, const char *format, ...)
{
    if (!err)
        return -1;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    err->remedy[0] = '\0';
    return -1;
}

int error_set_errno(struct error *err, const char *format, ...)
{
    if (!err)
        return -1;
    int cause = errno;
    char what[sizeof(err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    error_set(err, "%s: %s", what, strerror(cause));
    errno = cause;
    return -1;
}

int error_remedy(struct error *err, const char *format, ...)
{
    if (!err)
        return -1;
    va_list args;
    va_start(args, format);
    vsnprintf(err->remedy, sizeof(err->remedy), format, args);
    va_end(args);
    return -1;
}
