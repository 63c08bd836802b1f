/* The recording thread: names the addresses of each batch, which can be slow, and writes it. */
#pragma once

#include "capture/recorder/batch.h"
#include "capture/recorder/originals.h"
#include "capture/recovery/recovery.h"
#include "profile/writer.h"

struct recorder;

/* `writer` and `originals` are the thread's until recorder_finish(). */
struct recorder *recorder_start(struct broker *broker, struct writer *writer,
                                struct originals *originals, struct recovery *recovery,
                                struct error *err);

/* Takes over `modules`, which must come before any batch that has them: see originals_prepare(). */
void recorder_prepare(struct recorder *recorder, struct module **modules);

/* Takes over `batch`. Waits if the thread is far behind. Fails once a batch could not be written.
 */
int recorder_submit(struct recorder *recorder, struct batch *batch, struct error *err);

/* Waits until every batch is written, and ends the thread. */
int recorder_finish(struct recorder *recorder, struct error *err);

/* After recorder_finish(): adds the lines that were recovered since, and notes on the rest. */
void recorder_conclude(struct recorder *recorder);

/* Finishes first, if that has not been done. */
void recorder_free(struct recorder *recorder);
