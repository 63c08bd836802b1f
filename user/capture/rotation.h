/* An endless capture, cut into recordings in one directory. `agent` and `top` both run one. */
#pragma once

#include "capture/capture.h"
#include "capture/retention.h"

struct rotation {
    const char *directory;
    uint64_t period_ns;
    struct shelf_limits limits;
    /* Called with each recording's name as it starts, once the one before it is complete. */
    void (*started)(const char *name, void *context);
    /* Called each second. The calls stop once a few intervals are waiting to be committed. */
    void (*progressed)(void *context);
    void *context;
    void (*tell)(const struct error *news); /* of the retention. Any of the three may be NULL */
    char *path;                             /* of the recording that is being written */
    uint64_t largest;                       /* the size at which it ends early */
    struct retention retention;
};

/*
 * Creates the directory if need be, and takes it for this process and its children. Returns the
 * descriptor that holds it, or -1.
 */
int rotation_claim(const char *directory, struct error *err);

/* Makes room, and sets `path` for the first recording, which the caller creates. */
void rotation_prepare(struct rotation *rotation);

/* In place of capture_run(). `*writer` is always the one in use. `context` is a struct rotation.
 */
int rotation_run(struct capture *capture, struct writer **writer, int stop_fd, void *context,
                 struct error *err);
