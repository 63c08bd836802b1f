/* A dump for programs: see docs/reference/json.md. */
#include "base/containers.h"
#include "report/analysis/source_text.h"
#include "report/dump.h"
#include "report/export/json_values.h"

static json_t *frame_json(const struct profile *profile, struct source_texts *texts, uint32_t index)
{
    const struct frame_row *frame = &profile->frames[index];
    const struct function_row *function = &profile->functions[frame->function].row;
    uint32_t source = frame->source ?: function->source;
    bool has_line = frame->source && frame->line;
    json_t *object = json_object();
    set_function(object, "function", function);
    set(object, "file", text(source ? profile->sources[source].path : NULL));
    set(object, "line", has_line ? count(frame->line) : json_null());
    set(object, "source",
        plain_string(has_line ? source_line_plain(texts, source, frame->line, TABS_KEPT) : NULL));
    set(object, "approximate", json_boolean(has_line && frame->approximate));
    set(object, "object", text(function->object));
    return object;
}

/* Threads share frames, so `made` keeps each one's object, by index. */
static json_t *frames_json(const struct dump *dump, struct source_texts *texts, json_t **made,
                           const struct dumped_thread *thread)
{
    json_t *list = json_array();
    for (size_t i = arrlenu(thread->frames); i-- > 0;) {
        uint32_t index = thread->frames[i];
        if (made[index])
            json_array_append(list, made[index]);
        else
            json_array_append_new(list, made[index] = frame_json(dump->profile, texts, index));
    }
    return list;
}

static json_t *thread_json(const struct dumped_thread *thread)
{
    static const char *const states[THREAD_STATE_COUNT] = {
        [THREAD_RUNNING] = "running", [THREAD_WAITING] = "waiting", [THREAD_STOPPED] = "stopped",
        [THREAD_TRACED] = "traced",   [THREAD_FROZEN] = "frozen",   [THREAD_ZOMBIE] = "zombie",
    };
    const struct thread_status *status = thread->status;
    json_t *object = json_object();
    set(object, "pid", json_integer(status->pid));
    set(object, "tid", json_integer(status->tid));
    set(object, "name", text(thread->name));
    set(object, "kernel_name", text(status->name));
    set(object, "command", text(status->command));
    set(object, "container", text(status->container));
    set(object, "state", text(states[status->state]));
    set(object, "waits_for",
        text(status->state == THREAD_WAITING ? wait_cause_names[status->cause] : NULL));
    set(object, "system_call", text(status->system_call));
    set(object, "kernel_function", text(status->kernel_function));
    set(object, "complete",
        json_boolean(thread->frames && !thread->cut && !status->lacks_native_frames));
    return object;
}

void dump_write_json(const struct dump *dump, const struct report_options *options, FILE *out)
{
    (void)options;
    const struct profile *profile = dump->profile;
    struct source_texts *texts = source_texts_new(profile);
    json_t **made = xcalloc(arrlenu(profile->frames), sizeof(json_t *));
    json_t *root = json_start(), *threads = json_array(), *notes = json_array();
    array_each (thread, dump->threads) {
        json_t *object = thread_json(thread);
        set(object, "frames", frames_json(dump, texts, made, thread));
        json_array_append_new(threads, object);
    }
    array_each (note, profile->notes) {
        json_t *object = json_object();
        set(object, "code", text(note->code));
        set(object, "message", text(note->message));
        json_array_append_new(notes, object);
    }
    set(root, "version", count(1));
    set(root, "mode", text(profile->capture.mode));
    set(root, "threads", threads);
    set(root, "notes", notes);
    json_finish(root, out);
    free(made);
    source_texts_free(texts);
}
