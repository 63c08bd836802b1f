/*
 * The rows of a recording.
 *
 *   sample ── thread ── process ── container
 *      └──── stack: locations, root first
 *                      ├── mapping: the binary that holds it
 *                      └── frames, outermost first (several where calls were inlined)
 *                             ├── function ── code: its bytes, and the line of each instruction
 *                             └── source, line
 *
 * Ids start at 1, and 0 means none. The values of these enums are stored in files: only add to
 * them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/sample_kinds.h"

enum function_kind {
    KIND_NUMBA = 0,
    KIND_PYTHON = 1,
    KIND_NATIVE = 2,
    KIND_JIT = 3,
    KIND_KERNEL = 4,
};

/* What a frame says about the category of its stack. */
enum function_role {
    ROLE_SUPPORT = 0,     /* libc, libm, threading runtimes, the kernel: the caller decides */
    ROLE_NUMBA = 1,       /* code that Numba compiled, and its runtime */
    ROLE_DISPATCH = 2,    /* Numba's dispatcher and wrappers */
    ROLE_COMPILE = 3,     /* Numba compiling or loading its cache: decides wherever it stands */
    ROLE_INTERPRETER = 4, /* CPython, and the Python code it runs */
    ROLE_NATIVE = 5,      /* anything else; counts as Numba's when Numba code called it */
    ROLE_IDLE_WORKER = 6, /* a thread pool spinning or waiting for work */
};

/* Why a stack stops short of its thread's root. */
enum stack_cut {
    CUT_NONE = 0,
    CUT_NO_RULE = 1,    /* code with neither unwind information nor a frame pointer */
    CUT_TOO_DEEP = 2,   /* more frames, or more stack, than the limit */
    CUT_UNREADABLE = 3, /* the stack's memory was not resident */
    CUT_NO_ROOM = 4,    /* the ring buffer had no room for a copy of the stack */
    CUT_32_BIT = 5,
};

enum capture_ending {
    ENDING_UNKNOWN = 0,
    ENDING_CUT_SHORT = 1, /* or it is still being written */
    ENDING_CLEAN = 2,
};

/* Kinds of filter. */
enum {
    FILTER_PID = 1,
    FILTER_THREAD = 2,
    FILTER_CONTAINER = 4,
    FILTER_STACK = 8,
};

struct capture_row {
    uint64_t started_at_ns; /* since the Unix epoch */
    uint32_t hz;
    uint32_t cpus;
    const char *mode; /* "bpf" or "reduced" */
    const char *host;
    const char *kernel;
    const char *title;   /* the command line, or what else was profiled */
    bool wide;           /* a host, cgroup or container rather than chosen processes */
    bool measured_sys;   /* false: sys time is unknown, not zero */
    bool measured_waits; /* likewise */
    bool measured_faults;
    const char *architecture; /* as `uname -m` spells it; "" for a mixture */
    enum capture_ending ending;
    uint64_t shared_at_ns;        /* see profile/shared.h; 0 if it is whole by itself */
    uint32_t filters, categories; /* with which it was trimmed: a bit for each; 0 for none */
    bool is_window; /* on processes that were running anyway, and not a command or block of code */
    bool measured_memory;
};

/*
 * Samples that a note is about: those of that process whose stacks have a frame with that name. A
 * note with no subject is about the whole capture.
 */
struct note_subject {
    uint32_t note;
    int32_t pid;      /* 0 for any */
    const char *name; /* a function's, or the path of its source or binary; NULL for any */
};

/* The name of code that has none. */
#define UNKNOWN_FUNCTION "[unknown]"

struct container_row {
    const char *name;
    const char *cgroup;
};

/* One program in one process: exec starts a new row with the same pid. */
struct process_row {
    int32_t pid;         /* in jitline's PID namespace */
    int32_t ns_pid;      /* in its own */
    const char *command; /* as it was executed, unless it had a title before jitline met it */
    uint32_t container;
    const char *title; /* what it wrote over that command, at one moment; or NULL */
};

struct thread_row {
    uint32_t process;
    int32_t tid;
    const char *name;        /* the kernel's */
    const char *python_name; /* that of Python's `threading`; NULL if it is not known */
};

struct source_row {
    const char *path; /* as the target sees it */
    const char *text; /* see source/lines.h; NULL if it cannot be vouched for */
    size_t size;
    uint32_t shared; /* the source of the shared file that has more of its lines */
};

/* The code of one build of a binary. Its addresses are the binary's own, as its locations' are. */
struct mapping_row {
    const char *path;     /* as the target sees it */
    const char *build_id; /* GNU's, in hexadecimal; NULL if it has none */
    uint64_t address, size;
    uint64_t offset; /* of `address` in the file */
};

struct function_row {
    const char *name;
    const char *signature; /* without parentheses; NULL if it has none */
    enum function_kind kind;
    enum function_role role;
    const char *object; /* the binary that holds it, or NULL */
    uint32_t source;
    uint32_t first_line;
    uint32_t version; /* keeps apart the definitions of one name in one process; 0 for the first */
};

struct frame_row {
    uint32_t function;
    uint32_t source;  /* may differ from the function's: Numba inlines without leaving a frame */
    uint32_t line;    /* 0 if unknown */
    bool user;        /* the user's code, which is what gets charged */
    bool approximate; /* the instruction has no line of its own; this is a neighbour's */
};

/* The line of the instructions from `offset` up to the next row's. */
struct code_line_row {
    uint32_t offset;
    uint32_t depth; /* of inlining: an offset has a row for each depth, outermost (0) first */
    uint32_t function;
    uint32_t source;
    uint32_t line;
};

/*
 * What compiling a function again showed of one loop in its machine code. The words are the
 * helper's, and so as little to be trusted as the target.
 */
struct obstacle_row {
    /* Which loop: see report/numba/hot_loops.h. */
    uint32_t loop_source, loop_line;
    const char *within;

    const char *kind; /* a finding's code, or another word for what has no cure */
    uint32_t source, line;
    const char *cause;  /* a sentence */
    const char *cure;   /* the edit in a few words; "" if there is none */
    const char *remedy; /* sentences, or "" */
    bool is_proved;
};

/* The machine code of one function. */
struct code_row {
    uint32_t function;
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

struct location_row {
    uint64_t address;     /* within its object; a return address less one for a caller */
    uint32_t code;        /* the stored machine code that holds the address, if any */
    uint32_t mapping;     /* 0 for Python's, a JIT's and the kernel's code */
    uint32_t shared_code; /* in place of `code`, in the shared file */
};

struct sample_row {
    uint32_t thread;
    uint32_t stack;
    uint32_t raw_leaf; /* the last location before skid was corrected; 0 if it is the same */
    enum sample_kind kind;
    enum stack_cut cut;
    uint64_t count; /* CPU samples, each worth 1/hz seconds; or faults; or waits */
    uint64_t ns;    /* for waits: their total length */
};

/* What a process used in one interval, by the kernel's accounting. -1 where it is unknown. */
struct usage_row {
    uint32_t process;
    int64_t rss_bytes;      /* at the interval's end */
    int64_t peak_rss_bytes; /* so far */
    int64_t read_bytes;
    int64_t written_bytes;
    int64_t blocked_ns; /* it lived, and none of its threads ran or was ready to */
    int64_t cpus;       /* on which it may run */
};

/* The first holders of every process, whose stacks are one frame of these names. */
enum nobody {
    NOBODY_KNOWN = 0,       /* as what was there before the capture */
    NOBODY_BUT_FILES = 1,   /* and shared memory that has a name */
    NOBODY_SINCE_FREED = 2, /* its owner freed it, and the allocator kept it */
    NOBODY_COUNT,
};

static inline const char *nobody_name(enum nobody nobody)
{
    return (const char *[]){"[no known owner]", "[mapped files]", "[freed or reused]"}[nobody];
}

enum process_fate {
    FATE_LIVES = 0,
    FATE_EXITED = 1,
    FATE_KILLED = 2, /* for lack of memory */
};

/*
 * One process's resident memory in one step of time, which is an interval or a part of one. Its
 * holdings add up to `bytes` + `overcount`, with those of earlier steps that it does not replace.
 */
struct footprint_row {
    uint32_t process;
    uint64_t ns, peak_ns;       /* its end and its highest moment, from the interval's start */
    uint64_t bytes, peak_bytes; /* by the kernel's count, less `shared_bytes` */
    uint64_t overcount, peak_overcount;
    uint64_t shared_bytes; /* with the parent that it was forked from */
    bool is_whole;         /* no earlier holding counts */
    enum process_fate fate;
};

/* How sure it is that a stack still holds its pages. */
enum tenure {
    TENURE_SURE = 0,    /* they are unmapped when they are freed */
    TENURE_IN_HEAP = 1, /* an allocator may hand them to another line unseen */
    TENURE_DOUBTED =
        2, /* likewise, and it frees most of what it gets, or its data is overwritten */
};

/* What one stack holds, from the end of a step until another row has the same `holder`. */
struct holding_row {
    uint32_t holder; /* a number within its process */
    uint32_t thread, stack;
    uint64_t bytes;
    uint64_t peak_bytes;      /* at that step's highest moment */
    uint64_t allocated_bytes; /* the sizes of its large allocations, resident or not */
    enum tenure tenure;
};

enum cache_use {
    CACHE_OFF = 0,
    CACHE_HIT = 1,
    CACHE_MISS = 2,
};

/* Why Numba's cache missed, or why it could not work if it were on. */
enum cache_hitch {
    HITCH_UNKNOWN = 0,
    HITCH_NONE = 1,
    HITCH_NO_FILE = 2,
    HITCH_FUNCTION_ARGUMENT = 3,
    HITCH_CLOSURE = 4,
    HITCH_ADDRESSES = 5, /* of the process's own are in the code */
    HITCH_LIFTED = 6,    /* it has loops in object mode */
    HITCH_EMPTY = 7,
    HITCH_EDITED = 8,
    HITCH_NEW_SIGNATURE = 9,
    HITCH_OTHER_CPU = 10,
    HITCH_JITCLASS = 11,
    HITCH_LAST = HITCH_JITCLASS,
};

/* Numba compiled a function for one signature, or loaded that from its cache. */
struct compilation_row {
    uint32_t process;
    const char *name, *signature;
    const char *path; /* where it is defined */
    uint32_t line;
    uint64_t ns; /* of CPU time, without the other functions that have rows */
    enum cache_use cache;
    enum cache_hitch hitch;
    bool is_callee; /* of one that was being compiled */
};

/*
 * A stretch of one thread's time in one function, some of which a breakpoint timed. The last
 * four are from the breakpoint, and the other times from samples.
 */
struct call_row {
    uint32_t thread;
    uint32_t location;         /* of the function's first instruction */
    int64_t first_ns, last_ns; /* when it was seen to run, from the interval's start */
    uint64_t pause_ns;         /* the longest for which it was not */
    uint64_t ns, thread_ns;    /* CPU time in the function with its callees, and in all */
    uint64_t calls;            /* whole ones that were timed */
    uint64_t timed_ns,
        timed_thread_ns; /* the parts of those two from the first of these calls on */
    uint64_t stretches;  /* of samples in a row, that make up `timed_ns` */
    uint64_t clock_ns;   /* `timed_thread_ns` exactly; 0 unless the next call's start was seen */
    uint64_t lead_ns,
        gap_ns;           /* the thread ran so long before the first hit, and at most between two */
    uint64_t hit_cost_ns; /* what the breakpoint added to each call */
};

/* A call that takes less than so many hits cannot be timed through them. */
#define TINY_CALL_HITS 3

static inline bool call_row_is_tiny(const struct call_row *row)
{
    return row->clock_ns && row->clock_ns < (TINY_CALL_HITS + 1) * row->hit_cost_ns * row->calls;
}

/* CPU samples: walked_in_kernel + walked_from_copy are kept, and kept + lost were taken. */
struct interval_row {
    uint64_t start_ns; /* since the capture's start */
    uint64_t end_ns;
    uint64_t walked_in_kernel;
    uint64_t walked_from_copy;
    uint64_t lost;
    uint64_t counted_ns;   /* the CPU time that a hardware counter watched, if there was one */
    uint64_t cache_misses; /* in that time */
    int64_t blocked_ns;    /* no thread of any target ran or was ready to; -1 if it is unknown */
};
