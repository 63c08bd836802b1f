#include "report/dump.h"

#include "base/containers.h"
#include "report/analysis/traces.h"

struct builder {
    struct dump dump;
    struct {
        int key; /* a tid */
        size_t value;
    } * places;
};

static void add_trace(const struct trace *trace, void *context)
{
    struct builder *builder = context;
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        const struct thread_row *row = &builder->dump.profile->threads[sample->thread];
        if (hmgeti(builder->places, row->tid) < 0)
            continue;
        struct dumped_thread *thread = &builder->dump.threads[hmget(builder->places, row->tid)];
        thread->name = thread_name(row);
        thread->user_depth = trace->user_depth;
        thread->cut = sample->cut;
        arrfree(thread->frames);
        for (size_t depth = 0; depth < trace->depth; depth++)
            arrput(thread->frames, trace->frames[depth]);
    }
}

struct dump dump_build(const struct profile *profile, const struct thread_status *statuses,
                       const struct query *query)
{
    struct builder builder = {.dump.profile = profile};
    array_each (status, statuses) {
        hmput(builder.places, status->tid, arrlenu(builder.dump.threads));
        arrput(builder.dump.threads,
               ((struct dumped_thread){.status = status, .name = status->name}));
    }
    traces_visit(profile, query, add_trace, &builder);
    hmfree(builder.places);
    return builder.dump;
}

void dump_free(struct dump *dump)
{
    array_each (thread, dump->threads)
        arrfree(thread->frames);
    arrfree(dump->threads);
}
