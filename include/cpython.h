/*
 * What the walker of CPython's frames is told, and the words that it adds to a sample:
 *
 *   | header | frame | frame | anchor | frame | anchor | ... | description | description | ...
 *
 * Frames come innermost first. An anchor is an address on the C stack, inside the call of the
 * evaluation loop that runs the frames before it. There are none before CPython 3.11, where each
 * frame has a call of its own.
 *
 * A code object is described when it is first met, as it may be gone before user space looks:
 *
 *   | fingerprint | first line | text | text | ...      a text: | width << 32 | size | bytes ... |
 */
#pragma once

#include <linux/types.h>

#include "records.h"

#define MAX_CPYTHON_WORDS (MAX_SAMPLE_WORDS - 1) /* less what the rest of the sample takes */
#define MAX_CPYTHON_THREADS 2048

/* The header is the interpreter's tag, with these. */
#define CPYTHON_TOO_DEEP (1ULL << 32)
#define CPYTHON_UNREADABLE (1ULL << 33)

#define CPYTHON_DESCRIPTIONS_SHIFT 48 /* how many of the words are descriptions */

#define CPYTHON_ANCHOR (1ULL << 63)

/* A frame is three words. */
enum {
    CPYTHON_CODE,
    CPYTHON_GLOBALS,
    CPYTHON_POSITION, /* the code's fingerprint, and below it the instruction's index */
    CPYTHON_FRAME_WORDS,
};

#define CPYTHON_INDEX_MASK 0xffffffULL

/* The texts of a description. The last two are the first entry of its globals, or are empty. */
enum {
    CPYTHON_TEXT_NAME,
    CPYTHON_TEXT_FILE,
    CPYTHON_TEXT_LINES,
    CPYTHON_TEXT_KEY,
    CPYTHON_TEXT_VALUE,
    CPYTHON_TEXTS,
};

/* Offsets of fields. Those that a version lacks are 0. */
struct cpython_layout {
    __u16 runtime_interpreters;
    __u16 runtime_finaliser; /* the thread that is shutting the interpreter down, if any */
    __u16 interpreter_next, interpreter_threads;
    __u16 thread_next, thread_id;
    __u16 thread_frame; /* leads to a C frame, if there are such */
    __u16 cframe_frame, cframe_previous;

    __u16 frame_previous, frame_code, frame_globals;
    __u16 frame_instruction; /* a pointer if there is `code_instructions`, or else a number */
    __u16 frame_is_entry;    /* the outermost frame of a C frame */
    __u16 frame_owner;
    __u16 frame_copy; /* which of the threads' copies of the instructions it runs */
    __u16 frame_bytes;
    __u16 instruction_shift; /* turns `frame_instruction` into an index */

    __u16 code_name, code_file, code_lines, code_first_line;
    __u16 code_version, code_copies, code_instructions;
    __u16 code_bytes;

    __u16 object_type;
    __u16 object_size; /* also a string's length */
    __u16 bytes_data;
    __u16 string_state, string_ascii_data, string_other_data;
    __u16 string_kind_shift; /* within the state; the compact and ASCII bits follow the kind */
};

/* By process id. User space ignores a walk made with the tag of another interpreter, as after exec.
 */
struct cpython_process {
    __u64 runtime;
    __u32 tag;
    __u32 serial; /* of the process that it was made for */
    struct cpython_layout layout;
};
