#include "report/analysis/notes.h"

#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"
#include "report/analysis/traces.h"

#define LEAST_SHARE 0.01
#define MOST_OF_A_KIND 5
#define MOST_FOR_A_SUBJECT 32 /* bounds the work that a damaged recording can cause */

/* A subject, with a number for its name. Either may be 0, for any. */
struct subject_key {
    int32_t pid;
    uint32_t name;
};

/* The samples that one note concerns. */
struct concern {
    bool has_subject;
    struct cost cost;
    const struct sample *last; /* a sample counts once, however many subjects it matches */
};

struct matcher {
    const struct profile *profile;
    struct {
        const char *key;
        uint32_t value;
    } * names;
    struct {
        struct subject_key key;
        uint32_t *value; /* indexes of notes */
    } * notes;
    uint32_t *of_functions, *of_objects, *of_sources; /* their names' numbers, by id */
    uint32_t *met;                                    /* the names in the current trace */
    bool *is_met;
    struct concern *concerns; /* by note */
    struct cost whole;
};

static void add_subject(struct matcher *matcher, const struct note_subject *subject)
{
    struct subject_key key = {subject->pid, 0};
    if (subject->name && !(key.name = shget(matcher->names, subject->name))) {
        key.name = (uint32_t)shlen(matcher->names) + 1;
        shput(matcher->names, subject->name, key.name);
    }
    uint32_t *notes = hmget(matcher->notes, key);
    if (arrlen(notes) < MOST_FOR_A_SUBJECT)
        arrput(notes, subject->note - 1);
    hmput(matcher->notes, key, notes);
    matcher->concerns[subject->note - 1].has_subject = true;
}

static void number_functions(struct matcher *matcher)
{
    array_each (function, matcher->profile->functions) {
        const char *object = function->row.object;
        uint32_t of_object = object ? shget(matcher->names, object) : 0;
        uint32_t of_function = shget(matcher->names, function->row.name);
        arrput(matcher->of_objects, of_object);
        arrput(matcher->of_functions, of_function);
    }
}

/* Two containers may each have a file at one path. A note is about the one that lacks its text. */
static void number_sources(struct matcher *matcher)
{
    const struct source_row *sources = matcher->profile->sources;
    bool *lacks_text = xcalloc(shlenu(matcher->names) + 1, sizeof(*lacks_text));
    array_each (source, sources) {
        uint32_t name = shget(matcher->names, source->path);
        arrput(matcher->of_sources, name);
        lacks_text[name] |= !source->text;
    }
    for (size_t id = 0; id < arrlenu(matcher->of_sources); id++)
        if (sources[id].text && lacks_text[matcher->of_sources[id]])
            matcher->of_sources[id] = 0;
    free(lacks_text);
}

static void meet(struct matcher *matcher, uint32_t name)
{
    if (!matcher->is_met[name])
        arrput(matcher->met, name);
    matcher->is_met[name] = true;
}

static void charge(struct matcher *matcher, struct subject_key key, const struct sample *sample)
{
    const uint32_t *notes = hmget(matcher->notes, key);
    array_each (note, notes) {
        struct concern *concern = &matcher->concerns[*note];
        if (concern->last != sample)
            cost_add_sample(&concern->cost, &sample->row);
        concern->last = sample;
    }
}

static void match_trace(const struct trace *trace, void *context)
{
    struct matcher *matcher = context;
    const struct profile *profile = matcher->profile;
    meet(matcher, 0);
    for (size_t i = 0; i < trace->depth; i++) {
        const struct frame_row *frame = &profile->frames[trace->frames[i]];
        meet(matcher, matcher->of_functions[frame->function]);
        meet(matcher, matcher->of_objects[frame->function]);
        meet(matcher, matcher->of_sources[frame->source]);
    }
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample *sample = trace->samples[i];
        int32_t pid = profile->processes[profile->threads[sample->row.thread].process].pid;
        cost_add_sample(&matcher->whole, &sample->row);
        array_each (name, matcher->met) {
            charge(matcher, (struct subject_key){0, *name}, sample);
            charge(matcher, (struct subject_key){pid, *name}, sample);
        }
    }
    while (arrlen(matcher->met))
        matcher->is_met[arrpop(matcher->met)] = false;
}

static void match(struct matcher *matcher, const struct query *query)
{
    array_each (subject, matcher->profile->note_subjects)
        add_subject(matcher, subject);
    number_functions(matcher);
    number_sources(matcher);
    matcher->is_met = xcalloc(shlenu(matcher->names) + 1, sizeof(*matcher->is_met));
    traces_visit(matcher->profile, query, match_trace, matcher);

    map_each (entry, matcher->notes)
        arrfree(entry->value);
    hmfree(matcher->notes);
    shfree(matcher->names);
    arrfree(matcher->of_functions);
    arrfree(matcher->of_objects);
    arrfree(matcher->of_sources);
    arrfree(matcher->met);
    free(matcher->is_met);
}

/* Its part of the CPU time or of the waiting, whichever is greater. */
static double share_of(const struct cost *part, const struct cost *whole)
{
    return fmax((double)cost_cpu(part) / fmax((double)cost_cpu(whole), 1),
                (double)cost_blocked_ns(part) / fmax((double)cost_blocked_ns(whole), 1));
}

struct candidate {
    struct note *note;
    double share;
};

static int by_code_then_share(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = strcmp(a->note->code, b->note->code);
    if (!order)
        order = (a->share < b->share) - (a->share > b->share);
    return order ? order : (a->note > b->note) - (a->note < b->note);
}

static void mark_slight(const struct matcher *matcher, struct note *notes)
{
    struct candidate *candidates = NULL;
    for (size_t i = 0; i < arrlenu(notes); i++) {
        const struct concern *concern = &matcher->concerns[i];
        struct candidate candidate = {&notes[i], share_of(&concern->cost, &matcher->whole)};
        notes[i].is_slight = concern->has_subject;
        if (candidate.share >= LEAST_SHARE)
            arrput(candidates, candidate);
    }
    SORT(candidates, by_code_then_share);
    for (size_t i = 0; i < arrlenu(candidates); i++)
        candidates[i].note->is_slight =
            i >= MOST_OF_A_KIND &&
            strcmp(candidates[i].note->code, candidates[i - MOST_OF_A_KIND].note->code) == 0;
    arrfree(candidates);
}

void notes_narrow(struct profile *profile, const struct query *query, bool keeps_slight)
{
    if (!profile->note_subjects || !profile->notes)
        return;
    struct matcher matcher = {
        .profile = profile,
        .concerns = xcalloc(arrlenu(profile->notes), sizeof(*matcher.concerns)),
    };
    match(&matcher, query);
    mark_slight(&matcher, profile->notes);
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(profile->notes); i++) {
        struct note note = profile->notes[i];
        bool applies = !matcher.concerns[i].has_subject || matcher.concerns[i].last;
        if (applies && (keeps_slight || !note.is_slight || starts_with(note.code, "source_")))
            profile->notes[kept++] = note;
    }
    arrsetlen(profile->notes, kept);
    arrfree(profile->note_subjects);
    free(matcher.concerns);
}
