/* The recording thread: names the addresses of each batch, which can be slow, and writes it. */
#pragma once

#include "capture/calls/sightings.h"
#include "capture/recorder/batch.h"
#include "capture/recorder/originals.h"
#include "capture/recovery/explanation.h"
#include "capture/recovery/recovery.h"
#include "profile/writer.h"

struct recorder;

struct recorder_parts {
    struct broker *broker;
    struct writer *writer;       /* the thread's until recorder_finish() */
    struct originals *originals; /* likewise */
    struct recovery *recovery;
    unsigned hz;
    uint64_t started_ns; /* what the intervals' times count from */
};

struct recorder *recorder_start(const struct recorder_parts *parts, struct error *err);

/* Takes over `modules`, which must come before any batch that has them: see originals_prepare(). */
void recorder_prepare(struct recorder *recorder, struct module **modules);

/* Takes over `sightings`, which may be empty, and counts calls by them. */
void recorder_follow(struct recorder *recorder, struct sightings sightings);

/* Takes over `batch`. Waits if the thread is far behind. Fails once a batch could not be written.
 */
int recorder_submit(struct recorder *recorder, struct batch *batch, struct error *err);

/* Waits until every batch is written, and ends the thread. */
int recorder_finish(struct recorder *recorder, struct error *err);

/* After recorder_finish(): adds the lines that were recovered since. */
int recorder_commit_lines(struct recorder *recorder, struct error *err);

/* Likewise, with notes on the rest, and with the explanation unless that is NULL. */
void recorder_conclude(struct recorder *recorder, const struct explanation *explanation);

/* Finishes first, if that has not been done. */
void recorder_free(struct recorder *recorder);
