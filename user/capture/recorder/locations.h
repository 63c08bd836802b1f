/* Turns sites into the recording's locations, once for each distinct address. */
#pragma once

#include "capture/recorder/originals.h"
#include "profile/writer.h"

struct locations;

struct locations *locations_new(struct broker *broker, struct originals *originals,
                                struct writer *writer);
void locations_free(struct locations *locations);

uint32_t locations_get(struct locations *locations, struct site site);

/* Where to charge a sample that interrupted user code at `site`: see code/machine/skid.h. */
struct site locations_correct_skid(struct locations *locations, struct site site);

/* These three answer a struct call_namer: see capture/calls/counter.h. */
uint64_t locations_find_entry(struct locations *locations, struct site site);
uint32_t locations_of_entry(struct locations *locations, struct site entry, uint64_t *prologue_end);
uint64_t locations_find_call(struct locations *locations, struct site caller, uint64_t entry);

/* Gives lines to the module's locations, earlier ones too. A second call for it does nothing. */
void locations_add_lines(struct locations *locations, const struct module *module,
                         const struct recovered_lines *lines);

/* Gives a site of a MODULE_UNNAMED the frames of another, if it has a location. */
void locations_rename(struct locations *locations, struct site unnamed, struct site named);

/* Call it before each commit. Writes text and notes, and gives back what memory it can. */
void locations_flush(struct locations *locations);

void locations_forget(struct locations *locations, const struct module *module);

/* Counts samples of a stack of locations, root first, for the source file that pays. */
void locations_count(struct locations *locations, const uint32_t *stack, size_t depth,
                     uint64_t samples);
