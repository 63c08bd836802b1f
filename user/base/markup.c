#include "base/markup.h"

#include <stdlib.h>
#include <string.h>

#include "base/plain_text.h"

void markup_put_text(FILE *out, const char *text, size_t size)
{
    char *plain = plain_text(text, size);
    for (const char *at = plain; *at; at++) {
        if (strchr("&<>\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
    free(plain);
}
