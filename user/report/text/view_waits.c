#include "report/text/view_waits.h"

#include <math.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"

enum {
    MOST_WAITS = 4,
    CAUSE_WIDTH = 9,
    NAME_WIDTH = 16,
    FEWEST_FOLDED = 3,
};

#define LEAST_WAIT_SHARE 0.03 /* of wall time */
#define IDLE_SHARE 0.98

bool wait_shows(uint64_t ns)
{
    return ns >= NS_PER_MS / 2;
}

void page_wait(struct page *page, uint64_t ns)
{
    double seconds = (double)ns / NS_PER_S;
    if (wait_shows(ns))
        page_print(page, STYLE_PLAIN, "%*.*f", WAIT_WIDTH, seconds < 1000 ? 3 : 0, seconds);
    else
        page_print(page, STYLE_PLAIN, "%*s", WAIT_WIDTH, "");
}

void page_wait_causes(struct page *page, const struct cost *cost)
{
    struct cost left = *cost;
    for (const char *gap = "";; gap = ", ") {
        enum wait_cause cause = cost_longest_wait(&left);
        if (!wait_shows(left.waits[cause]) || left.waits[cause] < cost->wait_ns / 100)
            return;
        page_print(page, STYLE_PLAIN, "%s%.3f s %s", gap, (double)left.waits[cause] / NS_PER_S,
                   wait_cause_labels[cause]);
        left.waits[cause] = 0;
    }
}

struct wait_row {
    const struct line_tally *line;
    enum wait_cause cause;
    uint64_t ns;
};

static int compare_waits(const void *left, const void *right)
{
    const struct wait_row *a = left, *b = right;
    int order = descending(a->ns, b->ns);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* A wait for a CPU says nothing about the line at which it began. */
static struct wait_row *rank_waits(const struct tally *tally)
{
    struct wait_row *rows = NULL;
    array_each (line, tally->lines) {
        for (enum wait_cause cause = WAIT_DISK; cause < WAIT_CAUSE_COUNT; cause++) {
            uint64_t ns = line->cost.waits[cause] - line->idle.waits[cause];
            /* Most such waits are a shell's, for the program that it started. */
            if (cause == WAIT_OTHER && !line->line)
                continue;
            if (cause != WAIT_CPU && wait_shows(ns) &&
                (double)ns >= LEAST_WAIT_SHARE * (double)tally->span_ns)
                arrput(rows, ((struct wait_row){line, cause, ns}));
        }
    }
    SORT(rows, compare_waits);
    return rows;
}

bool waits_dominate(const struct tally *tally)
{
    struct wait_row *rows = rank_waits(tally);
    double cpu_ns = tally_seconds(tally, cost_cpu(&tally->cost)) * NS_PER_S +
                    (double)tally->cost.waits[WAIT_CPU];
    bool dominate = false;
    array_each (row, rows)
        dominate |= (double)row->ns > cpu_ns && row->cause != WAIT_OTHER;
    arrfree(rows);
    return dominate;
}

static void print_wait(struct page *page, const struct wait_row *row)
{
    const struct line_tally *line = row->line;
    page_wait(page, row->ns);
    page_print(page, STYLE_PLAIN, " s  %-*s ", CAUSE_WIDTH, wait_cause_labels[row->cause]);
    if (line->line) {
        page_print(page, STYLE_PLAIN, "%s:%u",
                   short_path(page->profile->sources[line->source].path), line->line);
        char *text = source_line_plain(page->texts, line->source, line->line, TABS_EXPANDED);
        page->marked_no_text |= !text;
        page_print(page, STYLE_PLAIN, "   %s", text ? text + strspn(text, " ") : "");
        free(text);
    } else {
        page_function(page, STYLE_PLAIN, line->function, false);
        page_print(page, STYLE_DIM, "   %s", short_path(page_function_file(page, line->function)));
    }
    page_end_line(page);
}

static bool is_idle(const struct tally *tally, const struct owner_tally *thread)
{
    double cpu_ns = tally_seconds(tally, cost_cpu(&thread->cost) - thread->idle_worker) * NS_PER_S;
    return (double)thread->idle_wait_ns >
           IDLE_SHARE * (cpu_ns + (double)cost_blocked_ns(&thread->cost));
}

void print_waits(struct page *page)
{
    const struct tally *tally = page->tally;
    struct wait_row *rows = rank_waits(tally);
    /* Beside real work, a wait on no line is a shell's or a pool's, for that work to be done. */
    if (!waits_dominate(tally))
        for (size_t i = arrlenu(rows); i-- > 0;)
            if (!rows[i].line->line)
                arrdel(rows, i);
    if (arrlen(rows) == 0) {
        arrfree(rows);
        return;
    }
    page_end_line(page);
    page_print(page, STYLE_BOLD, "Waits");
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(rows) && i < MOST_WAITS; i++)
        print_wait(page, &rows[i]);
    if ((double)tally->idle_wait_ns >= LEAST_WAIT_SHARE * (double)tally->span_ns) {
        page_wait(page, tally->idle_wait_ns);
        page_print(page, STYLE_DIM, " s  %-*s threads with no work: see --view threads",
                   CAUSE_WIDTH, "idle");
        page_end_line(page);
    }
    arrfree(rows);
}

static void print_thread_heading(struct page *page)
{
    const struct tally *tally = page->tally;
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s%9s%s", SHARE_WIDTH, "user", SHARE_WIDTH, "sys", "CPU s",
               tally->idle_worker ? "   idle" : "");
    for (enum wait_cause cause = WAIT_DISK; cause < WAIT_CAUSE_COUNT; cause++)
        if (wait_shows(tally->cost.waits[cause]))
            page_print(page, STYLE_DIM, "%*s", WAIT_WIDTH, wait_cause_labels[cause]);
    page_print(page, STYLE_DIM, "%9s%9s   %-*s command", "pid", "tid", NAME_WIDTH, "thread");
    page_end_line(page);
}

/* `count` threads of one process, which `owner` sums. */
static void print_thread(struct page *page, const struct owner_tally *owner, size_t count)
{
    const struct tally *tally = page->tally;
    const struct thread_row *thread = &page->profile->threads[owner->id];
    const struct process_row *process = &page->profile->processes[thread->process];
    page_cost(page, &owner->cost);
    page_print(page, STYLE_PLAIN, "%9.3f", tally_seconds(tally, cost_cpu(&owner->cost)));
    if (tally->idle_worker)
        page_share(page, owner->idle_worker);
    for (enum wait_cause cause = WAIT_DISK; cause < WAIT_CAUSE_COUNT; cause++)
        if (wait_shows(tally->cost.waits[cause]))
            page_wait(page, owner->cost.waits[cause]);
    page_print(page, STYLE_PLAIN, "%9d", process->pid);
    if (count == 1) {
        page_print(page, STYLE_PLAIN, "%9d   ", thread->tid);
        page_column(page, STYLE_PLAIN, thread->name, NAME_WIDTH);
    } else {
        page_print(page, STYLE_DIM, "%9zu   %-*s", count, NAME_WIDTH, "idle threads");
    }
    page_print(page, STYLE_PLAIN, " %s", process->command);
    page_end_line(page);
}

void print_threads(struct page *page)
{
    const struct tally *tally = page->tally;
    size_t processes = arrlenu(page->profile->processes);
    struct {
        struct owner_tally sum;
        size_t count;
    } *idle = xcalloc(processes, sizeof(*idle));
    array_each (thread, tally->threads) {
        if (!is_idle(tally, thread))
            continue;
        uint32_t process = page->profile->threads[thread->id].process;
        idle[process].count++;
        idle[process].sum.id = thread->id;
        idle[process].sum.idle_worker += thread->idle_worker;
        cost_add(&idle[process].sum.cost, &thread->cost);
    }
    print_thread_heading(page);
    array_each (thread, tally->threads)
        if (!is_idle(tally, thread) ||
            idle[page->profile->threads[thread->id].process].count < FEWEST_FOLDED)
            print_thread(page, thread, 1);
    for (size_t i = 0; i < processes; i++)
        if (idle[i].count >= FEWEST_FOLDED)
            print_thread(page, &idle[i].sum, idle[i].count);
    free(idle);
}
