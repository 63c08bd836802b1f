#include "report/reading/freeing.h"

#include "base/containers.h"

#define SEVERAL UINT32_MAX

struct survey {
    const struct profile *profile;
    const uint32_t *marks;
    uint32_t *allocators; /* by merged function: a frame of its line that allocates, or SEVERAL */
    struct {
        struct place key;
        bool value;
    } * freeing;
};

static void note_allocating(struct survey *survey, uint32_t frame)
{
    struct place line = place_of_frame(survey->profile, frame);
    uint32_t *known = &survey->allocators[line.function];
    if (*known == SEVERAL || !line.line)
        return;
    struct place other = *known ? place_of_frame(survey->profile, *known) : line;
    *known = other.source == line.source && other.line == line.line ? frame : SEVERAL;
}

/* A line allocates what its callees do, since they may return it. */
static void survey_stack(struct survey *survey, struct stack stack)
{
    const struct profile *profile = survey->profile;
    uint32_t beneath = 0, callee = 0;
    bool is_payer = true;
    for (uint32_t i = stack.depth; i-- > 0 && !(callee & HAS_PYTHON);) {
        const struct location *location =
            &profile->locations[profile->stack_locations[stack.first + i]];
        for (uint32_t frame = location->first_frame + location->frame_count;
             frame-- > location->first_frame;) {
            if (profile->frames[frame].user && (survey->marks[frame] & HAS_NUMBA)) {
                if (beneath & SIGN_ALLOCATES)
                    note_allocating(survey, frame);
                else if (is_payer && (beneath & SIGN_FREES) && marks_may_free(callee))
                    hmput(survey->freeing, place_of_frame(profile, frame), true);
                is_payer = false;
            }
            beneath |= callee = survey->marks[frame];
        }
    }
}

uint32_t *freeing_find_origins(const struct profile *profile, const uint32_t *marks)
{
    struct survey survey = {.profile = profile, .marks = marks};
    survey.allocators = xcalloc(arrlenu(profile->functions), sizeof(*survey.allocators));
    uint32_t all = 0, *origins = xcalloc(arrlenu(profile->frames), sizeof(*origins));
    for (size_t i = 0; i < arrlenu(profile->frames); i++)
        all |= marks[i];
    for (size_t id = 1; (all & HAS_NUMBA) && (all & SIGN_FREES) && id < arrlenu(profile->stacks);
         id++)
        survey_stack(&survey, profile->stacks[id]);
    for (uint32_t frame = 1; survey.freeing && frame < arrlenu(profile->frames); frame++) {
        struct place line = place_of_frame(profile, frame);
        uint32_t allocator = survey.allocators[line.function];
        if ((marks[frame] & HAS_NUMBA) && hmget(survey.freeing, line))
            origins[frame] = allocator && allocator != SEVERAL ? allocator : frame;
    }
    hmfree(survey.freeing);
    free(survey.allocators);
    return origins;
}
