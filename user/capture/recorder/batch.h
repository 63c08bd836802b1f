/* One interval's work, as the collecting thread hands it to the recording thread. */
#pragma once

#include "process/jit_code.h"
#include "profile/types.h"

struct batch_sample {
    uint32_t process; /* its serial */
    int pid, tid;
    char thread_name[16];
    const char *python_name; /* among the batch's `thread_names`; NULL if it is not known */
    enum sample_kind kind;
    enum stack_cut cut;
    uint64_t time_ns; /* of the first */
    uint64_t count;
    uint64_t ns;
    bool may_skid; /* the last site is where a timer interrupted user code */

    /* Root first: the user's, then the kernel's, which have no module. */
    size_t first_site;
    uint16_t user_sites, kernel_sites;
};

struct batch_note {
    const char *code;
    char *message;
    int pid;          /* of the process that it is about, or 0 */
    const char *name; /* see struct note_subject; a constant */
};

/* Its times are on the monotonic clock, and its process is a serial. */
struct batch_footprint {
    struct footprint_row row;
    size_t holding_count;
};

/* Every member that points is a growing array that the batch owns. */
struct batch {
    struct interval_row interval;
    struct process_identity *new_processes;
    struct batch_sample *samples;
    struct site *sites;
    char **thread_names;
    struct usage_row *usage;              /* with serials for processes */
    struct compilation_row *compilations; /* likewise */
    struct batch_footprint *footprints;
    struct holding_row *holdings; /* theirs in order; their stacks are the last of `samples` */
    struct container_throttling *throttlings;
    struct batch_note *notes;
    struct late_name *late_names;

    /* No later batch mentions these. The modules become the recording thread's to free. */
    uint32_t *ended_processes;
    struct module **retired_modules;
};

struct batch *batch_new(void);
void batch_free(struct batch *batch);

/* `code` must be a constant. The result, which lasts until the next call, has no subject yet. */
struct batch_note *batch_add_note(struct batch *batch, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies the row's texts. Numba's `symbol`, unless it is NULL, gives the name and signature. */
void batch_add_compilation(struct batch *batch, const char *symbol, struct compilation_row row);
