/* The JSON format. docs/reference/json.md lists its keys, which scripts rely on. */
#include "base/clock.h"
#include "base/containers.h"
#include "report/advice/verdict.h"
#include "report/analysis/source_text.h"
#include "report/analysis/usage.h"
#include "report/export/exports.h"
#include "report/export/json_values.h"
#include "report/history/memory.h"
#include "report/numba/compilations.h"
#include "report/programs/programs.h"

enum {
    JSON_VERSION = 1
};

static const char *const cut_names[] = {
    [CUT_NO_RULE] = "no_unwind_rule", [CUT_TOO_DEEP] = "too_deep", [CUT_UNREADABLE] = "unreadable",
    [CUT_NO_ROOM] = "no_room",        [CUT_32_BIT] = "32_bit",
};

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

static json_t *wait_seconds(const struct tally *tally, uint64_t ns)
{
    return tally->profile->capture.measured_waits ? json_real((double)ns / NS_PER_S) : json_null();
}

static json_t *waits_json(const struct tally *tally, const struct cost *cost)
{
    if (!tally->profile->capture.measured_waits)
        return json_null();
    json_t *object = json_object();
    for (size_t i = 0; i < WAIT_CAUSE_COUNT; i++)
        set(object, wait_cause_names[i], wait_seconds(tally, cost->waits[i]));
    return object;
}

static json_t *known(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

static void set_usage(json_t *object, const struct usage_sum *usage)
{
    set(object, "peak_rss_bytes", known(usage->peak_rss_bytes));
    set(object, "read_bytes", known(usage->read_bytes));
    set(object, "written_bytes", known(usage->written_bytes));
}

static void set_throttling(json_t *object, const struct usage_sum *usage)
{
    set(object, "throttled_s",
        usage->throttled_ns < 0 ? json_null() : json_real((double)usage->throttled_ns / NS_PER_S));
}

static json_t *held(const struct tally *tally, uint64_t bytes)
{
    return tally->profile->capture.measured_memory ? count(bytes) : json_null();
}

static void set_cost(json_t *object, const struct tally *tally, const struct cost *cost)
{
    const struct capture_row *capture = &tally->profile->capture;
    set_cpu(object, tally, cost);
    set(object, "wait_s", wait_seconds(tally, cost->wait_ns));
    set(object, "waits", waits_json(tally, cost));
    set(object, "minor_faults", capture->measured_faults ? count(cost->minor_faults) : json_null());
    set(object, "major_faults", capture->measured_faults ? count(cost->major_faults) : json_null());
    set(object, "peak_bytes", held(tally, cost->peak_bytes));
    set(object, "kept_bytes", held(tally, cost->kept_bytes));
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

static json_t *totals_json(const struct tally *tally, const struct usage_tally *usage)
{
    json_t *object = json_object(), *causes = json_object();
    set(object, "wall_s", json_real((double)tally->wall_ns / NS_PER_S));
    set_cost(object, tally, &tally->cost);
    set(object, "samples", count(cost_cpu(&tally->cost)));
    set(object, "lost_samples", count(tally->lost));
    set(object, "walked_in_kernel", count(tally->walked_in_kernel));
    set(object, "walked_from_copy", count(tally->walked_from_copy));
    set(object, "cache_misses_per_s",
        tally->counted_ns ? json_real(tally_miss_rate(tally)) : json_null());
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
    set(object, "idle_wait_s", wait_seconds(tally, tally->idle_wait_ns));
    set_usage(object, &usage->total);
    set_throttling(object, &usage->total);
    return object;
}

static json_t *categories_json(const struct tally *tally)
{
    json_t *object = json_object();
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        set(object, category_names[i], seconds(tally, tally->categories[i]));
    return object;
}

static json_t *phases_json(const struct tally *tally)
{
    static const char *const names[PHASE_COUNT] = {
        [PHASE_WORK] = "working",        [PHASE_STARTING] = "starting",
        [PHASE_IMPORTING] = "importing", [PHASE_LOADING] = "loading",
        [PHASE_COMPILING] = "compiling", [PHASE_EXITING] = "exiting",
    };
    json_t *object = json_object();
    for (size_t i = 0; i < PHASE_COUNT; i++)
        set(object, names[i], seconds(tally, tally->phases[i]));
    return object;
}

static json_t *calls_json(const struct tally *tally, const struct call *calls)
{
    json_t *list = json_array();
    array_each (call, calls) {
        json_t *object = json_object();
        set(object, "name", text(call->name));
        set(object, "total_s", seconds(tally, call->samples));
        set(object, "calls", calls_json(tally, call->calls));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *beneath_json(const struct tally *tally, const struct line_tally *line)
{
    json_t *list = json_array();
    array_each (item, line->beneath) {
        if (!cost_cpu(&item->cost))
            continue;
        json_t *object = json_object();
        set(object, "name", text(item->name));
        set(object, "file", path_of(tally->profile, item->source));
        set(object, "line", item->line ? count(item->line) : json_null());
        set_cpu(object, tally, &item->cost);
        set(object, "calls", calls_json(tally, call_tree_beneath(line->calls, item->name)));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *leads_json(const struct tally *tally, const struct line_tally *line)
{
    json_t *list = json_array();
    array_each (lead, line->leads) {
        json_t *object = json_object();
        set(object, "name", text(lead->name));
        set(object, "function", text(tally->profile->functions[lead->kernel].row.name));
        set_cpu(object, tally, &lead->cost);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *lines_json(const struct tally *tally, const struct memory_use *memory)
{
    json_t *list = json_array();
    array_each (line, tally->lines) {
        if (!line->line)
            continue;
        json_t *object = json_object();
        set(object, "file", path_of(tally->profile, line->source));
        set(object, "line", count(line->line));
        set_function(object, "function", &tally->profile->functions[line->function].row);
        set(object, "source",
            plain_string(source_line_plain(tally->texts, line->source, line->line, TABS_KEPT)));
        set_cost(object, tally, &line->cost);
        set(object, "total_s", seconds(tally, line->total));
        set(object, "approximate_s", seconds(tally, line->approximate));
        set(object, "idle_wait_s", wait_seconds(tally, line->idle.wait_ns));
        struct place place = {line->function, line->source, line->line};
        set(object, "growth_bytes_per_s", measure(memory_growth_at(memory, place)));
        set(object, "beneath", beneath_json(tally, line));
        set(object, "leads", leads_json(tally, line));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *functions_json(const struct tally *tally)
{
    json_t *list = json_array();
    array_each (function, tally->functions) {
        const struct function_row *row = &tally->profile->functions[function->function].row;
        json_t *object = json_object();
        set_function(object, "name", row);
        set(object, "file", path_of(tally->profile, row->source));
        set(object, "object", text(row->object));
        set(object, "version", count(row->version));
        set_cost(object, tally, &function->cost);
        set(object, "self_s", seconds(tally, cost_cpu(&function->cost)));
        set(object, "total_s", seconds(tally, function->total));
        set(object, "calls_per_s", measure(function->calls.per_s));
        set(object, "per_call_s", measure(function->calls.each_s));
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
        set(object, "name", text(thread_name(thread)));
        set(object, "kernel_name", text(thread->name));
    }
    set(object, "command", text(process->command));
    set(object, "container",
        text(process->container ? profile->containers[process->container].name : NULL));
    set_cost(object, tally, &owner->cost);
    set(object, "idle_worker_s", seconds(tally, owner->idle_worker));
    set(object, "idle_wait_s", wait_seconds(tally, owner->idle_wait_ns));
    return object;
}

static json_t *programs_json(const struct tally *tally, const struct programs *programs)
{
    const struct profile *profile = tally->profile;
    json_t *list = json_array();
    array_each (program, programs->ranked) {
        json_t *object = json_object(), *pids = json_array();
        array_each (process, program->processes)
            json_array_append_new(pids, json_integer(profile->processes[process->id].pid));
        set(object, "name", text(program->name));
        set(object, "container",
            text(program->container ? profile->containers[program->container].name : NULL));
        set(object, "pids", pids);
        set_cost(object, tally, &program->cost);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *processes_json(const struct tally *tally, const struct programs *programs,
                              const struct usage_tally *usage, const struct memory_use *memory)
{
    json_t *list = json_array();
    array_each (owner, tally->processes) {
        json_t *object = task_json(tally, owner, NULL);
        set(object, "title", text(tally->profile->processes[owner->id].title));
        set(object, "program", text(programs->ranked[programs->places[owner->id]].name));
        set_usage(object, &usage->processes[owner->id]);
        const struct process_memory *own = memory_of_process(memory, owner->id);
        set(object, "shared_bytes", own ? count(own->shared_bytes) : json_null());
        set(object, "out_of_memory", own ? json_boolean(own->was_killed) : json_null());
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *threads_json(const struct tally *tally)
{
    json_t *list = json_array();
    array_each (owner, tally->threads)
        json_array_append_new(list, task_json(tally, owner, &tally->profile->threads[owner->id]));
    return list;
}

static json_t *containers_json(const struct tally *tally, const struct usage_tally *usage)
{
    json_t *list = json_array();
    array_each (owner, tally->containers) {
        json_t *object = json_object();
        set(object, "name", text(tally->profile->containers[owner->id].name));
        set(object, "cgroup", text(tally->profile->containers[owner->id].cgroup));
        set_cost(object, tally, &owner->cost);
        set_usage(object, &usage->containers[owner->id]);
        set_throttling(object, &usage->containers[owner->id]);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *intervals_json(const struct profile *profile, const struct query *query,
                              const struct usage_tally *usage)
{
    json_t *list = json_array();
    for (size_t id = 1; id < arrlenu(profile->intervals); id++) {
        const struct interval_row *interval = &profile->intervals[id];
        if (!query_keeps_interval(query, interval))
            continue;
        json_t *object = json_object();
        set(object, "start_s", json_real((double)interval->start_ns / NS_PER_S));
        set(object, "end_s", json_real((double)interval->end_ns / NS_PER_S));
        set(object, "rss_bytes", known(usage->intervals[id].rss_bytes));
        set_usage(object, &usage->intervals[id]);
        set_throttling(object, &usage->intervals[id]);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *finding_json(const struct finding *finding)
{
    json_t *object = json_object();
    set(object, "code", text(finding->code));
    set(object, "file", text(finding->path));
    set(object, "line", finding->place.line ? count(finding->place.line) : json_null());
    set(object, "function", text(finding->name));
    set(object, "share", json_real(finding->share));
    set(object, "max_speedup", finding->speedup > 0 ? json_real(finding->speedup) : json_null());
    set(object, "message", text(finding->message));
    set(object, "cure", text(finding->cure));
    set(object, "proved", json_boolean(finding->is_proved));
    return object;
}

static void set_verdict(json_t *root, const struct tally *tally, const struct query *query)
{
    struct verdict *verdict = verdict_build(tally, query);
    json_t *object = json_object(), *findings = json_array();
    set(object, "bound", text(verdict->bound));
    set(object, "likely", json_boolean(verdict->likely));
    set(object, "cores", json_real(verdict->cores));
    set(object, "message", text(verdict->message));
    array_each (finding, verdict->findings)
        json_array_append_new(findings, finding_json(finding));
    set(root, "verdict", object);
    set(root, "findings", findings);
    verdict_free(verdict);
}

static json_t *compilations_json(const struct profile *profile, const struct query *query)
{
    struct compiled *all = compilations_add_up(profile, query);
    json_t *list = json_array();
    array_each (each, all) {
        json_t *object = json_object();
        set(object, "function", text(each->row.name));
        set(object, "signature", text(each->row.signature));
        set(object, "file", text(each->row.path));
        set(object, "line", count(each->row.line));
        set(object, "count", count(each->count));
        set(object, "processes", count(arrlenu(each->processes)));
        set(object, "cpu_s", json_real((double)each->row.ns / NS_PER_S));
        set(object, "cache", text(cache_use_name(each->row.cache)));
        set(object, "reason", text(hitch_reason(each->row.hitch)));
        json_array_append_new(list, object);
    }
    compilations_free(all);
    return list;
}

static json_t *notes_json(const struct profile *profile)
{
    json_t *list = json_array();
    array_each (note, profile->notes) {
        json_t *object = json_object();
        set(object, "code", text(note->code));
        set(object, "message", text(note->message));
        json_array_append_new(list, object);
    }
    return list;
}

void report_write_json(const struct profile *profile, const struct report_options *options,
                       FILE *out)
{
    struct tally *tally = tally_build(profile, &options->query);
    struct usage_tally *usage = usage_tally_build(profile, &options->query);
    struct memory_use memory = memory_use_of(profile, &options->query);
    json_t *root = json_start();
    set(root, "version", count(JSON_VERSION));
    set(root, "capture", capture_json(&profile->capture));
    set(root, "totals", totals_json(tally, usage));
    set_verdict(root, tally, &options->query);
    set(root, "categories", categories_json(tally));
    set(root, "phases", phases_json(tally));
    set(root, "lines", lines_json(tally, &memory));
    set(root, "functions", functions_json(tally));
    set(root, "compilations", compilations_json(profile, &options->query));
    struct programs programs = programs_of(tally);
    set(root, "programs", programs_json(tally, &programs));
    set(root, "processes", processes_json(tally, &programs, usage, &memory));
    programs_clear(&programs);
    set(root, "threads", threads_json(tally));
    set(root, "containers", containers_json(tally, usage));
    set(root, "intervals", intervals_json(profile, &options->query, usage));
    set(root, "notes", notes_json(profile));
    json_finish(root, out);
    memory_use_clear(&memory);
    usage_tally_free(usage);
    tally_free(tally);
}
