/* Teaches the kernel the unwind rules of the pages of code that samples have met. */
#pragma once

#include "capture/collector/sampler.h"
#include "process/process.h"

struct rules;

/* `maps` and `sampler` must outlive it. */
struct rules *rules_new(const struct descriptors *maps, const struct sampler *sampler,
                        struct error *err);
void rules_free(struct rules *rules);

/*
 * Installs the page that holds `address`, unless it is there already. `image` is the kernel's name
 * for the process, and `mapping` and `site` are what process_locate() gave.
 */
void rules_teach(struct rules *rules, const struct process *process, uint64_t image,
                 uint64_t address, const struct mapping *mapping, struct site site);

/* Withdraws what was taught about processes whose layout has changed since. */
void rules_withdraw_stale(struct rules *rules);

/* Call it before the process is freed. */
void rules_forget(struct rules *rules, const struct process *process);
