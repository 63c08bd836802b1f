/* A dump for a terminal: the processes, and then each distinct stack under its threads. */
#include <string.h>

#include "base/containers.h"
#include "base/strings.h"
#include "report/dump.h"
#include "report/text/page.h"

enum {
    MOST_NAMED = 6,
    WIDEST_FUNCTION = 44,
    WIDEST_PLACE = 32,
    LONGEST_CYCLE = 8, /* of frames that call each other */
    FEWEST_REPEATS = 3,
    INDENT = 4,
    GAP = 3,
};

/* The threads that are in one state at one stack. */
struct group {
    char *key;
    const struct dumped_thread **threads;
};

static char *state_text(const struct thread_status *status)
{
    static const char *const states[THREAD_STATE_COUNT] = {
        [THREAD_RUNNING] = "running",
        [THREAD_STOPPED] = "stopped",
        [THREAD_TRACED] = "stopped by a debugger",
        [THREAD_FROZEN] = "frozen",
        [THREAD_ZOMBIE] = "ended (a zombie)",
    };
    static const char *const waits[WAIT_CAUSE_COUNT] = {
        [WAIT_DISK] = "waiting for the disk",
        [WAIT_NETWORK] = "waiting for a socket or pipe",
        [WAIT_SLEEP] = "sleeping",
        [WAIT_LOCK] = "waiting for a lock",
        [WAIT_GIL] = "waiting for the GIL",
        [WAIT_CPU] = "waiting for a CPU",
        [WAIT_OTHER] = "waiting",
    };
    const char *call = status->system_call, *function = status->kernel_function;
    return xasprintf("%s%s%s%s%s",
                     status->state == THREAD_WAITING ? waits[status->cause] : states[status->state],
                     call ? " in " : "", call ?: "", function ? ", uninterruptibly at " : "",
                     function ?: "");
}

static bool look_alike(const struct profile *profile, uint32_t left, uint32_t right)
{
    const struct frame_row *a = &profile->frames[left], *b = &profile->frames[right];
    return profile->functions[a->function].merged == profile->functions[b->function].merged &&
           a->source == b->source && a->line == b->line;
}

static char *group_key(const struct profile *profile, const struct dumped_thread *thread)
{
    char *key = NULL, *state = state_text(thread->status);
    size_t size;
    FILE *text = open_memstream(&key, &size);
    if (!text)
        return state;
    fprintf(text, "%s %d %d", state, thread->cut, thread->status->lacks_native_frames);
    array_each (index, thread->frames) {
        const struct frame_row *frame = &profile->frames[*index];
        fprintf(text, " %u:%u:%u", profile->functions[frame->function].merged, frame->source,
                frame->line);
    }
    fclose(text);
    free(state);
    return key;
}

/* A map by strings, in the order of each group's first thread. */
static struct group *group_threads(const struct dump *dump)
{
    struct group *groups = NULL;
    sh_new_arena(groups);
    array_each (thread, dump->threads) {
        char *key = group_key(dump->profile, thread);
        if (shgeti(groups, key) < 0)
            shputs(groups, (struct group){.key = key});
        struct group *group = shgetp(groups, key);
        arrput(group->threads, thread);
        free(key);
    }
    return groups;
}

static void print_halt(struct page *page, const struct thread_status *status)
{
    if (status->state == THREAD_STOPPED)
        page_print(page, STYLE_HOT, "  It is stopped by a signal. To let it go on: kill -CONT %d",
                   status->pid);
    else if (status->state == THREAD_TRACED)
        page_print(page, STYLE_HOT, "  It is stopped by a debugger or another tracer.");
    else if (status->state == THREAD_FROZEN)
        page_print(page, STYLE_HOT,
                   "  It is stopped: its cgroup is frozen, as in a paused container.");
    else
        return;
    page_end_line(page);
}

/* Returns how many there are. */
static size_t print_process_list(struct page *page, const struct dump *dump)
{
    size_t processes = 0, count = arrlenu(dump->threads);
    for (size_t first = 0, end; first < count; first = end, processes++) {
        const struct thread_status *status = dump->threads[first].status;
        size_t alike = 0;
        for (end = first; end < count && dump->threads[end].status->pid == status->pid; end++)
            alike += dump->threads[end].status->state == status->state;
        page_print(page, STYLE_PLAIN, "pid %d   %s thread%s   ", status->pid,
                   count_text(end - first).text, end - first == 1 ? "" : "s");
        if (status->container)
            page_print(page, STYLE_PLAIN, "%s   ", status->container);
        page_print(page, STYLE_BOLD, "%s", status->command);
        page_end_line(page);
        if (alike == end - first)
            print_halt(page, status);
    }
    return processes;
}

static void print_name(struct page *page, const struct dumped_thread *thread, bool with_pid)
{
    const struct thread_status *status = thread->status;
    page_print(page, STYLE_BOLD, "%s", thread->name);
    if (with_pid && status->pid != status->tid)
        page_print(page, STYLE_DIM, " (pid %d, tid %d)", status->pid, status->tid);
    else
        page_print(page, STYLE_DIM, " (%s %d)", with_pid ? "pid" : "tid", status->tid);
}

static void print_heading(struct page *page, const struct group *group, bool with_pid)
{
    size_t count = arrlenu(group->threads);
    char *state = state_text(group->threads[0]->status);
    page_end_line(page);
    if (count == 1)
        print_name(page, group->threads[0], with_pid);
    else
        page_print(page, STYLE_BOLD, "%s threads", count_text(count).text);
    page_print(page, STYLE_PLAIN, "   %s", state);
    page_end_line(page);
    free(state);
    if (count == 1)
        return;
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        page_print(page, STYLE_PLAIN, i ? ", " : "  ");
        print_name(page, group->threads[i], with_pid);
    }
    if (count > MOST_NAMED)
        page_print(page, STYLE_PLAIN, " and %s more", count_text(count - MOST_NAMED).text);
    page_end_line(page);
}

static void print_place(struct page *page, const struct frame_row *frame)
{
    if (!frame->source || !frame->line) {
        page_print(page, STYLE_DIM, "%s", short_path(page_function_file(page, frame->function)));
        return;
    }
    page_print(page, STYLE_DIM, "%s:%u%s", short_path(page->profile->sources[frame->source].path),
               frame->line, frame->approximate ? "~" : "");
    page->marked_approximate |= frame->approximate;
}

struct widths {
    size_t function, place;
};

/* The few that are wider than the limits push their own rows out. */
static struct widths measure(const struct page *page, const struct dumped_thread *thread)
{
    struct widths widths = {0};
    struct page trial = {.options = page->options, .profile = page->profile};
    array_each (index, thread->frames) {
        const struct frame_row *frame = &page->profile->frames[*index];
        trial.column = 0;
        page_function(&trial, STYLE_PLAIN, frame->function, true);
        if (trial.column > widths.function && trial.column <= WIDEST_FUNCTION)
            widths.function = trial.column;
        trial.column = 0;
        print_place(&trial, frame);
        if (trial.column > widths.place && trial.column <= WIDEST_PLACE)
            widths.place = trial.column;
        cell_line_clear(&trial.line);
    }
    return widths;
}

static void move_to(struct page *page, size_t column)
{
    page_print(page, STYLE_PLAIN, "%*s",
               (int)(column > page->column ? column - page->column : 0) + GAP, "");
}

static void print_frame(struct page *page, uint32_t index, struct widths widths, bool pays)
{
    const struct frame_row *frame = &page->profile->frames[index];
    char *source = source_line_plain(page->texts, frame->source, frame->line, TABS_EXPANDED);
    enum style style = pays ? STYLE_BOLD : source ? STYLE_PLAIN : STYLE_DIM;
    page_print(page, STYLE_PLAIN, "%*s", INDENT, "");
    page_function(page, style, frame->function, true);
    move_to(page, INDENT + widths.function);
    print_place(page, frame);
    move_to(page, INDENT + widths.function + GAP + widths.place);
    if (source)
        page_print(page, style, "%s", source + strspn(source, " "));
    page->marked_no_text |=
        !source && page->profile->functions[frame->function].row.kind == KIND_PYTHON;
    page_end_line(page);
    free(source);
}

static void print_remark(struct page *page, const char *remark)
{
    page_print(page, STYLE_DIM, "%*s(%s)", INDENT, "", remark);
    page_end_line(page);
}

/* Says so if the frames before `at` are repeated from there on. Returns how many that covers. */
static size_t fold_recursion(struct page *page, const uint32_t *frames, size_t at, size_t first)
{
    for (size_t cycle = 1; cycle <= LONGEST_CYCLE && cycle <= at - first; cycle++) {
        size_t end = at;
        while (end < arrlenu(frames) && look_alike(page->profile, frames[end], frames[end - cycle]))
            end++;
        size_t repeats = (end - at) / cycle;
        if (repeats < FEWEST_REPEATS)
            continue;
        char *remark = cycle == 1
                           ? xasprintf("and %zu more like it", repeats)
                           : xasprintf("and %zu more rounds of those %zu frames", repeats, cycle);
        print_remark(page, remark);
        free(remark);
        return repeats * cycle;
    }
    return 0;
}

static void print_stack(struct page *page, const struct dumped_thread *thread)
{
    const struct thread_status *status = thread->status;
    if (!thread->frames && status->state != THREAD_ZOMBIE)
        print_remark(page, "its stack could not be read");
    else if (thread->frames && status->lacks_native_frames)
        print_remark(page, "Python's frames alone: the native ones could not be read");
    else if (thread->cut)
        print_remark(page, thread->cut == CUT_TOO_DEEP
                               ? "the stack is too deep: some callers are left out"
                               : "some callers could not be found");
    struct widths widths = measure(page, thread);
    for (size_t at = 0, first = 0; at < arrlenu(thread->frames);) {
        print_frame(page, thread->frames[at], widths, at + 1 == thread->user_depth);
        size_t folded = fold_recursion(page, thread->frames, ++at, first);
        at += folded;
        first = folded ? at : first;
    }
}

static void print_notes(struct page *page)
{
    bool is_first = true;
    array_each (note, page->profile->notes) {
        if (starts_with(note->code, "source_") && !page->marked_no_text)
            continue;
        if (is_first)
            page_end_line(page);
        is_first = false;
        page_print(page, STYLE_PLAIN, "Note: ");
        page_paragraph(page, note->message);
    }
}

void dump_write_text(const struct dump *dump, const struct report_options *options, FILE *out)
{
    struct page page = {.out = out, .options = options, .profile = dump->profile};
    page.texts = source_texts_new(dump->profile);
    size_t processes = print_process_list(&page, dump);
    if (!processes)
        page_paragraph(&page, "The target has no threads.");
    struct group *groups = group_threads(dump);
    for (ptrdiff_t i = 0; i < shlen(groups); i++) {
        print_heading(&page, &groups[i], processes > 1);
        print_stack(&page, groups[i].threads[0]);
        arrfree(groups[i].threads);
    }
    shfree(groups);
    if (page.marked_approximate) {
        page_end_line(&page);
        page_paragraph(&page,
                       "~ The instruction has no line of its own, so this is a neighbour's.");
    }
    print_notes(&page);
    source_texts_free(page.texts);
}
