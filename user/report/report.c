#include "report/report.h"

#include <stdlib.h>

#include "base/containers.h"
#include "base/strings.h"
#include "report/export/exports.h"
#include "report/text/view_calls.h"
#include "report/text/view_memory.h"
#include "report/text/view_timeline.h"
#include "report/text/view_waits.h"
#include "report/text/views.h"

const struct view report_views[] = {
    {"summary", "the hottest lines, on one screen", view_summary, false},
    {"lines", "every function's source, line by line", view_lines, false},
    {"functions", "own and total time of each function", view_functions, false},
    {"callers", "who calls each function, and what it calls", view_callers, true},
    {"top-down", "the tree of calls, from the roots", view_top_down, true},
    {"bottom-up", "the hottest functions, each above the tree of its callers", view_bottom_up,
     true},
    {"asm", "the hottest functions' instructions and loops", view_asm, false},
    {"loops", "Numba's hot loops, with what keeps each slow and the cure", view_loops, false},
    {"compiles", "what Numba compiled, and whether its cache helped", view_compiles, false},
    {"memory", "the lines that hold memory, at the peak and at the end", view_memory, false},
    {"threads", "time and waits by thread", print_threads, false},
    {"processes", "time by program, with a count of its processes", view_processes, false},
    {"pids", "time by process", view_pids, false},
    {"containers", "time by container", view_containers, false},
    {"timeline", "CPU use over time, by container or program", view_timeline, false},
    {0},
};

const struct format report_formats[] = {
    {"text", ".txt .text ", "the chosen view", report_write_text, false, NULL, false},
    {"json", ".json ", "every figure, whatever the view", report_write_json, false, NULL, false},
    {"folded", ".folded .collapsed ", "a stack a line, for flame graph tools", report_write_folded,
     false, NULL, true},
    {"html", ".html .htm ", "one page for a browser; works offline", report_write_html, false, NULL,
     false},
    {"svg", ".svg ", "a flame graph", report_write_svg, false, NULL, true},
    {"dot", ".dot .gv ", "a pruned call graph, for Graphviz", report_write_dot, false, NULL, true},
    {"pprof", ".pprof .gz ", "for go tool pprof and Pyroscope", report_write_pprof, true, NULL,
     false},
    {"pstats", ".pstats .prof ", "for Python's pstats, snakeviz and gprof2dot", report_write_pstats,
     true, "the call counts in a pstats file are samples, not calls", false},
    {0},
};

const struct view *report_view_named(const char *name)
{
    for (const struct view *view = report_views; view->name; view++)
        if (strcmp(view->name, name) == 0)
            return view;
    return NULL;
}

const struct format *report_format_named(const char *name)
{
    for (const struct format *format = report_formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

const struct format *report_format_for_file(const char *path)
{
    const char *extension = strrchr(path_name(path), '.');
    if (!extension)
        return NULL;
    char *wanted = xasprintf("%s ", extension);
    const struct format *format = report_formats;
    while (format->name && !strcasestr(format->extensions, wanted))
        format++;
    free(wanted);
    return format->name ? format : NULL;
}

bool report_sort_named(const char *name, enum sort_key *key)
{
    static const struct {
        const char *name;
        enum sort_key key;
    } keys[] = {
        {"self", SORT_SELF},
        {"total", SORT_TOTAL},
        {"user", SORT_USER},
        {"sys", SORT_SYS},
        {"wait", SORT_WAIT},
        {"name", SORT_NAME},
        /* As cProfile spells them. */
        {"tottime", SORT_SELF},
        {"time", SORT_SELF},
        {"cumtime", SORT_TOTAL},
        {"cumulative", SORT_TOTAL},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (strcmp(keys[i].name, name) == 0) {
            *key = keys[i].key;
            return true;
        }
    }
    return false;
}

void report_write_text(const struct profile *profile, const struct report_options *options,
                       FILE *out)
{
    struct tally *tally = tally_build(profile, &options->query);
    struct page page = {.out = out, .options = options, .profile = profile, .tally = tally};
    page.texts = source_texts_new(profile);
    print_header(&page);
    const struct view *view = options->view ? options->view : report_views;
    const char *lack =
        view->is_weighted ? weight_lack(options->weight, profile, &tally->cost) : NULL;
    if (lack) {
        page_end_line(&page);
        page_paragraph(&page, lack);
    } else if (!cost_is_zero(&tally->cost) || view->print == view_memory) {
        view->print(&page);
    }
    print_footer(&page);
    source_texts_free(page.texts);
    tally_free(tally);
}

bool report_is_timeline(const struct format *format, const struct view *view)
{
    return format->write == report_write_text && view && view->print == view_timeline;
}

int report_write_timeline(struct series *directory, struct span range,
                          const struct report_options *options, FILE *out, struct error *err)
{
    struct profile *frame;
    struct timeline *timeline = timeline_read(directory, range, &options->query, &frame, err);
    if (!timeline)
        return -1;
    print_directory_timeline(&(struct page){.out = out, .options = options, .profile = frame},
                             timeline);
    timeline_free(timeline);
    profile_free(frame);
    return 0;
}
