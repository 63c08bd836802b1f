#include "report/reading/categories.h"

const char *const category_names[CATEGORY_COUNT] = {"numba", "dispatch", "compile", "interpreter",
                                                    "native"};

enum {
    HAS_WORK = HAS_NUMBA | HAS_DISPATCH | HAS_INTERPRETER | HAS_NATIVE
};

uint32_t marks_of(const struct function_row *function)
{
    uint32_t marks = signs_of(function);
    if (function->kind != KIND_KERNEL)
        marks |= (uint32_t)FIRST_ROLE_MARK << function->role;
    if (function->kind == KIND_PYTHON)
        marks |= HAS_PYTHON;
    if (function->kind == KIND_NATIVE && function->role == ROLE_INTERPRETER)
        marks |= HAS_INTERPRETER_C;
    /* Numba's runtime allocates through these, which only pass the call on to the C library. */
    if (strstr(function->name, "PyMem_Raw"))
        marks &= ~(uint32_t)HAS_INTERPRETER;
    return marks & SIGN_SPINS ? marks | HAS_IDLE_WORKER : marks;
}

static uint32_t marks_at(const struct marked_stack *stack, size_t place)
{
    return stack->marks[stack->frames[place]];
}

/*
 * Boxing and unboxing are calls from Numba's dispatcher and wrappers into CPython's C code. Typing
 * an argument may run any Python code.
 */
static bool serves_dispatch(const struct marked_stack *stack)
{
    for (size_t i = 0; (stack->all & HAS_DISPATCH) && i < stack->depth; i++)
        if ((marks_at(stack, i) & HAS_DISPATCH) && (marks_at(stack, i) & HAS_PYTHON))
            return true;
    for (size_t i = stack->depth; i-- > 0;) {
        uint32_t marks = marks_at(stack, i);
        if ((marks & HAS_WORK) && !(marks & HAS_INTERPRETER_C))
            return marks & HAS_DISPATCH;
    }
    return false;
}

/* What the first `depth` frames decide. `in_native` says that they called native code. */
static enum category innermost_category(const struct marked_stack *stack, size_t depth,
                                        bool in_native)
{
    while (depth-- > 0) {
        uint32_t marks = marks_at(stack, depth);
        if (marks & HAS_NUMBA)
            return CATEGORY_NUMBA;
        if (marks & HAS_INTERPRETER)
            return in_native ? CATEGORY_NATIVE : CATEGORY_INTERPRETER;
        if ((marks & HAS_DISPATCH) && !in_native)
            return CATEGORY_DISPATCH;
        in_native |= (marks & HAS_NATIVE) != 0;
    }
    return CATEGORY_NATIVE;
}

/* An idle worker's stack has no Numba code on it, so we go by whose pool it can be. */
static bool is_numba_pool(const char *object, bool process_runs_numba)
{
    if (!object || object_is_threading_layer(object))
        return process_runs_numba;
    return strstr(object, "/numba/") != NULL;
}

/* A thread of Numba's own pool that is running no loop, whether or not the pool has symbols. */
static bool waits_in_workqueue(const struct marked_stack *stack)
{
    bool in_pool = false;
    for (size_t i = 0; i < stack->depth; i++) {
        if (!(marks_at(stack, i) & HAS_WORK))
            continue;
        const char *object = frame_function(stack->profile, stack->frames[i])->object;
        if (!object || !starts_with(path_name(object), "workqueue."))
            return false;
        in_pool = true;
    }
    return in_pool;
}

static void categorise(const struct marked_stack *stack, struct activity *activity)
{
    activity->category = innermost_category(stack, stack->depth, false);
    /* Without Python frames, any amount of Python code could hide in those C frames. */
    if (activity->category == CATEGORY_INTERPRETER && (stack->all & HAS_PYTHON) &&
        serves_dispatch(stack))
        activity->category = CATEGORY_DISPATCH;
    activity->idle_worker = activity->category == CATEGORY_NUMBA && waits_in_workqueue(stack);
    if (!(stack->all & HAS_IDLE_WORKER))
        return;
    size_t at = stack->depth - 1;
    while (!(marks_at(stack, at) & (HAS_WORK | HAS_IDLE_WORKER)))
        at--;
    activity->idle_worker = marks_at(stack, at) & HAS_IDLE_WORKER;
    if (!activity->idle_worker)
        return;
    bool numba = is_numba_pool(frame_function(stack->profile, stack->frames[at])->object,
                               stack->process & HAS_NUMBA);
    activity->category = numba ? CATEGORY_NUMBA : innermost_category(stack, at, true);
}

/* A lookup that missed is part of compiling. Where nothing was compiled, all of it is loading. */
static bool is_loading(const struct marked_stack *stack)
{
    if ((stack->process & (SIGN_CACHE_HIT | SIGN_CACHE_MISS)) == SIGN_CACHE_MISS)
        return false;
    return (stack->all & SIGN_CACHE_LOOKUP) ||
           (stack->process & (SIGN_CACHE_LOOKUP | SIGN_COMPILER)) == SIGN_CACHE_LOOKUP;
}

static enum phase phase_of(const struct marked_stack *stack)
{
    if (stack->all & HAS_COMPILE)
        return is_loading(stack) ? PHASE_LOADING : PHASE_COMPILING;
    if (stack->all & SIGN_IMPORT)
        return PHASE_IMPORTING;
    if (stack->all & SIGN_STARTS)
        return PHASE_STARTING;
    return stack->all & SIGN_EXITS ? PHASE_EXITING : PHASE_WORK;
}

struct activity activity_of(const struct marked_stack *stack)
{
    struct activity activity = {
        .category = CATEGORY_COMPILE,
        .phase = phase_of(stack),
        .in_bytecode = marks_at(stack, stack->depth - 1) & (HAS_PYTHON | SIGN_BYTECODE),
    };
    if (!(stack->all & HAS_COMPILE))
        categorise(stack, &activity);
    return activity;
}
