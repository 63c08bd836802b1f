/* Writes a profile that is in memory, such as several recordings read as one, to a single file. */
#pragma once

#include "profile/profile.h"
#include "profile/writer.h"

/* Keeps a previous recording as `path`.old, and replaces nothing else. */
int profile_save(const struct profile *profile, const char *path, struct error *err);

/* Which rows to write, by id. A row that is kept refers only to others that are. */
struct kept_rows {
    bool *containers, *processes, *threads, *sources, *mappings, *functions, *codes, *locations,
        *stacks;
};

/* Those that the profile's samples and other measurements lead to. */
struct kept_rows kept_rows_of(const struct profile *profile);
void kept_rows_clear(struct kept_rows *kept);

enum text_extent {
    TEXT_OF_LINES,     /* those of the frames */
    TEXT_OF_FUNCTIONS, /* also their whole functions, and the lines of the machine code */
};

/* Leaves out of each source's text the lines that the kept rows have no use for. */
void profile_cut_texts(struct profile *profile, const struct kept_rows *kept,
                       enum text_extent extent);

/* Adds those rows, in their order, and all notes, intervals and measurements. */
void profile_write(const struct profile *profile, const struct kept_rows *kept,
                   struct writer *writer);
