#include "agent/protocol.h"

#include <stdlib.h>

#include "base/plain_text.h"

enum {
    LONGEST_REASON = 300
};

void answer_describe(long status, const void *reason, size_t size, struct error *err)
{
    const char *bytes = reason;
    size_t length = 0;
    while (length < size && length < LONGEST_REASON && bytes[length] != '\r' &&
           bytes[length] != '\n')
        length++;
    char *text = plain_text(length ? bytes : "", length);
    error_set(err, "the server answered %ld%s%s", status, *text ? ": " : "", text);
    free(text);
}
