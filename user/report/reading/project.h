/*
 * Tells the project's code from the packages and libraries that it uses. A recording says only
 * which frames are no runtime's; the rest is decided here, from paths and from how each process
 * was started. docs/reference/reports.md gives the rules.
 */
#pragma once

#include "report/reading/frames.h"

struct project;

/* `mine` is an stb_ds array of the globs that add to the project. */
struct project *project_new(const struct profile *profile, const char **mine);
void project_free(struct project *project);

/* Processes that have the same number have the same project. */
uint64_t project_number(const struct project *project, uint32_t process);

/* Fills in an enum standing for each frame of one of the process's stacks. */
void project_place(const struct project *project, uint32_t process, const uint32_t *frames,
                   size_t depth, uint8_t *standings);

/* Whether a Python function that may have no frame is the project's, in that process. */
bool project_has_function(struct project *project, uint32_t process, const char *name,
                          const char *path);

/* Whether a glob of --mine matches any code in the profile. */
bool project_glob_is_used(const struct profile *profile, const char *glob);
