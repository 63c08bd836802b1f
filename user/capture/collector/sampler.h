/* The user-space end of the BPF program's ring buffer, counters and maps of repeats. */
#pragma once

#include "broker/protocol.h"
#include "records.h"

struct sampler;

struct sampler_callbacks {
    /* `words` are the record's frames, and their counts have been checked. */
    void (*sample)(void *context, const struct sample_record *record, const uint64_t *words);
    /* Any other record: its first byte is its enum record_type. */
    void (*other)(void *context, const void *record);
    void (*repeats)(void *context, unsigned generation, uint64_t hash, uint64_t count);
    void *context;
};

struct sampler_totals {
    uint64_t lost, skipped, lost_targets;
    uint64_t counted_ns, cache_misses;
};

/* `maps` stay the caller's, and must outlive the sampler. */
struct sampler *sampler_new(const struct descriptors *maps,
                            const struct sampler_callbacks *callbacks, struct error *err);
void sampler_free(struct sampler *sampler);

/* Readable when records are urgent. */
int sampler_fd(const struct sampler *sampler);

/* Passes on the records that are waiting, but gives way after a while if more keep coming. False if
 * it gave way. */
bool sampler_read(struct sampler *sampler);

void sampler_set_running(struct sampler *sampler, bool running);

/* Returns when every program that was running on another CPU has finished. */
void sampler_wait_for_programs(const struct sampler *sampler);

/* Starts the other generation, and passes on all of the one that ends, whose number it returns. */
unsigned sampler_turn(struct sampler *sampler);

struct sampler_totals sampler_totals(const struct sampler *sampler);

/* From now on, a tick_record follows each CPU sample. */
void sampler_send_ticks(struct sampler *sampler);

/* From now on, only timers of just this period take samples. */
void sampler_choose_timers(struct sampler *sampler, uint64_t period_ns);

/* Whether the targets' threads have changed, or switched very often, since the last call. */
bool sampler_take_unrest(struct sampler *sampler);
