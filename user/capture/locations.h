/* Turns sites into the recording's locations, once for each distinct address. */
#pragma once

#include "process/module.h"
#include "profile/writer.h"
#include "recovery/lines.h"

struct locations;

struct locations *locations_new(struct broker *broker, struct writer *writer);
void locations_free(struct locations *locations);

uint32_t locations_get(struct locations *locations, struct site site);

/* Where to charge a sample that interrupted user code at `site`: see symbols/skid.h. */
struct site locations_correct_skid(struct locations *locations, struct site site);

/* Gives lines to the module's locations, earlier ones too. A second call for it does nothing. */
void locations_add_lines(struct locations *locations, const struct module *module,
                         const struct recovered_lines *lines);

/* Notes the parsers that crashed, and gives back what memory it can. Call it after each batch. */
void locations_trim(struct locations *locations);

void locations_forget(struct locations *locations, const struct module *module);
