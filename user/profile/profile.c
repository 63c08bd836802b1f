#include "profile/profile.h"

#include <string.h>

#include "base/containers.h"

struct profile *profile_new(void)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile->capture =
        (struct capture_row){.mode = "", .host = "", .kernel = "", .title = "", .architecture = ""};
    struct function unknown = {.row = {.name = "[unknown]", .kind = KIND_NATIVE}};
    arrput(profile->functions, unknown);
    arrput(profile->containers, ((struct container_row){.name = "", .cgroup = ""}));
    arrput(profile->processes, (struct process_row){.command = ""});
    arrput(profile->threads, (struct thread_row){.name = ""});
    arrput(profile->sources, (struct source_row){.path = ""});
    arrput(profile->mappings, (struct mapping_row){.path = ""});
    arrput(profile->codes, (struct code){0});
    arrput(profile->locations, (struct location){.frame_count = 1});
    arrput(profile->frames, (struct frame_row){0});
    arrput(profile->stacks, (struct stack){0});
    arrput(profile->intervals, (struct interval_row){0});
    return profile;
}

/* Without a source file, only its binary tells one program's main() from another's. */
static const char *defining_object(const struct function_row *row)
{
    return row->kind == KIND_NATIVE && !row->source && row->object ? row->object : "";
}

/* One file may have many a <lambda>, and a property's getter and setter have one name. */
static uint32_t defining_line(const struct function_row *row)
{
    return row->kind == KIND_PYTHON ? row->first_line : 0;
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_row *a = &(*(struct function *const *)left)->row;
    const struct function_row *b = &(*(struct function *const *)right)->row;
    uint32_t a_numbers[] = {a->kind, a->source, a->version, defining_line(a), !a->signature};
    uint32_t b_numbers[] = {b->kind, b->source, b->version, defining_line(b), !b->signature};
    int order = memcmp(a_numbers, b_numbers, sizeof(a_numbers));
    if (!order)
        order = strcmp(a->name, b->name);
    if (!order && a->signature && b->signature)
        order = strcmp(a->signature, b->signature);
    return order ? order : strcmp(defining_object(a), defining_object(b));
}

void profile_merge_functions(struct profile *profile)
{
    size_t count = arrlenu(profile->functions);
    struct function **sorted = xcalloc(count, sizeof(struct function *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &profile->functions[i];
    qsort(sorted, count, sizeof(struct function *), compare_functions);
    for (size_t start = 0, end; start < count; start = end) {
        struct function *first = sorted[start];
        for (end = start + 1; end < count && !compare_functions(&first, &sorted[end]); end++)
            first = sorted[end] < first ? sorted[end] : first;
        for (size_t i = start; i < end; i++)
            sorted[i]->merged = (uint32_t)(first - profile->functions);
    }
    free(sorted);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    array_each (memory, profile->owned)
        free(*memory);
    array_each (code, profile->codes) {
        arrfree(code->lines);
        arrfree(code->obstacles);
    }
    arrfree(profile->owned);
    arrfree(profile->containers);
    arrfree(profile->processes);
    arrfree(profile->threads);
    arrfree(profile->sources);
    arrfree(profile->mappings);
    arrfree(profile->functions);
    arrfree(profile->codes);
    arrfree(profile->locations);
    arrfree(profile->stacks);
    arrfree(profile->intervals);
    arrfree(profile->frames);
    arrfree(profile->stack_locations);
    arrfree(profile->samples);
    arrfree(profile->usages);
    arrfree(profile->throttlings);
    arrfree(profile->calls);
    arrfree(profile->compilations);
    array_each (footprint, profile->footprints)
        arrfree(footprint->holdings);
    arrfree(profile->footprints);
    arrfree(profile->notes);
    arrfree(profile->note_subjects);
    free(profile);
}
