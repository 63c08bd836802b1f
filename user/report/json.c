/* The JSON format. docs/reports.md lists its keys, which scripts rely on. */
#include <jansson.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/plain_text.h"
#include "report/report.h"
#include "report/source_text.h"
#include "report/tally.h"

enum {
    JSON_VERSION = 1
};

static const char *const kind_names[] = {
    [KIND_NUMBA] = "numba", [KIND_PYTHON] = "python", [KIND_NATIVE] = "native",
    [KIND_JIT] = "jit",     [KIND_KERNEL] = "kernel",
};

static const char *const cut_names[] = {
    [CUT_NO_RULE] = "no_unwind_rule", [CUT_TOO_DEEP] = "too_deep", [CUT_UNREADABLE] = "unreadable",
    [CUT_NO_ROOM] = "no_room",        [CUT_32_BIT] = "32_bit",
};

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

/* Takes over `plain`. NULL gives null. */
static json_t *plain_string(char *plain)
{
    json_t *value = plain ? json_string_nocheck(plain) : json_null();
    free(plain);
    return value;
}

static json_t *text(const char *bytes)
{
    return plain_string(bytes ? plain_text(bytes, strlen(bytes)) : NULL);
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *seconds(const struct tally *tally, uint64_t samples)
{
    return json_real(tally_seconds(tally, samples));
}

static json_t *path_of(const struct profile *profile, uint32_t source)
{
    return text(source ? profile->sources[source].path : NULL);
}

static void set_cpu(json_t *object, const struct tally *tally, const struct cost *cost)
{
    set(object, "user_s", seconds(tally, cost->user));
    set(object, "sys_s",
        tally->profile->capture.measured_sys ? seconds(tally, cost->sys) : json_null());
}

static void set_cost(json_t *object, const struct tally *tally, const struct cost *cost)
{
    const struct capture_row *capture = &tally->profile->capture;
    set_cpu(object, tally, cost);
    set(object, "wait_s",
        capture->measured_waits ? json_real((double)cost->wait_ns / NS_PER_S) : json_null());
    set(object, "minor_faults", capture->measured_faults ? count(cost->minor_faults) : json_null());
    set(object, "major_faults", capture->measured_faults ? count(cost->major_faults) : json_null());
}

static json_t *capture_json(const struct capture_row *capture)
{
    time_t start = (time_t)(capture->started_at_ns / NS_PER_S);
    struct tm fields;
    char started_at[32];
    strftime(started_at, sizeof(started_at), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&start, &fields));
    json_t *object = json_object();
    set(object, "started_at", text(started_at));
    set(object, "hz", count(capture->hz));
    set(object, "mode", text(capture->mode));
    set(object, "host", text(capture->host));
    set(object, "kernel", text(capture->kernel));
    set(object, "cpus", count(capture->cpus));
    set(object, "title", text(capture->title));
    return object;
}

static json_t *totals_json(const struct tally *tally)
{
    json_t *object = json_object(), *causes = json_object();
    set(object, "wall_s", json_real((double)tally->wall_ns / NS_PER_S));
    set_cost(object, tally, &tally->cost);
    set(object, "samples", count(cost_cpu(&tally->cost)));
    set(object, "lost_samples", count(tally->lost));
    set(object, "walked_in_kernel", count(tally->walked_in_kernel));
    set(object, "walked_from_copy", count(tally->walked_from_copy));
    set(object, "incomplete_stacks", count(tally_incomplete(tally)));
    for (size_t cut = CUT_NONE + 1; cut < COUNT_OF(cut_names); cut++)
        set(causes, cut_names[cut], count(tally->cuts[cut]));
    set(object, "incomplete_stacks_by_cause", causes);
    set(object, "idle_worker_s", seconds(tally, tally->idle_worker));
    set(object, "interrupt_s",
        tally->profile->capture.measured_sys
            ? seconds(tally, cost_cpu(&tally->overheads[OVERHEAD_INTERRUPT]))
            : json_null());
    set(object, "approximate_s", seconds(tally, tally->approximate));
    return object;
}

static json_t *categories_json(const struct tally *tally)
{
    json_t *object = json_object();
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        set(object, category_names[i], seconds(tally, tally->categories[i]));
    return object;
}

static json_t *beneath_json(const struct tally *tally, const struct line_tally *line)
{
    json_t *list = json_array();
    array_each (item, &*line->beneath) {
        json_t *object = json_object();
        set(object, "name", text(item->name));
        set(object, "file", path_of(tally->profile, item->source));
        set(object, "line", item->line ? count(item->line) : json_null());
        set_cpu(object, tally, &item->cost);
        json_array_append_new(list, object);
    }
    return list;
}

static void set_function(json_t *object, const char *name_key, const struct function_row *function)
{
    set(object, name_key, text(function->name));
    set(object, "signature", text(function->signature));
    set(object, "kind", text(kind_names[function->kind]));
}

static json_t *lines_json(const struct tally *tally)
{
    struct source_texts *texts = source_texts_new(tally->profile);
    json_t *list = json_array();
    array_each (line, &*tally->lines) {
        if (!line->line)
            continue;
        json_t *object = json_object();
        set(object, "file", path_of(tally->profile, line->source));
        set(object, "line", count(line->line));
        set_function(object, "function", &tally->profile->functions[line->function].row);
        set(object, "source",
            plain_string(source_line_plain(texts, line->source, line->line, TABS_KEPT)));
        set_cost(object, tally, &line->cost);
        set(object, "total_s", seconds(tally, line->total));
        set(object, "approximate_s", seconds(tally, line->approximate));
        set(object, "beneath", beneath_json(tally, line));
        json_array_append_new(list, object);
    }
    source_texts_free(texts);
    return list;
}

static json_t *functions_json(const struct tally *tally)
{
    json_t *list = json_array();
    array_each (function, &*tally->functions) {
        const struct function_row *row = &tally->profile->functions[function->function].row;
        json_t *object = json_object();
        set_function(object, "name", row);
        set(object, "file", path_of(tally->profile, row->source));
        set(object, "object", text(row->object));
        set(object, "version", count(row->version));
        set_cost(object, tally, &function->cost);
        set(object, "self_s", seconds(tally, cost_cpu(&function->cost)));
        set(object, "total_s", seconds(tally, function->total));
        json_array_append_new(list, object);
    }
    return list;
}

/* `thread` is NULL for a whole process. */
static json_t *task_json(const struct tally *tally, const struct owner_tally *owner,
                         const struct thread_row *thread)
{
    const struct profile *profile = tally->profile;
    const struct process_row *process = &profile->processes[thread ? thread->process : owner->id];
    json_t *object = json_object();
    set(object, "pid", json_integer(process->pid));
    set(object, "ns_pid", json_integer(process->ns_pid));
    if (thread) {
        set(object, "tid", json_integer(thread->tid));
        set(object, "name", text(thread->name));
    }
    set(object, "command", text(process->command));
    set(object, "container",
        text(process->container ? profile->containers[process->container].name : NULL));
    set_cost(object, tally, &owner->cost);
    set(object, "idle_worker_s", seconds(tally, owner->idle_worker));
    return object;
}

static json_t *tasks_json(const struct tally *tally, bool threads)
{
    json_t *list = json_array();
    const struct owner_tally *owners = threads ? tally->threads : tally->processes;
    array_each (owner, owners)
        json_array_append_new(
            list, task_json(tally, owner, threads ? &tally->profile->threads[owner->id] : NULL));
    return list;
}

static json_t *containers_json(const struct tally *tally)
{
    json_t *list = json_array();
    array_each (owner, &*tally->containers) {
        json_t *object = json_object();
        set(object, "name", text(tally->profile->containers[owner->id].name));
        set(object, "cgroup", text(tally->profile->containers[owner->id].cgroup));
        set_cost(object, tally, &owner->cost);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *notes_json(const struct profile *profile)
{
    json_t *list = json_array();
    array_each (note, &*profile->notes) {
        json_t *object = json_object();
        set(object, "code", text(note->code));
        set(object, "message", text(note->message));
        json_array_append_new(list, object);
    }
    return list;
}

/* Left to itself, Jansson would drop the values that it had no memory for. */
static void *allocate(size_t size)
{
    return xrealloc(NULL, size);
}

void report_write_json(const struct profile *profile, const struct report_options *options,
                       FILE *out)
{
    json_set_alloc_funcs(allocate, free);
    struct tally *tally = tally_build(profile, &options->query);
    json_t *root = json_object();
    set(root, "version", count(JSON_VERSION));
    set(root, "capture", capture_json(&profile->capture));
    set(root, "totals", totals_json(tally));
    set(root, "categories", categories_json(tally));
    set(root, "lines", lines_json(tally));
    set(root, "functions", functions_json(tally));
    set(root, "processes", tasks_json(tally, false));
    set(root, "threads", tasks_json(tally, true));
    set(root, "containers", containers_json(tally));
    set(root, "notes", notes_json(profile));
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    json_decref(root);
    tally_free(tally);
}
