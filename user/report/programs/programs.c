#include "report/programs/programs.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "report/analysis/owners.h"
#include "report/programs/names.h"

#define INSTANT_NS (100 * NS_PER_MS)
#define INSTANT_SAMPLES 2 /* at a low rate, one sample stands for longer than that */

/* What a recording saw of one process row. */
struct life {
    bool was_seen;
    uint32_t first, last; /* intervals */
    uint64_t samples, blocked_ns;
    uint32_t eldest; /* the first row that has the same command */
};

static struct life *find_lives(const struct profile *profile)
{
    struct life *lives = xcalloc(arrlenu(profile->processes), sizeof(*lives));
    array_each (sample, profile->samples) {
        struct life *life = &lives[profile->threads[sample->row.thread].process];
        life->first = life->was_seen ? MIN(life->first, sample->interval) : sample->interval;
        life->last = MAX(life->last, sample->interval);
        life->was_seen = true;
        if (sample_is_cpu(sample->row.kind))
            life->samples += sample->row.count;
        else if (sample_is_wait(sample->row.kind) && sample->row.kind != SAMPLE_WAIT_CPU)
            life->blocked_ns += sample->row.ns;
    }
    struct {
        const char *key;
        uint32_t value;
    } *eldest = NULL;
    for (uint32_t id = arrlenu(profile->processes); id-- > 1;)
        shput(eldest, profile->processes[id].command, id);
    for (uint32_t id = 1; id < arrlenu(profile->processes); id++)
        lives[id].eldest = shget(eldest, profile->processes[id].command);
    shfree(eldest);
    return lives;
}

static bool is_instant(const struct life *life, uint32_t hz)
{
    return life->blocked_ns <= INSTANT_NS &&
           life->samples <= MAX(INSTANT_SAMPLES, hz * INSTANT_NS / NS_PER_S);
}

/* Rules out a pid that was used again later. */
static bool follows(const struct life *later, const struct life *earlier)
{
    return !later->was_seen || !earlier->was_seen ||
           (later->first + 1 >= earlier->last && later->first <= earlier->last + 1);
}

/*
 * A row with only waits may have been written after that of the program which it went on to
 * execute. It still has its parent's command, which was met earlier than that program's.
 */
static bool is_misplaced(const struct life *life, const struct life *before)
{
    return life->was_seen && !life->samples && life->eldest < before->eldest &&
           life->last <= before->first;
}

uint32_t *programs_standing(const struct profile *profile)
{
    size_t count = arrlenu(profile->processes);
    uint32_t *standing = xcalloc(count, sizeof(*standing)), hz = profile->capture.hz;
    struct life *lives = find_lives(profile);
    struct {
        uint64_t key; /* a container and a pid */
        uint32_t value;
    } *latest = NULL;
    for (uint32_t id = 1; id < count; id++) {
        const struct process_row *row = &profile->processes[id];
        uint64_t key = (uint64_t)row->container << 32 | (uint32_t)row->pid;
        uint32_t before = hmget(latest, key);
        standing[id] = id;
        if (before && is_misplaced(&lives[id], &lives[before]) && is_instant(&lives[id], hz) &&
            follows(&lives[before], &lives[id])) {
            standing[id] = before;
            continue;
        }
        if (before && is_instant(&lives[before], hz) && follows(&lives[id], &lives[before]))
            standing[before] = id;
        hmput(latest, key, id);
    }
    /* As for `env nice cc`. Only a misplaced row leads backwards, and nothing leads to one. */
    for (size_t id = count; id-- > 1;)
        standing[id] = standing[standing[id]];
    for (size_t id = 1; id < count; id++)
        standing[id] = standing[standing[id]];
    hmfree(latest);
    free(lives);
    return standing;
}

static int compare_programs(const void *left, const void *right)
{
    const struct program_tally *a = left, *b = right;
    int order = descending(cost_cpu(&a->cost), cost_cpu(&b->cost));
    return order ? order : owners_compare(a->processes, b->processes);
}

/* Takes over `processes`, which are ranked. */
static struct program_tally *group(const struct profile *profile, struct owner_tally *processes)
{
    struct program_tally *programs = NULL;
    struct {
        char *key;
        size_t value;
    } *places = NULL;
    sh_new_arena(places);
    array_each (process, processes) {
        const struct process_row *row = &profile->processes[process->id];
        char *name = program_name(row->command), *key = xasprintf("%u %s", row->container, name);
        size_t place = shgeti(places, key) < 0 ? arrlenu(programs) : shget(places, key);
        if (place >= arrlenu(programs)) {
            shput(places, key, place);
            arrput(programs, ((struct program_tally){xstrdup(name), .container = row->container}));
        }
        struct program_tally *program = &programs[place];
        cost_add(&program->cost, &process->cost);
        arrput(program->processes, *process);
        free(key);
        free(name);
    }
    shfree(places);
    arrfree(processes);
    return programs;
}

struct programs programs_of(const struct tally *tally)
{
    const struct profile *profile = tally->profile;
    size_t count = arrlenu(profile->processes);
    struct programs programs = {NULL, programs_standing(profile), xcalloc(count, sizeof(uint32_t))};
    struct owner_tally *processes = owners_new(count);
    array_each (process, tally->processes)
        owners_add(&processes[programs.standing[process->id]], process);
    owners_rank(processes);
    programs.ranked = group(profile, processes);
    SORT(programs.ranked, compare_programs);
    array_each (program, programs.ranked)
        array_each (process, program->processes)
            programs.places[process->id] = (uint32_t)(program - programs.ranked);
    for (size_t id = 1; id < count; id++)
        programs.places[id] = programs.places[programs.standing[id]];
    return programs;
}

void programs_clear(struct programs *programs)
{
    array_each (program, programs->ranked) {
        free(program->name);
        arrfree(program->processes);
    }
    arrfree(programs->ranked);
    free(programs->standing);
    free(programs->places);
}

char *program_label(const struct profile *profile, const struct program_tally *program)
{
    const char *command = profile->processes[program->processes->id].command;
    bool agree = strcmp(program->name, OWN_NAME) != 0;
    array_each (process, program->processes)
        agree &= strcmp(profile->processes[process->id].command, command) == 0;
    return agree ? command_label(command) : xstrdup(program->name);
}
