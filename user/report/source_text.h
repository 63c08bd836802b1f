/* The lines of a profile's source files, decoded when first asked for. */
#pragma once

#include "profile/profile.h"

struct source_texts;

struct source_texts *source_texts_new(const struct profile *profile);
void source_texts_free(struct source_texts *texts);

/* 0 if the recording does not hold the file's text. */
uint32_t source_line_count(struct source_texts *texts, uint32_t source);

/* A line without its ending, in UTF-8 unless the file is broken. NULL if there is no such line. */
const char *source_line_raw(struct source_texts *texts, uint32_t source, uint32_t line,
                            size_t *size);

enum tab_style {
    TABS_KEPT,
    TABS_EXPANDED
};

/* As plain text, for the caller to free. NULL if there is no such line. */
char *source_line_plain(struct source_texts *texts, uint32_t source, uint32_t line,
                        enum tab_style tabs);
