/* What `jitline dump` prints: every thread's state and stack. */
#pragma once

#include <stdio.h>

#include "host/threads.h"
#include "report/analysis/options.h"

struct dumped_thread {
    const struct thread_status *status;
    const char *name;
    uint32_t *frames;  /* an stb_ds array of indexes into the profile's, root first */
    size_t user_depth; /* as in a trace */
    enum stack_cut cut;
};

struct dump {
    const struct profile *profile;
    struct dumped_thread *threads; /* an stb_ds array, by process */
};

/* `profile` has one sample for each thread whose stack is known. Both must outlive the dump. */
struct dump dump_build(const struct profile *profile, const struct thread_status *statuses,
                       const struct query *query);
void dump_free(struct dump *dump);

/* The caller looks for write errors on `out`. */
void dump_write_text(const struct dump *dump, const struct report_options *options, FILE *out);
void dump_write_json(const struct dump *dump, const struct report_options *options, FILE *out);
