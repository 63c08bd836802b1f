#include "profile/sample_kinds.h"

#include <string.h>

const struct sample_class_words sample_classes[SAMPLE_CLASS_COUNT] = {
    [CLASS_CPU] = {"cpu", "samples"},
    [CLASS_WAIT] = {"wait", "nanoseconds"},
    [CLASS_EVENT] = {"event", "count"},
    [CLASS_BYTES] = {"bytes", "bytes"},
};

const struct sample_kind_facts sample_kinds[SAMPLE_KIND_COUNT] = {
    [SAMPLE_USER] = {.name = "user", .class = CLASS_CPU},
    [SAMPLE_SYS] = {.name = "sys", .class = CLASS_CPU},
    [SAMPLE_INTERRUPT] = {.name = "interrupt", .class = CLASS_CPU},
    [SAMPLE_MINOR_FAULT] = {.name = "minor_fault", .class = CLASS_EVENT},
    [SAMPLE_MAJOR_FAULT] = {.name = "major_fault", .class = CLASS_EVENT},
    [SAMPLE_WAIT_DISK] = {"wait_disk", CLASS_WAIT, WAIT_DISK},
    [SAMPLE_WAIT_NETWORK] = {"wait_network", CLASS_WAIT, WAIT_NETWORK},
    [SAMPLE_WAIT_SLEEP] = {"wait_sleep", CLASS_WAIT, WAIT_SLEEP},
    [SAMPLE_WAIT_LOCK] = {"wait_lock", CLASS_WAIT, WAIT_LOCK},
    [SAMPLE_WAIT_GIL] = {"wait_gil", CLASS_WAIT, WAIT_GIL},
    [SAMPLE_WAIT_CPU] = {"wait_cpu", CLASS_WAIT, WAIT_CPU},
    [SAMPLE_WAIT_OTHER] = {"wait_other", CLASS_WAIT, WAIT_OTHER},
    [SAMPLE_WAIT_TIMED_LOCK] = {"wait_timed_lock", CLASS_WAIT, WAIT_LOCK},
    [SAMPLE_WAIT_STOPPED] = {"wait_stopped", CLASS_WAIT, WAIT_OTHER},
    [SAMPLE_HELD] = {.name = "held", .class = CLASS_BYTES},
};

enum sample_kind sample_kind_of_wait(enum wait_cause cause)
{
    for (enum sample_kind kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
        if (sample_is_wait(kind) && sample_kinds[kind].cause == cause)
            return kind;
    return SAMPLE_WAIT_OTHER;
}

static bool is_of_class(enum sample_kind kind, const char *class, const char *unit)
{
    const struct sample_class_words *words = &sample_classes[sample_kinds[kind].class];
    return strcmp(words->name, class) == 0 && strcmp(words->unit, unit) == 0;
}

enum sample_kind sample_kind_named(const char *name, const char *class, const char *unit)
{
    for (enum sample_kind kind = 0; kind < STORED_KIND_COUNT; kind++)
        if (strcmp(sample_kinds[kind].name, name) == 0 && is_of_class(kind, class, unit))
            return kind;
    return is_of_class(SAMPLE_WAIT_OTHER, class, unit) ? SAMPLE_WAIT_OTHER : SAMPLE_KIND_COUNT;
}
