#include "capture/recorder/batch.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/containers.h"
#include "code/numba/names.h"

struct batch *batch_new(void)
{
    return xcalloc(1, sizeof(struct batch));
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    array_each (process, batch->new_processes)
        process_identity_clear(process);
    array_each (note, batch->notes)
        free(note->message);
    array_each (name, batch->thread_names)
        free(*name);
    arrfree(batch->thread_names);
    arrfree(batch->new_processes);
    arrfree(batch->samples);
    arrfree(batch->sites);
    arrfree(batch->usage);
    arrfree(batch->footprints);
    arrfree(batch->holdings);
    array_each (row, batch->compilations) {
        free((char *)row->name);
        free((char *)row->signature);
        free((char *)row->path);
    }
    arrfree(batch->compilations);
    container_throttlings_free(batch->throttlings);
    arrfree(batch->notes);
    arrfree(batch->late_names);
    arrfree(batch->ended_processes);
    arrfree(batch->retired_modules);
    free(batch);
}

struct batch_note *batch_add_note(struct batch *batch, const char *code, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    arrput(batch->notes, ((struct batch_note){.code = code, .message = xstrdup(message)}));
    return &arrlast(batch->notes);
}

void batch_add_compilation(struct batch *batch, const char *symbol, struct compilation_row row)
{
    struct numba_name name = {0};
    if (symbol && !numba_name_parse(symbol, NULL, &name))
        return;
    row.name = xstrdup(symbol ? name.name : row.name);
    row.signature = xstrdup((symbol ? name.signature : row.signature) ?: "");
    row.path = xstrndup(row.path, PATH_MAX);
    arrput(batch->compilations, row);
    numba_name_clear(&name);
}
