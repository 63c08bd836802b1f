#include "report/text/view_timeline.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/columns.h"
#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"

#define SECOND ((int64_t)NS_PER_S)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define PEAK_RATIO 1.25 /* what stands less above the mean is no peak */

enum {
    ROWS = 30,
    MOST_ROWS = 10000,
    PIPE_COLUMNS = 120,
    BAR_WIDTH = 10,
    NUMBER_WIDTH = 5,
    NAME_WIDTH = 14,
    GAP = 2,
};

struct column {
    uint32_t group;
    char name[128];
    double highest; /* of its rows, in seconds: the first or last may be a mere sliver */
    size_t width;
};

struct chart {
    struct page *page;
    const struct timeline *timeline;
    struct timeline_slice whole;
    bool by_clock, with_zone;
    int64_t step_ns;
    int64_t window_ns; /* of peaks. With a shorter one than the step, rows have a column for it */
    struct timeline_slice *rows;
    struct column *columns;
    bool has_other;
    size_t time_width;
    double tallest;
};

struct label {
    char text[48];
};

static struct label length_label(int64_t ns)
{
    static const struct {
        int64_t ns;
        const char *name;
    } units[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "min"}, {SECOND, "s"}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && ns < units[unit].ns)
        unit++;
    struct label label;
    double amount = round(10 * (double)ns / (double)units[unit].ns) / 10;
    snprintf(label.text, sizeof(label.text), "%g %s", amount, units[unit].name);
    return label;
}

static struct tm local_time(int64_t ns)
{
    struct tm fields = {0};
    localtime_r(&(time_t){ns / SECOND}, &fields);
    return fields;
}

static struct label time_label(const struct chart *chart, int64_t ns)
{
    struct label label;
    struct tm fields = local_time(ns);
    if (!chart->by_clock)
        snprintf(label.text, sizeof(label.text), "%llds",
                 (long long)((ns - chart->timeline->origin_ns) / SECOND));
    else
        strftime(label.text, sizeof(label.text), chart->with_zone ? "%FT%T%z" : "%FT%T", &fields);
    return label;
}

static int64_t choose_step(const struct timeline *timeline, int64_t length_ns, size_t rows)
{
    static const int64_t steps[] = {
        SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND,
        MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
        HOUR,   2 * HOUR,   3 * HOUR,   6 * HOUR,    12 * HOUR,
    };
    int64_t least = MAX(length_ns / (int64_t)rows, timeline->grain_ns);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= least)
            return steps[i];
    return MIN(howmany(least, DAY), 10000) * DAY;
}

/* Rows start at round times on the local clock, or at round offsets. */
static void cut_rows(struct chart *chart)
{
    const struct timeline *timeline = chart->timeline;
    struct span all = {timeline->cells->start_ns, arrlast(timeline->cells).start_ns + 1};
    size_t rows = MIN(chart->page->options->limit ?: ROWS, MOST_ROWS);
    int64_t step = chart->step_ns = choose_step(timeline, all.end_ns - all.start_ns, rows);
    chart->window_ns = step >= 5 * MINUTE                                    ? MINUTE
                       : step >= 30 * SECOND && timeline->grain_ns == SECOND ? 10 * SECOND
                                                                             : step;
    chart->whole = timeline_slice(timeline, all);
    long zone = local_time(all.start_ns).tm_gmtoff;
    int64_t origin = chart->by_clock ? -(zone / 60 * MINUTE) : timeline->origin_ns;
    int64_t start = all.start_ns - (all.start_ns - origin) % step;
    for (; start < all.end_ns; start += step) {
        arrput(chart->rows, timeline_slice(timeline, (struct span){start, start + step}));
        chart->tallest = fmax(chart->tallest, slice_cpus(&arrlast(chart->rows)));
        /* When the clocks go back, an hour comes twice. */
        chart->with_zone |= local_time(start + step).tm_gmtoff != zone;
    }
    chart->time_width = MAX(strlen(time_label(chart, start).text), strlen("from"));
}

/* The window of `row` that used the most CPU time. A sliver of one would be mostly chance. */
static struct timeline_slice find_peak(const struct chart *chart, const struct timeline_slice *row)
{
    struct timeline_slice peak = {0};
    for (const struct timeline_cell *cell = row->first; cell < row->end;) {
        int64_t start = cell->start_ns - (cell->start_ns - row->span.start_ns) % chart->window_ns;
        struct timeline_slice window =
            timeline_slice(chart->timeline, (struct span){start, start + chart->window_ns});
        if (window.wall_s >= 0.5 * (double)chart->window_ns / NS_PER_S &&
            (!peak.first || slice_cpus(&window) > slice_cpus(&peak)))
            peak = window;
        cell = window.end;
    }
    return peak;
}

static bool has_peaks(const struct chart *chart)
{
    return chart->window_ns < chart->step_ns;
}

static int compare_columns(const void *left, const void *right)
{
    const struct column *a = left, *b = right;
    if (a->highest != b->highest)
        return a->highest < b->highest ? 1 : -1;
    return a->group < b->group ? -1 : 1;
}

/* Names differ at either end, as a pod's replicas and an interpreter's scripts do. */
static void shorten_name(const char *name, struct column *column)
{
    if (name[0] == '/' && columns_of(name) > NAME_WIDTH) /* a cgroup with no better name */
        name = path_name(name);
    char *text =
        xstrndup(name, strlen(name) - (ends_with(name, ".service") ? strlen(".service") : 0));
    size_t columns = columns_of(text), head = columns_prefix(text, NAME_WIDTH / 2 - 1);
    if (columns <= NAME_WIDTH)
        snprintf(column->name, sizeof(column->name), "%s", text);
    else
        snprintf(column->name, sizeof(column->name), "%.*s…%s", (int)head, text,
                 text + columns_prefix(text, columns - NAME_WIDTH / 2));
    free(text);
}

/* By their highest row, so that the cause of a spike has a column though its total is small. */
static void choose_columns(struct chart *chart)
{
    const struct timeline *timeline = chart->timeline;
    for (uint32_t group = 1; group < arrlenu(timeline->groups); group++) {
        struct column column = {.group = group};
        shorten_name(timeline->groups[group], &column);
        column.width = MAX(columns_of(column.name), NUMBER_WIDTH);
        arrput(chart->columns, column);
    }
    array_each (row, chart->rows) {
        double *cpus = slice_cpus_by_group(timeline, row);
        array_each (column, chart->columns)
            column->highest = fmax(column->highest, cpus[column->group] * row->wall_s);
        free(cpus);
    }
    SORT(chart->columns, compare_columns);
    size_t count = 0, room = chart->page->options->columns ?: PIPE_COLUMNS;
    size_t used =
        chart->time_width + (size_t)(2 + has_peaks(chart)) * (GAP + NUMBER_WIDTH) + GAP + BAR_WIDTH;
    while (count < arrlenu(chart->columns) && (used += GAP + chart->columns[count].width) < room)
        count++;
    chart->has_other = count < arrlenu(chart->columns);
    if (chart->has_other)
        arrdeln(chart->columns, count, arrlenu(chart->columns) - count);
}

static void print_name(struct page *page, const char *name, size_t width)
{
    page_print(page, STYLE_DIM, "%*s%s", (int)(GAP + width - columns_of(name)), "", name);
}

static void print_heading(const struct chart *chart)
{
    struct page *page = chart->page;
    page_end_line(page);
    page_print(page, STYLE_BOLD, "CPUs busy, by %s",
               chart->timeline->by_container ? "container" : "program");
    page_print(page, STYLE_PLAIN, "   A row is %s", length_label(chart->step_ns).text);
    if (has_peaks(chart))
        page_print(page, STYLE_PLAIN, ", and its peak is its busiest %s",
                   chart->window_ns == MINUTE ? "minute" : length_label(chart->window_ns).text);
    page_print(page, STYLE_PLAIN, ".");
    page_end_line(page);
    page_print(page, STYLE_DIM, "%-*s%*s%*s", (int)chart->time_width, "from", GAP + NUMBER_WIDTH,
               "all", GAP + BAR_WIDTH, "");
    if (has_peaks(chart))
        print_name(page, "peak", NUMBER_WIDTH);
    array_each (column, chart->columns)
        print_name(page, column->name, column->width);
    if (chart->has_other)
        print_name(page, "other", NUMBER_WIDTH);
    page_end_line(page);
}

static void print_cpus(struct page *page, double cpus, size_t width)
{
    if (cpus < 0.005)
        page_print(page, STYLE_DIM, "%*s", (int)(GAP + width), "0");
    else
        page_print(page, STYLE_PLAIN, "%*.*f", (int)(GAP + width), cpus < 99.995 ? 2 : 0, cpus);
}

static void print_bar(struct page *page, double share)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long left = lround(share * BAR_WIDTH * 8);
    page_print(page, STYLE_PLAIN, "%*s", GAP, "");
    for (size_t i = 0; i < BAR_WIDTH; i++, left -= 8)
        page_print(page, STYLE_PLAIN, "%s", eighths[MAX(MIN(left, 8), 0)]);
}

static void print_row(const struct chart *chart, const struct timeline_slice *row)
{
    struct page *page = chart->page;
    double other = slice_cpus(row), *cpus = slice_cpus_by_group(chart->timeline, row);
    page_column(page, STYLE_PLAIN, time_label(chart, row->span.start_ns).text, chart->time_width);
    print_cpus(page, other, NUMBER_WIDTH);
    print_bar(page, chart->tallest > 0 ? other / chart->tallest : 0);
    if (has_peaks(chart)) {
        struct timeline_slice peak = find_peak(chart, row);
        print_cpus(page, slice_cpus(peak.first ? &peak : row), NUMBER_WIDTH);
    }
    array_each (column, chart->columns) {
        print_cpus(page, cpus[column->group], column->width);
        other -= cpus[column->group];
    }
    if (chart->has_other)
        print_cpus(page, other, NUMBER_WIDTH);
    page_end_line(page);
    free(cpus);
}

/* A gap is told after the row in which it starts. Those that start in one row are told together. */
static void print_gaps(const struct chart *chart, const struct timeline_slice *row)
{
    const struct span *recorded = chart->timeline->recorded;
    struct span gaps = {0};
    size_t count = 0;
    int64_t ns = 0;
    for (size_t i = 1; i < arrlenu(recorded); i++) {
        if (recorded[i - 1].end_ns < row->span.start_ns ||
            recorded[i - 1].end_ns >= row->span.end_ns)
            continue;
        gaps =
            (struct span){count++ ? gaps.start_ns : recorded[i - 1].end_ns, recorded[i].start_ns};
        ns += recorded[i].start_ns - recorded[i - 1].end_ns;
    }
    if (!count)
        return;
    page_print(chart->page, STYLE_HOT, "%*snot recorded for %s", GAP, "", length_label(ns).text);
    if (count > 1)
        page_print(chart->page, STYLE_HOT, " in %zu gaps", count);
    page_print(chart->page, STYLE_HOT, ", from %s to %s", time_label(chart, gaps.start_ns).text,
               time_label(chart, gaps.end_ns).text);
    page_end_line(chart->page);
}

/* Among many windows, chance alone gives one more samples than the mean. */
static bool stands_out(const struct chart *chart, const struct timeline_slice *peak)
{
    const struct timeline_slice *whole = &chart->whole;
    if (slice_cpus(peak) <= PEAK_RATIO * slice_cpus(whole))
        return false;
    double samples = (double)chart->timeline->samples, windows = whole->wall_s / peak->wall_s;
    /* The root of a count has a standard error of a half. */
    double errors = 2 * (sqrt(samples * peak->cpu_s / whole->cpu_s) - sqrt(samples / windows));
    return errors > sqrt(2 * log(windows)) + 1;
}

/* It names the group that rose most, which need not be the largest. */
static void print_busiest(const struct chart *chart)
{
    struct timeline_slice peak = {0};
    array_each (row, chart->rows) {
        struct timeline_slice own = find_peak(chart, row);
        peak = slice_cpus(&own) > slice_cpus(&peak) ? own : peak;
    }
    if (!stands_out(chart, &peak))
        return;
    double *then = slice_cpus_by_group(chart->timeline, &peak);
    double *mean = slice_cpus_by_group(chart->timeline, &chart->whole);
    size_t most = 1;
    for (size_t group = 2; group < arrlenu(chart->timeline->groups); group++)
        most = then[group] - mean[group] > then[most] - mean[most] ? group : most;
    char *text =
        xasprintf("The busiest %s used %.2f CPUs. %s rose most, to %.2f from a mean of "
                  "%.2f. To see it:",
                  chart->window_ns == MINUTE ? "minute" : length_label(chart->window_ns).text,
                  slice_cpus(&peak), chart->timeline->groups[most], then[most], mean[most]);
    page_end_line(chart->page);
    page_paragraph(chart->page, text);
    page_print(chart->page, STYLE_BOLD, "%*s--since %s --until %s", GAP, "",
               time_label(chart, peak.span.start_ns).text,
               time_label(chart, peak.span.end_ns).text);
    page_end_line(chart->page);
    free(text);
    free(then);
    free(mean);
}

static void print_chart(struct page *page, const struct timeline *timeline, bool by_clock)
{
    if (!timeline->cells)
        return;
    struct chart chart = {.page = page, .timeline = timeline, .by_clock = by_clock};
    cut_rows(&chart);
    choose_columns(&chart);
    print_heading(&chart);
    array_each (row, chart.rows) {
        if (row->wall_s > 0)
            print_row(&chart, row);
        print_gaps(&chart, row);
    }
    print_busiest(&chart);
    arrfree(chart.rows);
    arrfree(chart.columns);
}

/* A host's time is told by the clock, and a program's from the start of its recording. */
void view_timeline(struct page *page)
{
    const struct capture_row *capture = &page->profile->capture;
    struct timeline *timeline = timeline_of(page->profile, &page->options->query,
                                            capture->wide ? 0 : (int64_t)capture->started_at_ns);
    print_chart(page, timeline, capture->wide);
    timeline_free(timeline);
}

void print_directory_timeline(struct page *page, const struct timeline *timeline)
{
    page_print(page, STYLE_BOLD, "%s", page->profile->capture.title);
    if (timeline->cells) {
        struct timeline_slice whole = timeline_slice(timeline, ALL_TIME);
        page_print(page, STYLE_PLAIN, "    %s recorded   %s sample%s, %s lost",
                   length_label((int64_t)fmin(whole.wall_s * NS_PER_S, 1e18)).text,
                   count_text(timeline->samples).text, timeline->samples == 1 ? "" : "s",
                   count_text(timeline->lost).text);
        page_end_line(page);
        page_print(page, STYLE_PLAIN, "%.2f of %u CPUs busy.", slice_cpus(&whole),
                   page->profile->capture.cpus);
    }
    page_end_line(page);
    print_chart(page, timeline, true);
    if (page->profile->notes)
        page_end_line(page);
    array_each (note, page->profile->notes) {
        char *line = xasprintf("Note: %s", note->message);
        page_paragraph(page, line);
        free(line);
    }
}
