/* The source files of one recording. Of each, only the lines that a report can show are stored. */
#pragma once

#include "capture/recorder/originals.h"
#include "profile/writer.h"

struct sources;

struct sources *sources_new(struct originals *originals, struct writer *writer);
void sources_free(struct sources *sources);

/* Where some of a module's code came from. */
struct source_use {
    struct module *module;
    const char *path; /* as the module has it; may be NULL */
    bool is_users;    /* other code gets its text only if its module wants it */
};

/* Its row, or 0 if it has no path. Notes why, if it should have text and has none. */
uint32_t sources_get(struct sources *sources, struct source_use use);

/* Notes name the files that pay for most samples. */
void sources_count(struct sources *sources, uint32_t source, uint64_t samples);

bool sources_have_text(struct sources *sources, uint32_t source);

/* These add to the text of the row that sources_get() gave for `use`. */
void sources_keep_line(struct sources *sources, struct source_use use, uint32_t source,
                       uint32_t line);
void sources_keep_function(struct sources *sources, struct source_use use,
                           const struct function_row *function);

/* Writes the text and notes that were added. Call it before each commit, and before
 * originals_turn(). */
void sources_flush(struct sources *sources);
