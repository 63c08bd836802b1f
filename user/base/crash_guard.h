/*
 * Survives a library that crashes or spins on one input, by jumping out of it. What the library was
 * working on is then in no known state: it must be neither used again nor freed.
 *
 *     static int count(struct crash *crash, Dwarf *dwarf)
 *     {
 *         CRASH_GUARD(crash, 0);
 *         return count_units(dwarf);
 *     }
 */
#pragma once

#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Whether parsing an input has crashed. Starts as zeros. Any thread may read it. */
struct crash {
    atomic_int signal;
};

/*
 * Returns `otherwise` from this function if `crash` has happened, or happens before the function
 * returns. The code that follows must take no lock, and change nothing that other inputs share.
 */
#define CRASH_GUARD(crash, otherwise)                                                              \
    struct crash_scope scope __attribute__((cleanup(crash_scope_leave)));                          \
    if (!crash_scope_enter(&scope, crash))                                                         \
        return otherwise;                                                                          \
    if (sigsetjmp(scope.landing, 0))                                                               \
    return otherwise

/* Until this is called a crash ends the process, as tests and fuzzers need it to. */
void crash_guard_install(void);

/* For a handler of a fatal signal. Returns only if this thread is under no guard. */
void crash_guard_escape(int signal);

/* What happened, such as "Segmentation fault"; NULL if nothing has. */
const char *crash_cause(const struct crash *crash);

/* For CRASH_GUARD alone. */
struct crash_scope {
    sigjmp_buf landing;
    struct crash_scope *outer;
    struct crash *crash;
    volatile unsigned seconds;
    volatile bool escaped;
};

bool crash_scope_enter(struct crash_scope *scope, struct crash *crash);
void crash_scope_leave(struct crash_scope *scope);
