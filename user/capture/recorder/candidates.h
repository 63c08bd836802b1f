/* The paths that the file name in a Python code object may stand for. */
#pragma once

#include "capture/recorder/doubt.h"

struct candidate {
    char *path;
    enum doubt doubt; /* that comes of having to guess */
};

/*
 * Likeliest first, as a growing array. Only a certain one may lead to no file. `launched_in` is the
 * directory in which jitline started the program, or NULL.
 */
struct candidate *candidates_list(struct broker *broker, struct texts *texts,
                                  const struct module *module, const char *launched_in);
void candidates_free(struct candidate *candidates);
