/* The file in which a launched program lists what Numba compiles. */
#include <unistd.h>

#include "base/containers.h"
#include "capture/recorder/compile_log.h"
#include "fuzz.h"

/* Returns how many rows it gave. The process comes with the second batch. */
static size_t examine(struct input input)
{
    int fd = file_of(input);
    struct compile_log *log = compile_log_new(fd);
    size_t rows = 0;
    for (int turn = 0; turn < 2; turn++) {
        struct batch *batch = batch_new();
        if (turn)
            arrput(batch->new_processes, ((struct process_identity){.serial = 1, .ns_pid = 7}));
        compile_log_read(log, batch);
        array_each (row, batch->compilations) {
            REQUIRE(row->process == 1 && row->cache <= CACHE_MISS && row->hitch <= HITCH_LAST);
            REQUIRE(row->name && row->signature && row->path && row->ns <= INT64_MAX);
            use_text(row->signature);
        }
        rows += arrlenu(batch->compilations);
        batch_free(batch);
    }
    compile_log_free(log);
    close(fd);
    return rows;
}

void fuzz(struct input input)
{
    examine(input);
}

void make_seeds(void)
{
    static const char text[] =
        "{\"pid\": 7, \"symbol\": \"_ZN1m4waveB2v1B3abcEd\", \"file\": \"/m.py\", \"line\": 3, "
        "\"ns\": 5000, \"cache\": 2, \"hitch\": 7, \"is_callee\": false}\n{\"pid\": 8";
    REQUIRE(examine((struct input){(const uint8_t *)text, sizeof(text) - 1}) == 1);
    add_text_seed(text);
}
