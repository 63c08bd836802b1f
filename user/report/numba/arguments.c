#include "report/numba/arguments.h"

#include "base/containers.h"
#include "report/analysis/traces.h"

struct search {
    const struct profile *profile;
    struct {
        struct place key;
        struct slow_call value;
    } * lines;
};

/* A wrapper may be too brief to be sampled, where typing its argument in Python is not. */
static enum slow_argument argument_of(const struct function_row *function)
{
    const char *signature = function->kind == KIND_NUMBA ? function->signature : NULL;
    if (function->role != ROLE_DISPATCH)
        return ARGUMENT_PLAIN;
    if (ends_with(function->name, ".OmittedArg._numba_type_"))
        return ARGUMENT_OMITTED;
    if (ends_with(function->name, ".Dispatcher._numba_type_"))
        return ARGUMENT_FUNCTION;
    return !signature                           ? ARGUMENT_PLAIN
           : strstr(signature, "reflected ")    ? ARGUMENT_LIST
           : strstr(signature, "CPUDispatcher") ? ARGUMENT_FUNCTION
           : strstr(signature, "omitted(")      ? ARGUMENT_OMITTED
                                                : ARGUMENT_PLAIN;
}

static void add_trace(const struct trace *trace, void *context)
{
    struct search *search = context;
    const struct profile *profile = search->profile;
    if (trace->category != CATEGORY_DISPATCH && trace->category != CATEGORY_NUMBA)
        return;
    size_t entry = 0;
    while (entry < trace->depth && !(trace_marks(trace, entry) & HAS_DISPATCH))
        entry++;
    size_t caller = entry;
    while (caller > 0 && !(trace_marks(trace, caller - 1) & HAS_PYTHON))
        caller--;
    if (entry == trace->depth || !caller || trace->standings[caller - 1] != STANDING_PROJECT)
        return;
    struct place place = place_of_frame(profile, trace->frames[caller - 1]);
    struct slow_call call = hmget(search->lines, place);
    bool in_body = false;
    call.place = place;
    for (size_t i = entry; i < trace->depth; i++) {
        const struct function_row *function = frame_function(profile, trace->frames[i]);
        in_body |= function->kind == KIND_NUMBA && profile->frames[trace->frames[i]].user;
        if (argument_of(function) > call.argument)
            call.argument = argument_of(function);
    }
    *(in_body ? &call.body : &call.dispatch) += cost_cpu(&trace->cost);
    hmput(search->lines, place, call);
}

struct slow_call *arguments_find_slow(const struct profile *profile, const struct query *query)
{
    struct search search = {profile, NULL};
    bool is_possible = false;
    array_each (function, profile->functions)
        is_possible |= argument_of(&function->row) != ARGUMENT_PLAIN;
    if (is_possible)
        traces_visit(profile, query, add_trace, &search);
    struct slow_call *found = NULL;
    map_each (line, search.lines)
        if (line->value.argument != ARGUMENT_PLAIN)
            arrput(found, line->value);
    hmfree(search.lines);
    return found;
}
