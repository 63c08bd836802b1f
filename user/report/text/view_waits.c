#include "report/text/view_waits.h"

#include <math.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/analysis/owners.h"
#include "report/programs/names.h"
#include "report/programs/programs.h"

enum {
    MOST_WAITS = 4,
    MOST_IDLE_WAITS = 2,
    CAUSE_WIDTH = 9,
    NAME_WIDTH = 24,
    FEWEST_FOLDED = 3,
};

#define LEAST_WAIT_SHARE 0.03      /* of wall time */
#define LEAST_STACKLESS_SHARE 0.25 /* likewise */
#define LITTLE_WORK 0.1            /* likewise */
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

/* Such as the short waits that were under way when the capture began. */
static bool has_no_stack(const struct profile *profile, const struct wait_place *wait)
{
    return profile->functions[wait->function].row.kind == KIND_KERNEL;
}

static bool is_long(const struct tally *tally, const struct wait_place *wait)
{
    double least = has_no_stack(tally->profile, wait) ? LEAST_STACKLESS_SHARE : LEAST_WAIT_SHARE;
    return wait_shows(wait->ns) && (double)wait->ns >= least * (double)tally->span_ns;
}

bool waits_dominate(const struct tally *tally)
{
    double cpu_ns = tally_seconds(tally, cost_cpu(&tally->cost)) * NS_PER_S;
    double wanted_ns = cpu_ns + (double)tally->cost.waits[WAIT_CPU];
    array_each (wait, tally->waits)
        if (is_long(tally, wait) &&
            (double)(wait->role == WAIT_HOLDS ? wait->ns : wait->longest_ns) > wanted_ns &&
            (wait->role <= WAIT_UNCLEAR || cpu_ns < LITTLE_WORK * (double)tally->span_ns))
            return true;
    return false;
}

const char *wait_label(const struct wait_place *wait)
{
    return wait->stopped              ? "stopped"
           : role_is_idle(wait->role) ? "idle"
           : wait->for_events         ? "events"
                                      : wait_cause_labels[wait->cause];
}

static void print_wait(struct page *page, const struct wait_place *wait)
{
    const struct profile *profile = page->profile;
    page_wait(page, wait->ns);
    page_print(page, STYLE_PLAIN, " s  %-*s ", CAUSE_WIDTH, wait_label(wait));
    char *text = source_line_plain(page->texts, wait->source, wait->line, TABS_EXPANDED);
    if (wait->line) {
        page_print(page, STYLE_PLAIN, "%s:%u   %s", short_path(profile->sources[wait->source].path),
                   wait->line, text ? text + strspn(text, " ") : "");
        page->marked_no_text |= !text;
    } else if (has_no_stack(profile, wait)) {
        page_print(page, STYLE_DIM, "(no stack was taken)");
    } else {
        page_print(page, STYLE_PLAIN, "%s", profile->functions[wait->function].row.name);
        page_print(page, STYLE_DIM, "   %s", short_path(page_function_file(page, wait->function)));
    }
    free(text);
    if (wait->threads > 1)
        page_print(page, STYLE_DIM, "   in %s threads", count_text(wait->threads).text);
    else if (!thread_is_main(profile, wait->thread))
        page_print(page, STYLE_DIM, "   in thread %s",
                   thread_name(&profile->threads[wait->thread]));
    page_end_line(page);
    for (size_t i = 0; i < MOST_WAIT_CALLERS && wait->callers[i]; i++)
        page_print(page, STYLE_PLAIN, "%*s← %s", i ? 1 : WAIT_WIDTH + CAUSE_WIDTH + 5, "",
                   profile->functions[wait->callers[i]].row.name);
    if (wait->callers[0])
        page_end_line(page);
}

/* Adds the longest waits with roles from `first` to `last`, until there are `most` in all. */
static void choose(const struct tally *tally, const struct wait_place ***chosen,
                   enum wait_role first, enum wait_role last, size_t most)
{
    bool dominate = waits_dominate(tally);
    array_each (wait, tally->waits) {
        /* Beside real work, a wait on no line is a helper's. */
        if (arrlenu(*chosen) < most && wait->role >= first && wait->role <= last &&
            is_long(tally, wait) && (dominate || wait->line))
            arrput(*chosen, wait);
    }
}

const struct wait_place **waits_worth_showing(const struct tally *tally)
{
    const struct wait_place **chosen = NULL;
    choose(tally, &chosen, WAIT_HOLDS, WAIT_HANDOFF, MOST_WAITS);
    /* Where a program waits for work is worth a row only if it does little else. */
    if (waits_dominate(tally))
        choose(tally, &chosen, WAIT_SERVING, WAIT_JOBLESS, MOST_IDLE_WAITS);
    if (!chosen && waits_dominate(tally))
        choose(tally, &chosen, WAIT_PARKED, WAIT_PARKED, MOST_IDLE_WAITS);
    return chosen;
}

void print_waits(struct page *page)
{
    const struct tally *tally = page->tally;
    const struct wait_place **chosen = waits_worth_showing(tally);
    if (!chosen)
        return;
    page_end_line(page);
    page_print(page, STYLE_BOLD, "Waits");
    page_end_line(page);
    uint64_t idle_ns = tally->idle_wait_ns;
    array_each (wait, chosen) {
        print_wait(page, *wait);
        idle_ns -= role_is_idle((*wait)->role) ? (*wait)->ns : 0;
    }
    if ((double)idle_ns >= LEAST_WAIT_SHARE * (double)tally->span_ns) {
        page_wait(page, idle_ns);
        page_print(page, STYLE_DIM, " s  %-*s threads with no work: see --view threads",
                   CAUSE_WIDTH, "idle");
        page_end_line(page);
    }
    arrfree(chosen);
}

static bool is_idle(const struct tally *tally, const struct owner_tally *thread)
{
    double cpu_ns = tally_seconds(tally, cost_cpu(&thread->cost) - thread->idle_worker) * NS_PER_S;
    return (double)thread->idle_wait_ns >
           IDLE_SHARE * (cpu_ns + (double)cost_blocked_ns(&thread->cost));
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
        page_column(page, STYLE_PLAIN, thread_name(thread), NAME_WIDTH);
    } else {
        page_print(page, STYLE_DIM, "%9zu   %-*s", count, NAME_WIDTH, "idle threads");
    }
    char *label = process_label(process);
    page_print(page, STYLE_PLAIN, " %s", label);
    free(label);
    page_end_line(page);
}

/* The instant before an exec goes to the main thread of what was executed. An stb_ds array. */
static struct owner_tally *lasting_threads(const struct tally *tally)
{
    const struct profile *profile = tally->profile;
    uint32_t *standing = programs_standing(profile);
    struct owner_tally *threads = NULL;
    struct {
        uint32_t key; /* a process */
        size_t value;
    } *mains = NULL;
    for (int is_instant = 0; is_instant < 2; is_instant++) {
        array_each (thread, tally->threads) {
            uint32_t process = profile->threads[thread->id].process;
            if ((standing[process] != process) != is_instant)
                continue;
            if (is_instant && hmgeti(mains, standing[process]) >= 0) {
                owners_add(&threads[hmget(mains, standing[process])], thread);
                continue;
            }
            if (thread_is_main(profile, thread->id))
                hmput(mains, process, arrlenu(threads));
            arrput(threads, *thread);
        }
    }
    hmfree(mains);
    free(standing);
    owners_rank(threads);
    return threads;
}

void print_threads(struct page *page)
{
    const struct tally *tally = page->tally;
    struct owner_tally *threads = lasting_threads(tally);
    size_t processes = arrlenu(page->profile->processes);
    struct {
        struct owner_tally sum;
        size_t count;
    } *idle = xcalloc(processes, sizeof(*idle));
    array_each (thread, threads) {
        if (!is_idle(tally, thread))
            continue;
        uint32_t process = page->profile->threads[thread->id].process;
        idle[process].count++;
        idle[process].sum.id = thread->id;
        idle[process].sum.idle_worker += thread->idle_worker;
        cost_add(&idle[process].sum.cost, &thread->cost);
    }
    print_thread_heading(page);
    array_each (thread, threads)
        if (!is_idle(tally, thread) ||
            idle[page->profile->threads[thread->id].process].count < FEWEST_FOLDED)
            print_thread(page, thread, 1);
    for (size_t i = 0; i < processes; i++)
        if (idle[i].count >= FEWEST_FOLDED)
            print_thread(page, &idle[i].sum, idle[i].count);
    free(idle);
    arrfree(threads);
}
