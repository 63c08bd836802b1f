#include "capture/recorder/compile_log.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"

#define MOST_READ_AT_ONCE (1 << 20)
#define MOST_WAITING 4096

struct compile_log {
    int fd;
    off_t offset;
    struct {
        int32_t key;    /* a pid, as the process itself sees it */
        uint32_t value; /* its serial */
    } * processes;
    json_t *waiting; /* the rows of processes that no batch has had yet */
};

struct compile_log *compile_log_new(int fd)
{
    struct compile_log *log = xcalloc(1, sizeof(*log));
    log->fd = fd;
    log->waiting = json_array();
    return log;
}

void compile_log_free(struct compile_log *log)
{
    if (!log)
        return;
    hmfree(log->processes);
    json_decref(log->waiting);
    free(log);
}

/* False if its process is not known. A row that makes no sense is dropped. */
static bool take_row(struct compile_log *log, json_t *row, struct batch *batch)
{
    const char *symbol, *file;
    int pid, line, cache, hitch, is_callee;
    json_int_t ns;
    if (json_unpack(row, "{si ss ss si sI si si sb}", "pid", &pid, "symbol", &symbol, "file", &file,
                    "line", &line, "ns", &ns, "cache", &cache, "hitch", &hitch, "is_callee",
                    &is_callee) ||
        (line | ns | cache | hitch) < 0 || cache > CACHE_MISS || hitch > HITCH_LAST)
        return true;
    struct compilation_row compilation = {
        .process = hmget(log->processes, pid),
        .path = file,
        .line = (uint32_t)line,
        .ns = (uint64_t)ns,
        .cache = (enum cache_use)cache,
        .hitch = (enum cache_hitch)hitch,
        .is_callee = is_callee,
    };
    if (compilation.process)
        batch_add_compilation(batch, symbol, compilation);
    return compilation.process != 0;
}

void compile_log_read(struct compile_log *log, struct batch *batch)
{
    array_each (process, batch->new_processes)
        hmput(log->processes, process->ns_pid, process->serial);
    size_t at;
    json_t *row;
    json_array_foreach (log->waiting, at, row)
        take_row(log, row, batch);
    json_array_clear(log->waiting);

    char *text = xrealloc(NULL, MOST_READ_AT_ONCE), *start = text;
    ssize_t size = pread(log->fd, text, MOST_READ_AT_ONCE, log->offset);
    for (char *end; size > 0 && (end = memchr(start, '\n', (size_t)(text + size - start)));
         start = end + 1) {
        row = json_loadb(start, (size_t)(end - start), 0, NULL);
        if (row && !take_row(log, row, batch) && json_array_size(log->waiting) < MOST_WAITING)
            json_array_append(log->waiting, row);
        json_decref(row);
    }
    log->offset += start == text && size == MOST_READ_AT_ONCE ? size : start - text;
    free(text);
}
