/*
 * threading._active leads from a pthread's address to its Thread. Two things say which thread of
 * the kernel's that is, and each can mislead alone. A pthread's memory goes to the next thread once
 * it has ended. A Thread's _native_id is stale after a fork, and is the same for all greenlets.
 */
#include "code/cpython/threading.h"

#include <string.h>

#include "base/containers.h"
#include "code/cpython/blocked.h"
#include "code/cpython/modules.h"
#include "code/cpython/objects.h"

#define MOST_THREADS 65536
#define LONGEST_NAME 256

static char *read_name(const struct cpython_interpreter *interpreter,
                       struct cpython_threading *threading, uint64_t thread)
{
    uint64_t text = cpython_read_attribute(interpreter, thread, &threading->name);
    char *name =
        cpython_has_type(interpreter, text, "str") ? cpython_read_string(interpreter, text) : NULL;
    /* A string that has been replaced meanwhile may have been freed. */
    if (name && *name && strlen(name) <= LONGEST_NAME &&
        cpython_read_attribute(interpreter, thread, &threading->name) == text)
        return name;
    free(name);
    return NULL;
}

static bool has_id(const struct cpython_interpreter *interpreter,
                   struct cpython_threading *threading, uint64_t thread, int id)
{
    uint64_t number = cpython_read_attribute(interpreter, thread, &threading->native_id);
    return cpython_read_unsigned(interpreter, number) == (uint64_t)id;
}

void cpython_threading_read(const struct cpython_interpreter *interpreter,
                            struct cpython_threading *threading,
                            const struct cpython_thread_asker *asker)
{
    threading->name.name = "_name";
    threading->native_id.name = "_native_id";
    if (!cpython_has_type(interpreter, threading->active, "dict"))
        threading->active = cpython_module_attribute(interpreter, "threading", "_active");
    uint64_t *pairs = threading->active
                          ? cpython_read_entries(interpreter, threading->active, MOST_THREADS)
                          : NULL;
    while (arrlen(pairs)) {
        uint64_t thread = arrpop(pairs), ident = arrpop(pairs);
        int id = cpython_pthread_id(interpreter, cpython_read_unsigned(interpreter, ident));
        if (!id || !asker->wants(asker->context, id))
            continue;
        /* A thread that Python did not start is only "Dummy-1" to it. */
        if (cpython_has_type(interpreter, thread, "_DummyThread"))
            continue;
        char *name = read_name(interpreter, threading, thread);
        if (!name || (id != asker->process_id && !has_id(interpreter, threading, thread, id)))
            free(name);
        else if (!asker->take(asker->context, id, name))
            break;
    }
    arrfree(pairs);
}
