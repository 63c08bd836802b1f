/*
 * A piece of code that processes run: a binary, the vDSO, a JIT's object, an entry of a perf map,
 * or a Python function. Processes that run the same code share one module.
 *
 * The collecting thread makes modules and counts their users. The recording thread reads the fields
 * above `users`, and frees a module once it has been retired.
 */
#pragma once

#include <sys/stat.h>

#include "base/crash_guard.h"
#include "broker/client.h"
#include "code/cpython/code.h"
#include "code/jit/gdb_jit.h"
#include "code/unwind/cfi.h"

enum module_kind {
    MODULE_FILE,
    MODULE_VDSO,
    MODULE_JIT_OBJECT,
    MODULE_PERF_MAP_ENTRY,
    MODULE_PYTHON_CODE, /* its addresses are lines */
    MODULE_UNNAMED, /* what one process runs that has no name yet; its addresses are live ones */
};

struct module_key {
    uint64_t words[4];
};

/* What tells which text a Python function was compiled from. The recording thread uses it up. */
struct source_clues {
    struct cpython_body body;
    char *module_file, *cached_file; /* its globals' __file__ and __cached__, or NULL */
    struct python *sender;           /* of code that was pickled: the parent process's; or NULL */
};

struct module {
    enum module_kind kind;
    uint32_t id;
    char *name;  /* a file's path as the target sees it, a perf map's entry, or module.qualname */
    int fd;      /* of a file; -1 if it could not be opened */
    void *image; /* of the vDSO or a JIT's object */
    size_t image_size;
    int vantage;         /* where its debug files and sources are; 0 if unknown */
    uint64_t started_ns; /* since the Unix epoch: when the program that it was met in started */
    uint64_t built_ns;   /* likewise: when a file was last written */
    uint64_t registered; /* a JIT object's place in its process's order of registration */
    int first_pid;       /* the process that it was first met in */
    char *source;        /* of Python code: its file, or NULL if that is unknown */
    uint32_t first_line;
    uint64_t table_digest, body_digest; /* of Python code; the second is 0 if it was not read */
    struct source_clues *clues;         /* of the user's Python code; it then has the next too */
    bool wants_text;       /* Python code whose text is stored, whether or not it is the user's */
    struct python *python; /* that made this Python code or JIT object, or NULL */
    struct cpython_binary *cpython; /* the interpreter that a file holds, or NULL */
    bool is_cpythons;               /* made by its JIT, or a stub that `-X perf` asks for */
    struct crash naming_crash, unwinding_crash; /* of the recording and the collecting thread */

    unsigned users;
    bool was_met; /* the recording thread has been told of it */
    uint64_t unused_since_ns;
    struct module_key key;
    struct elf_file *elf; /* NULL if it is not ELF */
    struct cfi *cfi;
    bool searched_for_jit_list, has_jit_list;
    struct gdb_jit_place jit_list;
    bool keeps_no_frame_pointer;
    bool touched; /* its pages were read since they were last given back */
};

/* An address of a module's own. No module: code of which nothing is known. */
struct site {
    struct module *module;
    uint64_t address;
};

struct modules;

struct modules *modules_new(struct broker *broker);

/* Frees the modules that were not retired. */
void modules_free(struct modules *modules);

/* What a module is made with, from the process that it is first met in. */
struct module_origin {
    int pid;
    int vantage;
    uint64_t started_ns;
};

/* Each of these adds a user. They take over `fd`, which may be -1, and `image`. */
struct module *modules_get_file(struct modules *modules, int fd, const char *path,
                                const struct module_origin *origin);
struct module *modules_get_image(struct modules *modules, enum module_kind kind, void *image,
                                 size_t size, const struct module_origin *origin);
struct module *modules_get_perf_map_entry(struct modules *modules, const char *name,
                                          const struct module_origin *origin);
struct module *modules_get_unnamed(struct modules *modules, uint32_t process_serial);

/* `code` may have only a name. `*is_new` says that the caller may add `clues` and `python`. */
struct module *modules_get_python_code(struct modules *modules, const struct cpython_code *code,
                                       unsigned minor, const struct module_origin *origin,
                                       bool *is_new);

/* Both accept NULL. */
struct module *module_use(struct module *module);
void module_release(struct module *module);

/* Appends to `*retired` the modules that nothing has used for a while, and trims the others. */
void modules_retire(struct modules *modules, struct module ***retired);

void module_free(struct module *module, struct broker *broker);
void module_drop_clues(struct module *module);

/* See cpython_is_command(). */
bool module_is_python_command(struct module *module, const char *path);

/* What to add to an offset in the file to get the module's address. False if it is not code. */
bool module_code_bias(const struct module *module, uint64_t offset, uint64_t size, uint64_t *bias);

/* The calls of code/unwind/cfi.h for a module that has `cfi`. After a crash there are no rules. */
enum cfi_result module_step(struct module *module, uint64_t address, struct cfi_frame *frame,
                            const struct memory_reader *stack);
bool module_covers_page(struct module *module, uint64_t address);
size_t module_page_rows(struct module *module, uint64_t address,
                        struct unwind_row rows[ROWS_PER_BLOCK]);

/* Where a file that has `elf` keeps the list of a JIT's objects, or NULL. */
const struct gdb_jit_place *module_jit_list(struct module *module);
