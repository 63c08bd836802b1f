/*
 * The browser report: the page in html/, which never varies, followed by two blocks of data.
 * A target's text is only ever in the JSON block, and the page shows it only as text.
 */
#include "base/clock.h"
#include "base/containers.h"
#include "base/embed.h"
#include "report/advice/verdict.h"
#include "report/export/exports.h"
#include "report/export/html_code.h"
#include "report/export/html_memory.h"
#include "report/numba/causes.h"
#include "report/programs/names.h"
#include "report/programs/programs.h"
#include "report/text/view_waits.h"

EMBED_FILE(html_page, "report_page.html");

static json_t *strings_json(const char *const *strings, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, html_string(strings[i]));
    return list;
}

static json_t *shades_json(void)
{
    json_t *list = json_array();
    for (const struct shade_style *style = shade_styles; style < shade_styles + SHADE_COUNT;
         style++)
        json_array_append_new(list, json_pack("{ss ss ss}", "name", style->name, "label",
                                              style->label, "colour", style->colour));
    return list;
}

static json_t *capture_json(const struct tally *tally, const struct query *query)
{
    const struct capture_row *capture = &tally->profile->capture;
    return json_pack(
        "{so so so sI sI sI sI sf sb sb sb}", "title", html_string(capture->title), "host",
        html_string(capture->host), "mode", html_string(capture->mode), "startedAt",
        (json_int_t)(capture->started_at_ns / NS_PER_S), "hz", (json_int_t)capture->hz, "samples",
        (json_int_t)cost_cpu(&tally->cost), "lost", (json_int_t)tally->lost, "incompletePercent",
        tally_percent(tally, tally_incomplete(tally)), "measuredSys", capture->measured_sys,
        "measuredWaits", capture->measured_waits, "filtered", query_has_filter(query));
}

/* [id, start, end], in seconds from the capture's start. */
static json_t *intervals_json(const struct profile *profile, const struct query *query)
{
    json_t *list = json_array();
    for (size_t id = 1; id < arrlenu(profile->intervals); id++) {
        const struct interval_row *interval = &profile->intervals[id];
        if (query_keeps_interval(query, interval))
            json_array_append_new(list, json_pack("[Iff]", (json_int_t)id,
                                                  (double)interval->start_ns / NS_PER_S,
                                                  (double)interval->end_ns / NS_PER_S));
    }
    return list;
}

static void add_programs(json_t *data, const struct profile *profile, const struct programs *all)
{
    json_t *programs = json_array(), *processes = json_array();
    array_each (program, all->ranked) {
        json_int_t id = program - all->ranked, container = program->container;
        json_array_append_new(programs,
                              json_pack("{sI so sI sI}", "id", id, "name",
                                        html_string(program->name), "container", container,
                                        "samples", (json_int_t)cost_cpu(&program->cost)));
        array_each (owner, program->processes) {
            const struct process_row *process = &profile->processes[owner->id];
            char *label = process_label(process);
            json_array_append_new(processes,
                                  json_pack("{sI sI si so sI sI}", "id", (json_int_t)owner->id,
                                            "samples", (json_int_t)cost_cpu(&owner->cost), "number",
                                            process->pid, "name", html_string(label), "program", id,
                                            "container", container));
            free(label);
        }
    }
    json_object_set_new(data, "programs", programs);
    json_object_set_new(data, "processes", processes);
}

/* Only those with samples, so that a filtered report does not name the rest. */
static void add_owners(json_t *data, const struct tally *tally)
{
    const struct profile *profile = tally->profile;
    json_t *containers = json_array(), *threads = json_array();
    array_each (owner, tally->containers)
        json_array_append_new(containers,
                              json_pack("{sI sI so}", "id", (json_int_t)owner->id, "samples",
                                        (json_int_t)cost_cpu(&owner->cost), "name",
                                        html_string(profile->containers[owner->id].name)));
    struct programs programs = programs_of(tally);
    add_programs(data, profile, &programs);
    array_each (owner, tally->threads) {
        const struct thread_row *thread = &profile->threads[owner->id];
        json_array_append_new(
            threads, json_pack("{sI sI si so sI sI sI}", "id", (json_int_t)owner->id, "samples",
                               (json_int_t)cost_cpu(&owner->cost), "number", thread->tid, "name",
                               html_string(thread_name(thread)), "process",
                               (json_int_t)programs.standing[thread->process], "program",
                               (json_int_t)programs.places[thread->process], "container",
                               (json_int_t)profile->processes[thread->process].container));
    }
    json_object_set_new(data, "containers", containers);
    programs_clear(&programs);
    json_object_set_new(data, "threads", threads);
}

static json_t *waits_json(const struct html_stacks *stacks)
{
    json_t *list = json_array();
    const struct wait_place **waits = waits_worth_showing(stacks->tally);
    array_each (each, waits) {
        const struct wait_place *wait = *each;
        json_array_append_new(
            list, json_pack("{sf ss sI so sI sI}", "seconds", (double)wait->ns / NS_PER_S, "label",
                            wait_label(wait), "threads", (json_int_t)wait->threads, "function",
                            html_function(stacks, wait->function), "source",
                            (json_int_t)wait->source, "line", (json_int_t)wait->line));
    }
    arrfree(waits);
    return list;
}

/* Takes over `words`. */
static void add_remark(json_t *remarks, struct place place, char *words)
{
    json_array_append_new(remarks, json_pack("[IIo]", (json_int_t)place.source,
                                             (json_int_t)place.line, html_string(words)));
    free(words);
}

/* What stands beside the lines of hot loops, as [source, line, words]. */
static json_t *loops_json(const struct profile *profile, const struct query *query)
{
    struct hot_loops *loops = hot_loops_find(profile, query);
    json_t *remarks = json_array();
    array_each (loop, loops->all) {
        if (!hot_loop_is_listed(loops, loop))
            break;
        char *width = causes_describe_width(loop);
        add_remark(remarks, loop->place,
                   xasprintf("Loop%s%s: %s, %.1f%% of CPU time.", *loop->within ? " in " : "",
                             loop->within, width,
                             100.0 * (double)loop->samples / (double)loops->samples));
        struct cause *causes = causes_of(loops, loop);
        array_each (cause, causes)
            add_remark(remarks, cause->place,
                       xasprintf("%s%s%s", cause->words, *cause->remedy ? " " : "", cause->remedy));
        causes_free(causes);
        free(width);
    }
    hot_loops_free(loops);
    return remarks;
}

static json_t *verdict_json(const struct html_stacks *stacks, const struct query *query)
{
    struct verdict *verdict = verdict_build(stacks->tally, query);
    json_t *findings = json_array();
    array_each (finding, verdict->findings) {
        struct place place = finding->place;
        json_array_append_new(
            findings,
            json_pack("{so so so sI sI}", "message", html_string(finding->message), "path",
                      html_string(finding->path ?: ""), "function",
                      place.function ? html_function(stacks, place.function) : json_null(),
                      "source", (json_int_t)place.source, "line", (json_int_t)place.line));
    }
    json_t *object =
        json_pack("{so so so so}", "message", html_string(verdict->message), "findings", findings,
                  "waits", waits_json(stacks), "loops", loops_json(stacks->tally->profile, query));
    verdict_free(verdict);
    return object;
}

static void add_sites(json_t *data, const struct html_stacks *stacks)
{
    json_t *sites = json_array(), *beneath = json_array();
    array_each (site, stacks->sites)
        json_array_append_new(sites, json_pack("[III]", (json_int_t)site->function,
                                               (json_int_t)site->source, (json_int_t)site->line));
    array_each (item, stacks->beneath)
        json_array_append_new(beneath, json_pack("[oII]", html_string(item->name),
                                                 (json_int_t)item->source, (json_int_t)item->line));
    json_object_set_new(data, "sites", sites);
    json_object_set_new(data, "beneath", beneath);
}

static json_t *data_json(const struct html_stacks *stacks, const struct query *query)
{
    const struct profile *profile = stacks->tally->profile;
    json_t *notes = json_array();
    array_each (note, profile->notes)
        json_array_append_new(notes, html_string(note->message));
    json_t *data = json_pack(
        "{so so so so so so so}", "capture", capture_json(stacks->tally, query), "verdict",
        verdict_json(stacks, query), "notes", notes, "intervals", intervals_json(profile, query),
        "shades", shades_json(), "categories", strings_json(category_names, CATEGORY_COUNT),
        "waits", strings_json(wait_cause_labels, WAIT_CAUSE_COUNT));
    add_owners(data, stacks->tally);
    add_sites(data, stacks);
    json_object_set_new(data, "memory", html_memory(stacks, query));
    html_add_code(data, stacks, query);
    return data;
}

/* "</script" or "<!--" would end or derail the block. JSON has these only inside its strings. */
static int put_json(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<' || text[i] == '>' || text[i] == '&')
            fprintf(out, "\\u%04x", text[i]);
        else
            fputc_unlocked(text[i], out);
    }
    return 0;
}

static void put_base64(const uint8_t *bytes, size_t size, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

/* Left to itself, Jansson would drop the values that it had no memory for. */
static void *allocate(size_t size)
{
    return xrealloc(NULL, size);
}

void report_write_html(const struct profile *profile, const struct report_options *options,
                       FILE *out)
{
    json_set_alloc_funcs(allocate, free);
    struct html_stacks stacks = html_stacks_build(profile, &options->query);
    json_t *data = data_json(&stacks, &options->query);
    fputs(html_page, out);
    fputs("<script type=\"application/json\" id=\"data\">", out);
    json_dump_callback(data, put_json, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputs("</script>\n<script type=\"application/gzip\" id=\"samples\">", out);
    put_base64(stacks.stream, stacks.stream_size, out);
    fputs("</script>\n</body>\n</html>\n", out);
    json_decref(data);
    html_stacks_free(&stacks);
}
