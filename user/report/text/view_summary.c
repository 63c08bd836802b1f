/* One screen: the hottest lines of the hottest functions, with as much context as fits. */
#include "base/containers.h"
#include "base/sort.h"
#include "report/text/view_memory.h"
#include "report/text/view_waits.h"
#include "report/text/views.h"

enum {
    SOURCE_ROWS = 32, /* for all annotated functions together */
    TITLE_ROWS = 3,
    FEWEST_ROWS = 3,    /* that a function is worth annotating for */
    FEWEST_SAMPLES = 3, /* likewise, unless it is the first */
    MOST_HOT_ROWS = 20, /* that a function may take beyond its share, to show its hot lines */
    MOST_ANNOTATED = 4,
    MOST_START_UP = 2,
    MOST_FUNCTIONS = 7,
    FEWEST_SAMPLES_BESIDE_WAITS = 20,
    FEWEST_SAMPLES_IN_PACKAGE = 50,
    MOST_OTHERS = 5,
    MOST_OWNERS = 5,
    PIPE_COLUMNS = 200,
};

#define LEAST_ANNOTATED_PERCENT 2.0
#define LEAST_PERCENT 0.5

static uint64_t row_cpu(const struct listing_row *row)
{
    return row->tally ? cost_cpu(&row->tally->cost) + row->tally->led : 0;
}

/* Of the time in which the program worked, so that a long start-up hides nothing. */
static double steady_percent(const struct tally *tally, uint64_t samples)
{
    return samples >= FEWEST_SAMPLES
               ? 100.0 * (double)samples / (double)(tally->phases[PHASE_WORK] ?: 1)
               : 0;
}

static bool is_hot(const struct page *page, const struct listing_row *row)
{
    return row->tally && (tally_percent(page->tally, row_cpu(row)) >= LEAST_PERCENT ||
                          steady_percent(page->tally, row_cpu(row) - row->tally->start_up) >=
                              LEAST_ANNOTATED_PERCENT);
}

/* The rows that its hot lines take, apart from those that only import. */
static size_t hot_height(const struct page *page, const struct listing_row *rows)
{
    size_t height = 0;
    array_each (row, rows)
        if (is_hot(page, row) && row->tally->importing * 10 < row_cpu(row) * 9)
            height += 1 + brief_beneath_count(page, row->tally);
    return height;
}

/* Lines matter more than what is beneath them. Sets the page's terseness, and returns the rows. */
static size_t make_room(struct page *page, const struct listing_row *rows, size_t budget)
{
    for (page->terseness = TERSE_NOT; page->terseness < TERSE_ONE_ITEM; page->terseness++)
        if (hot_height(page, rows) <= budget)
            return budget;
    size_t height = hot_height(page, rows);
    height = height < MOST_HOT_ROWS ? height : MOST_HOT_ROWS;
    return height > budget ? height : budget;
}

/* The rows of a listing that have been picked so far. */
struct excerpt {
    const struct page *page;
    const struct listing_row *rows;
    bool *picked;
    size_t height, budget;
};

static void pick(struct excerpt *excerpt, size_t at)
{
    if (at >= arrlenu(excerpt->rows) || excerpt->picked[at] || excerpt->rows[at].filler)
        return;
    size_t height = 1 + brief_beneath_count(excerpt->page, excerpt->rows[at].tally);
    if (excerpt->height == 0 || excerpt->height + height <= excerpt->budget) {
        excerpt->picked[at] = true;
        excerpt->height += height;
    }
}

static int compare_heat(const void *left, const void *right, void *context)
{
    const struct listing_row *rows = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    if (row_cpu(&rows[a]) != row_cpu(&rows[b]))
        return row_cpu(&rows[a]) > row_cpu(&rows[b]) ? -1 : 1;
    return (a > b) - (a < b);
}

/* Picks the hot rows, hottest first, then their neighbours, nearest first. */
static struct listing_row *choose_rows(const struct page *page, struct listing_row *rows,
                                       size_t *budget, bool context)
{
    size_t count = arrlenu(rows), hot = 0;
    size_t *order = xcalloc(count, sizeof(*order));
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_heat, rows);
    struct excerpt excerpt = {page, rows, xcalloc(count, sizeof(bool)), 0, *budget};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || is_hot(page, &rows[order[i]]))
            order[hot++] = order[i];
    for (size_t i = 0; i < hot; i++)
        pick(&excerpt, order[i]);
    for (size_t distance = 1; context && distance <= SOURCE_ROWS; distance++) {
        for (size_t i = 0; i < hot; i++) {
            if (!rows[order[i]].line)
                continue;
            pick(&excerpt, order[i] - distance);
            if (order[i] + distance < count && rows[order[i] + distance].line)
                pick(&excerpt, order[i] + distance);
        }
    }
    struct listing_row *chosen = NULL;
    for (size_t i = 0; i < count; i++)
        if (excerpt.picked[i])
            arrput(chosen, rows[i]);
    *budget = excerpt.height;
    free(excerpt.picked);
    free(order);
    return chosen;
}

/* With what its lines led to in a package's Numba code, which is why the user should see them. */
static uint64_t weight_of(const struct function_tally *function)
{
    return function_work(function) + function->led;
}

static bool worth_annotating(const struct page *page, const struct function_tally *function)
{
    if (tally_percent(page->tally, weight_of(function)) < LEAST_ANNOTATED_PERCENT)
        return false;
    array_each (line, function->lines)
        if (((*line)->line && cost_cpu(&(*line)->cost)) || brief_beneath_count(page, *line))
            return true;
    return false;
}

/* Compiling and importing get their one row, but neither rank a function nor win it rows. */
static uint64_t steady_work(const struct function_tally *function)
{
    return weight_of(function) - function->start_up;
}

static bool is_start_up(const struct function_tally *function)
{
    return function->start_up >= 9 * steady_work(function);
}

static int compare_steady_work(const void *left, const void *right)
{
    const struct function_tally *a = *(const struct function_tally *const *)left;
    const struct function_tally *b = *(const struct function_tally *const *)right;
    int order = descending(steady_work(a), steady_work(b));
    return order ? order : (a > b) - (a < b);
}

/* Shares the rows out by time, and passes on what a function does not use. */
static void annotate(struct page *page, const struct function_tally **functions, size_t rows_left)
{
    struct listings *listings = listings_new(page->tally, page->texts);
    size_t count = arrlenu(functions);
    uint64_t work_left = 0;
    for (size_t i = 0; i < count; i++)
        work_left += steady_work(functions[i]) + 1;
    for (size_t i = 0; i < count; i++) {
        size_t reserved = (count - i) * (TITLE_ROWS + FEWEST_ROWS);
        size_t spare = rows_left > reserved ? rows_left - reserved : 0;
        size_t budget =
            FEWEST_ROWS +
            (size_t)((double)spare * (double)(steady_work(functions[i]) + 1) / (double)work_left);
        budget += is_start_up(functions[i]);
        struct listing_row *rows = listing_rows(listings, functions[i]);
        budget = make_room(page, rows, budget);
        struct listing_row *chosen = choose_rows(page, rows, &budget, !is_start_up(functions[i]));
        print_listing(page, functions[i], chosen, true);
        rows_left -= budget + TITLE_ROWS < rows_left ? budget + TITLE_ROWS : rows_left;
        work_left -= steady_work(functions[i]) + 1;
        arrfree(chosen);
        arrfree(rows);
    }
    page->terseness = TERSE_NOT;
    listings_free(listings);
}

static void print_others(struct page *page, const struct function_tally **functions,
                         const char *title)
{
    if (!functions)
        return;
    page_end_line(page);
    page_print(page, STYLE_BOLD, "%s", title);
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s", SHARE_WIDTH, "user", SHARE_WIDTH, "sys");
    page_end_line(page);
    array_each (function, functions) {
        struct cost cost = {0};
        array_each (line, (*function)->lines)
            cost_add(&cost, &(*line)->cost);
        page_cost(page, &cost);
        page_print(page, STYLE_PLAIN, "   ");
        page_function(page, STYLE_PLAIN, (*function)->function, false);
        page_caller(page, *function);
        page_print(page, STYLE_DIM, "   %s",
                   short_path(page_function_file(page, (*function)->function)));
        page_end_line(page);
    }
}

static int compare_weights(const void *left, const void *right)
{
    const struct function_tally *a = *(const struct function_tally *const *)left;
    const struct function_tally *b = *(const struct function_tally *const *)right;
    return descending(weight_of(a), weight_of(b)) ?: (a > b) - (a < b);
}

static void print_functions(struct page *page, size_t rows)
{
    const struct function_tally **ranked = NULL, **annotated = NULL, **others = NULL;
    array_each (function, page->tally->functions)
        if (weight_of(function))
            arrput(ranked, function);
    SORT(ranked, compare_weights);
    size_t steady = 0, starting = 0;
    array_each (function, ranked) {
        bool notable = tally_percent(page->tally, function_work(*function)) >= LEAST_PERCENT;
        bool starts = is_start_up(*function);
        size_t *count = starts ? &starting : &steady;
        if (*count < (starts ? MOST_START_UP : MOST_ANNOTATED) &&
            (!annotated || weight_of(*function) >= FEWEST_SAMPLES) &&
            worth_annotating(page, *function)) {
            arrput(annotated, *function);
            ++*count;
        } else if (arrlen(others) < MOST_OTHERS && (notable || !annotated)) {
            arrput(others, *function);
        }
    }
    bool others_first = !annotated || (others && weight_of(others[0]) > weight_of(annotated[0]));
    while (!others_first && others && arrlen(others) + arrlen(annotated) > MOST_FUNCTIONS)
        (void)arrpop(others);
    SORT(annotated, compare_steady_work);
    if (others_first)
        print_others(page, others, "Functions");
    annotate(page, annotated, rows);
    if (!others_first)
        print_others(page, others, "Other functions");
    arrfree(ranked);
    arrfree(annotated);
    arrfree(others);
}

/* The line that hands most of the work to packages, as a launcher or model.fit() does; or NULL. */
static const struct line_tally *find_launcher(const struct tally *tally)
{
    array_each (line, tally->lines)
        if (line->in_packages >= FEWEST_SAMPLES_IN_PACKAGE &&
            line->in_packages * 2 > tally->phases[PHASE_WORK])
            return line;
    return NULL;
}

static void print_inside(struct page *page, const struct line_tally *line, size_t rows)
{
    const struct tally *whole = page->tally;
    struct query query = page->options->query;
    query.inside = &(struct place){line->function, line->source, line->line};
    struct tally *inside = tally_build(page->profile, &query);
    if (arrlen(inside->functions) > 0) {
        page_end_line(page);
        page_print(page, STYLE_BOLD, "Inside the packages that ");
        if (line->line)
            page_print(page, STYLE_BOLD, "%s:%u",
                       short_path(page->profile->sources[line->source].path), line->line);
        else
            page_function(page, STYLE_BOLD, line->function, true);
        page_print(page, STYLE_BOLD, " calls   %.1f%%", tally_percent(whole, line->in_packages));
        page_end_line(page);
        /* Shares stay those of the whole report. */
        inside->cost = whole->cost;
        page->tally = inside;
        print_functions(page, rows);
        page->tally = whole;
    }
    tally_free(inside);
}

void view_summary(struct page *page)
{
    const struct tally *tally = page->tally;
    bool wide = page->profile->capture.wide, waits_first = !wide && waits_dominate(tally);
    page->limit = page->options->columns ? page->options->columns : PIPE_COLUMNS;
    if (wide && arrlen(tally->containers) > 0)
        print_containers(page, MOST_OWNERS);
    if (wide ||
        (arrlen(tally->processes) > 1 &&
         tally_percent(tally, cost_cpu(&tally->cost) - cost_cpu(&tally->processes[0].cost)) >= 5 &&
         cost_cpu(&tally->cost) >= FEWEST_SAMPLES_BESIDE_WAITS))
        print_processes(page, MOST_OWNERS);
    if (waits_first)
        print_waits(page);
    if (!waits_first || cost_cpu(&tally->cost) >= FEWEST_SAMPLES_BESIDE_WAITS) {
        size_t rows = wide || waits_first ? SOURCE_ROWS * 2 / 3 : SOURCE_ROWS;
        const struct line_tally *launcher = waits_first ? NULL : find_launcher(tally);
        print_functions(page, launcher ? rows / 2 : rows);
        if (launcher)
            print_inside(page, launcher, rows * 2 / 3);
        print_overheads(page, LEAST_PERCENT);
    }
    if (!waits_first)
        print_waits(page);
    print_memory_if_pressing(page);
    page->limit = 0;
}
