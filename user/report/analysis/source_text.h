/* The lines of a profile's source files, decoded when first asked for. */
#pragma once

#include "profile/profile.h"
#include "source/lines.h"

struct source_texts;

struct source_texts *source_texts_new(const struct profile *profile);
void source_texts_free(struct source_texts *texts);

/* It has no lines if the recording holds none of the file's text. */
const struct source_lines *source_texts_get(struct source_texts *texts, uint32_t source);

enum tab_style {
    TABS_KEPT,
    TABS_EXPANDED
};

/* As plain text, for the caller to free. NULL if there is no such line. */
char *source_line_plain(struct source_texts *texts, uint32_t source, uint32_t line,
                        enum tab_style tabs);
