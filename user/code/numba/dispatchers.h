/* Reads what Numba is compiling from the frames and objects of a process that runs on. */
#pragma once

#include "code/cpython/walk.h"

/* Which code objects are those of Dispatcher.compile(). All zeros is an empty one. */
struct compile_search {
    struct {
        uint64_t key;
        bool value;
    } * codes;
};

struct dispatcher_job {
    uint64_t dispatcher;
    uint64_t types; /* a tuple of those of the arguments, or 0 */
};

/* The dispatchers that are compiling or loading, innermost first. Free with arrfree(). */
struct dispatcher_job *dispatchers_at_work(const struct cpython_interpreter *interpreter,
                                           struct compile_search *search);
void compile_search_clear(struct compile_search *search);

struct dispatcher_facts {
    char *path;             /* NULL if it has no source, or is no dispatcher */
    char *name, *signature; /* the second as Numba spells it, but without any constant */
    uint32_t line;
    bool has_cache;
};

struct dispatcher_facts dispatcher_describe(const struct cpython_interpreter *interpreter,
                                            struct dispatcher_job job);
void dispatcher_facts_clear(struct dispatcher_facts *facts);

/* Tells it from another that later gets its address. 0 once it is gone. */
uint64_t dispatcher_serial(const struct cpython_interpreter *interpreter, uint64_t dispatcher);

/* Its results, oldest first. Free with arrfree(). */
uint64_t *dispatcher_results(const struct cpython_interpreter *interpreter, uint64_t dispatcher);

/* For the caller to free; or NULL. Sets whether it came from the cache. */
char *dispatcher_result_symbol(const struct cpython_interpreter *interpreter, uint64_t result,
                               bool *was_loaded);
