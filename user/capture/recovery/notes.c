/* Says which hot functions were left without lines, and why. */
#include <limits.h>
#include <string.h>

#include "base/containers.h"
#include "base/sort.h"
#include "capture/recovery/recovery.h"
#include "capture/recovery/state.h"

#define MOST_NOTES 12
#define MOST_PIDS 8
#define MOST_NAMED 3
#define LONGEST_NAME 120
#define NOTEWORTHY_SHARE 0.005
#define FEWEST_NOTEWORTHY_SAMPLES 5

struct gap {
    const char *function, *reason;
    const struct subject *subject;
    uint64_t samples;
    struct runner *runners;
    const struct gap *noted_with; /* the hottest that is like it */
};

static const char *reason_for(const struct recovery *recovery, const struct subject *subject,
                              const struct subject_function *function)
{
    if (subject->state != SUBJECT_SETTLED)
        return recovery->options.enabled && recovery->options.cpu_budget <= 0 ? HELPER_INTERRUPTED
                                                                              : NULL;
    return subject->reason ? subject->reason : function->reason;
}

static int most_samples_first(const void *a, const void *b)
{
    const struct gap *left = a, *right = b;
    return (left->samples < right->samples) - (left->samples > right->samples);
}

static bool is_noteworthy(const struct recovery *recovery, uint64_t samples)
{
    if (recovery->options.is_snapshot)
        return samples > 0;
    return samples >= FEWEST_NOTEWORTHY_SAMPLES &&
           (double)samples >= NOTEWORTHY_SHARE * (double)recovery->samples;
}

/* Also starts the counts again, for the next recording. */
static struct gap *find_gaps(struct recovery *recovery)
{
    struct gap *gaps = NULL;
    array_each (each, recovery->subjects) {
        const struct subject *subject = *each;
        array_each (function, subject->functions) {
            bool has_lines =
                subject->has_own_lines || (subject->state == SUBJECT_SETTLED && !function->reason);
            if (!has_lines && is_noteworthy(recovery, function->samples)) {
                struct gap gap = {function->name,    reason_for(recovery, subject, function),
                                  subject,           function->samples,
                                  function->runners, NULL};
                arrput(gaps, gap);
                function->runners = NULL;
            }
            function->samples = 0;
            hmfree(function->runners);
        }
    }
    recovery->samples = 0;
    SORT(gaps, most_samples_first);
    return gaps;
}

static void add_subject(struct writer *writer, uint32_t note, const struct gap *gap, int32_t pid)
{
    const char *signature = strchr(gap->function, '(');
    char *name =
        xasprintf("%.*s", signature ? (int)(signature - gap->function) : INT_MAX, gap->function);
    writer_add_note_subject(writer, note, pid, name);
    free(name);
}

/* The container's processes that ran code which recovery did not try, as "12,13". */
static char *list_untried(const struct gap *gaps, uint32_t container)
{
    char *list = NULL;
    struct runner *listed = NULL;
    array_each (gap, gaps) {
        map_each (runner, gap->runners) {
            if (gap->reason || runner->value != container || hmlen(listed) >= MOST_PIDS ||
                hmgeti(listed, runner->key) >= 0)
                continue;
            hmputs(listed, *runner);
            char *longer = xasprintf("%s%s%d", list ? list : "", list ? "," : "", runner->key);
            free(list);
            list = longer;
        }
    }
    hmfree(listed);
    return list;
}

static uint32_t note_command(struct writer *writer, const struct gap *gaps, uint32_t container,
                             const struct recovery_options *options)
{
    char *list = list_untried(gaps, container);
    char *message =
        options->is_launched
            ? xstrdup("Some Numba code has no lines, as it came from a cache. To get them, "
                      "leave out --no-recover-lines.")
            : xasprintf("Some Numba code has no lines. To get them without a restart: "
                        "sudo jitline %s -p %s%s",
                        options->is_snapshot ? "dump" : "record", list,
                        options->is_snapshot ? "" : " -d 10");
    uint32_t note = writer_add_note(writer, "lines_not_recovered", message);
    free(message);
    free(list);
    return note;
}

/* Each container has its own, so that a report on one does not name the processes of another. */
static void note_commands(struct writer *writer, const struct gap *gaps,
                          const struct recovery_options *options)
{
    struct {
        uint32_t key; /* a container */
        uint32_t value;
    } *notes = NULL;
    array_each (gap, gaps) {
        if (gap->reason)
            continue;
        map_each (runner, gap->runners) {
            uint32_t note =
                hmget(notes, runner->value) ?: note_command(writer, gaps, runner->value, options);
            hmput(notes, runner->value, note);
            add_subject(writer, note, gap, runner->key);
        }
    }
    hmfree(notes);
}

/* How to get the lines without recovery, which depends on why the code has none of its own. */
static const char *other_way(const struct gap *gap, bool is_launched)
{
    const struct recovery_target *target = gap->subject->target;
    if (strcmp(gap->reason, HELPER_INTERRUPTED) == 0)
        return "Record again, and let it finish.";
    if (!recovery_target_has_interpreter(target))
        return "If the program was frozen, run it from its source. If it embeds Python, install "
               "the python3 that goes with its libpython.";
    if (!is_launched)
        return "To get lines without recovery, start the program with 'jitline run'; if it uses "
               "cache=True, also set NUMBA_CACHE_DIR to an empty directory.";
    if (target->lacks_hook)
        return "To get lines without recovery, let Python load jitline's hook: keep PYTHONPATH, "
               "and leave out -I, -E and -S.";
    return "If the code came from Numba's cache, have it compiled anew: delete that cache, or set "
           "NUMBA_CACHE_DIR to an empty directory.";
}

static bool is_alike(const struct gap *a, const struct gap *b, bool is_launched)
{
    return b->reason && strcmp(a->reason, b->reason) == 0 &&
           other_way(a, is_launched) == other_way(b, is_launched);
}

/* The hottest of the functions that are like the first, which it takes out of the rest. */
static char *take_alike(struct gap *first, struct gap *end, bool is_launched)
{
    char *names = xasprintf("%.*s", LONGEST_NAME, first->function);
    size_t count = 1;
    for (struct gap *gap = first + 1; gap < end; gap++) {
        if (!is_alike(first, gap, is_launched))
            continue;
        bool is_new = true; /* each worker may have its own copy */
        for (const struct gap *earlier = first; earlier < gap && is_new; earlier++)
            is_new = strcmp(earlier->function, gap->function) != 0;
        gap->reason = NULL;
        gap->noted_with = first;
        if (!is_new || count++ >= MOST_NAMED)
            continue;
        char *longer = xasprintf("%s, %.*s", names, LONGEST_NAME, gap->function);
        free(names);
        names = longer;
    }
    char *all = count > MOST_NAMED ? xasprintf("%s and %zu more", names, count - MOST_NAMED)
                                   : xstrdup(names);
    free(names);
    return all;
}

static void note_reasons(struct writer *writer, struct gap *gaps, bool is_launched)
{
    size_t written = 0;
    array_each (gap, gaps) {
        if (!gap->reason || written++ >= MOST_NOTES)
            continue;
        const char *remedy = gap->subject->remedy;
        char *names = take_alike(gap, gaps + arrlen(gaps), is_launched);
        char *message =
            xasprintf("Some Numba code has no lines: %s. %s%s%s This concerns %s.", gap->reason,
                      remedy ? remedy : "", remedy ? " " : "", other_way(gap, is_launched), names);
        uint32_t note = writer_add_note(writer, "recovery_failed", message);
        array_each (other, gaps)
            if (other == gap || other->noted_with == gap)
                map_each (runner, other->runners)
                    add_subject(writer, note, other, runner->key);
        free(message);
        free(names);
    }
}

void recovery_write_notes(struct recovery *recovery, struct writer *writer)
{
    pthread_mutex_lock(&recovery->lock);
    struct gap *gaps = find_gaps(recovery);
    note_commands(writer, gaps, &recovery->options);
    note_reasons(writer, gaps, recovery->options.is_launched);
    pthread_mutex_unlock(&recovery->lock);
    array_each (gap, gaps)
        hmfree(gap->runners);
    arrfree(gaps);
}
