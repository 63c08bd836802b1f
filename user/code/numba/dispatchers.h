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

/* The dispatchers that are compiling or loading, innermost first. Free with arrfree(). */
uint64_t *dispatchers_at_work(const struct cpython_interpreter *interpreter,
                              struct compile_search *search);
void compile_search_clear(struct compile_search *search);

struct dispatcher_facts {
    char *path; /* for the caller to free; NULL if it is no dispatcher after all */
    uint32_t line;
    bool has_cache;
};

struct dispatcher_facts dispatcher_describe(const struct cpython_interpreter *interpreter,
                                            uint64_t dispatcher);

/* Its results, oldest first. Free with arrfree(). */
uint64_t *dispatcher_results(const struct cpython_interpreter *interpreter, uint64_t dispatcher);

/* For the caller to free; or NULL. Sets whether it came from the cache. */
char *dispatcher_result_symbol(const struct cpython_interpreter *interpreter, uint64_t result,
                               bool *was_loaded);
