/*
 * One program running in one process: exec ends it and starts another.
 *
 * It belongs to the collecting thread. Its `identity` is copied for the recording thread.
 */
#pragma once

#include "process/command_line.h"
#include "process/container_table.h"
#include "process/mappings.h"

/* What all processes of a capture share. */
struct process_context {
    struct broker *broker;
    struct modules *modules;
    bool use_gdb_jit;
    struct container_table *containers; /* NULL if they are not wanted */
    enum arguments arguments;
    bool runs_helpers; /* whether targets' interpreters may be run, in the sandbox */
};

struct process_identity {
    uint32_t serial; /* never used twice */
    int pid;
    int ns_pid;
    char *command, *title;    /* see struct process_row */
    char *container, *cgroup; /* only in a copy; NULL if it is in none */
};

struct process {
    struct process_identity identity;
    const struct process_context *context;
    struct process *earlier; /* what had this pid before */
    uint64_t born_ns;        /* on the monotonic clock, as is `ended_ns`; 0 if before the capture */
    uint64_t ended_ns;       /* 0 while it runs */
    uint64_t started_ns;     /* since the Unix epoch: when its program was started */
    char *former_command;    /* what it had until `renamed_ns` */
    uint64_t renamed_ns;     /* when /proc last gave it another command */
    uint64_t titled_ns;      /* and when it last gave a title */
    bool has_own_command;    /* as it was executed: neither a title nor only a thread's name */
    bool keeps_command;      /* whatever /proc says later, so that every file of a series agrees */
    bool was_executed;       /* rather than forked or found */
    uid_t uid;
    struct container *container;
    uint64_t cgroups;     /* as in its latest sample; 0 before the first */
    uint64_t read_in;     /* the same, of the latest that had a user stack */
    bool found_container; /* when it was inspected, rather than taking its parent's */
    int vantage;
    int memory;
    bool inspected;
    bool may_have_ended;
    bool recorded; /* the recording thread has been told of it */
    struct mappings mappings;
    uint64_t listed_ns; /* when its mappings were last read from /proc */
    struct jit_code *jit;
    struct python *python; /* see python_of() */

    /* Counts up whenever an address that was already met changes its meaning. */
    uint32_t layout_changes;
};

/* Reads its command, or the title that it has put in that place. False if it has neither. */
bool process_read_command(struct process *process);

/* It called exec at `time_ns`. If /proc has been read since, that told of the next program. */
void process_forget_next_command(struct process *process, uint64_t time_ns);

/* Reads its command, user and root directory, and opens its memory, unless that has been done. */
void process_inspect(struct process *process);

/* Where it is now: a container with one more user, or NULL for none. False if it has gone. */
bool process_find_container(struct process *process, struct container **container);

/* Takes over that user. */
void process_set_container(struct process *process, struct container *container);

/* A copy for the recording thread. `name` stands in for a command that could not be read. */
struct process_identity process_identify(const struct process *process, const char *name);
void process_identity_clear(struct process_identity *identity);

/* Reads its mappings from /proc: for a process whose start, or some of whose events, we missed. */
void process_list_mappings(struct process *process);

/* Reads the process's memory. It never writes, and never stops the process. */
struct memory_reader process_memory(struct process *process);

/* /proc/PID/NAME, for the caller to free; NULL once the process has ended. */
char *process_read_file(struct process *process, const char *name, size_t *size);

struct module_origin process_origin(const struct process *process);
