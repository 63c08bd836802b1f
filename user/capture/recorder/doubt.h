/* Whether the file that is at a path now may not be the one that a module was made from. */
#pragma once

#include "capture/recorder/texts.h"
#include "process/module.h"

enum doubt {
    DOUBT_NONE,
    DOUBT_SLIGHT,  /* nothing says that it is not, but its times cannot vouch for it */
    DOUBT_SERIOUS, /* it, or something on the way to it, has changed */
};

/* `reading` is what was found at `path`, and has a text. */
enum doubt doubt_of(struct broker *broker, const struct module *module, const char *path,
                    const struct reading *reading);

static inline enum doubt doubt_worse(enum doubt a, enum doubt b)
{
    return a > b ? a : b;
}
