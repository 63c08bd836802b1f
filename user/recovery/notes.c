/* Says which hot functions were left without lines, and why. */
#include "base/containers.h"
#include "recovery/state.h"

#define MOST_NOTES 12
#define MOST_PIDS 8
#define MOST_NAMED 4
#define NOTEWORTHY_SHARE 0.005
#define FEWEST_NOTEWORTHY_SAMPLES 5

struct gap {
    const char *function, *reason;
    uint64_t samples;
    int pid;
};

static const char *reason_for(const struct recovery *recovery, const struct subject *subject,
                              const struct subject_function *function)
{
    if (subject->state != SUBJECT_SETTLED)
        return recovery->options.enabled && recovery->options.cpu_budget <= 0
                   ? "recovery was interrupted"
                   : NULL;
    return subject->reason ? subject->reason : function->reason;
}

static int most_samples_first(const void *a, const void *b)
{
    const struct gap *left = a, *right = b;
    return (left->samples < right->samples) - (left->samples > right->samples);
}

/* Also starts the counts again, for the next recording. */
static struct gap *find_gaps(struct recovery *recovery)
{
    struct gap *gaps = NULL;
    array_each (each, recovery->subjects) {
        const struct subject *subject = *each;
        array_each (function, subject->functions) {
            bool has_lines = subject->state == SUBJECT_SETTLED && function->recovered;
            if (!has_lines && function->samples >= FEWEST_NOTEWORTHY_SAMPLES &&
                (double)function->samples >= NOTEWORTHY_SHARE * (double)recovery->samples) {
                struct gap gap = {function->name, reason_for(recovery, subject, function),
                                  function->samples, subject->target->options.pid};
                arrput(gaps, gap);
            }
            function->samples = 0;
        }
    }
    recovery->samples = 0;
    if (gaps)
        qsort(gaps, arrlenu(gaps), sizeof(*gaps), most_samples_first);
    return gaps;
}

static void note_command(struct writer *writer, const struct gap *gaps, bool is_launched)
{
    char *list = NULL;
    int pids[MOST_PIDS];
    size_t count = 0;
    array_each (gap, gaps) {
        bool is_new = !gap->reason && count < MOST_PIDS;
        for (size_t i = 0; i < count; i++)
            is_new &= pids[i] != gap->pid;
        if (!is_new)
            continue;
        pids[count++] = gap->pid;
        char *longer = xasprintf("%s%s%d", list ? list : "", list ? "," : "", gap->pid);
        free(list);
        list = longer;
    }
    if (!list)
        return;
    char *message =
        is_launched ? xstrdup("Some Numba code has no lines, as it came from a cache. To get them, "
                              "leave out --no-recover-lines.")
                    : xasprintf("Some Numba code has no lines. To get them without a restart: "
                                "sudo jitline record -p %s -d 10",
                                list);
    writer_add_note(writer, "lines_not_recovered", message);
    free(message);
    free(list);
}

/* Functions with one reason share a note, which names the hottest. */
static void note_reasons(struct writer *writer, struct gap *gaps)
{
    size_t written = 0;
    for (size_t i = 0; i < arrlenu(gaps) && written < MOST_NOTES; i++) {
        if (!gaps[i].reason)
            continue;
        char *names = xasprintf("%.200s", gaps[i].function);
        size_t count = 1;
        for (size_t j = i + 1; j < arrlenu(gaps); j++) {
            if (!gaps[j].reason || strcmp(gaps[j].reason, gaps[i].reason) != 0)
                continue;
            gaps[j].reason = NULL;
            if (strcmp(gaps[j].function, gaps[i].function) == 0 || count++ > MOST_NAMED)
                continue;
            char *longer = count > MOST_NAMED ? xasprintf("%s and others", names)
                                              : xasprintf("%s, %.200s", names, gaps[j].function);
            free(names);
            names = longer;
        }
        char *message = xasprintf("No lines for %s: %s.", names, gaps[i].reason);
        writer_add_note(writer, "recovery_failed", message);
        written++;
        free(message);
        free(names);
    }
}

void recovery_write_notes(struct recovery *recovery, struct writer *writer)
{
    pthread_mutex_lock(&recovery->lock);
    struct gap *gaps = find_gaps(recovery);
    note_command(writer, gaps, recovery->options.is_launched);
    note_reasons(writer, gaps);
    pthread_mutex_unlock(&recovery->lock);
    arrfree(gaps);
}
