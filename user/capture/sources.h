/* Source files for the recording. Text is kept only if it can be what the code was made from. */
#pragma once

#include "process/module.h"
#include "profile/writer.h"
#include "recovery/lines.h"

struct sources;

struct sources *sources_new(struct broker *broker, struct writer *writer);
void sources_free(struct sources *sources);

/* The source at `path` in the module's view; 0 for NULL. Only the user's code gets its text. */
uint32_t sources_get(struct sources *sources, const struct module *module, const char *path,
                     bool with_text);

/* Says which texts the module's code was compiled from. Other files are judged by their age. */
void sources_expect(struct sources *sources, const struct module *module,
                    const struct source_checksum *checksums, size_t count);

void sources_forget(struct sources *sources, const struct module *module);
