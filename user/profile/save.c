#include "profile/save.h"

#include <unistd.h>

#include "base/containers.h"
#include "profile/placement.h"
#include "profile/writer.h"

/* The writer gives equal rows one id. Processes, code and locations keep theirs. */
struct saver {
    const struct profile *profile;
    struct writer *writer;
    uint32_t *containers, *threads, *sources, *mappings, *functions, *stacks;
};

static void save_notes(struct writer *writer, const struct profile *profile)
{
    uint32_t *ids = xcalloc(arrlenu(profile->notes) + 1, sizeof(*ids));
    for (size_t i = 0; i < arrlenu(profile->notes); i++)
        ids[i + 1] = writer_add_note(writer, profile->notes[i].code, profile->notes[i].message);
    array_each (subject, profile->note_subjects)
        writer_add_note_subject(writer, ids[subject->note], subject->pid, subject->name);
    free(ids);
}

static void save_owners(struct saver *saver, const struct profile *profile)
{
    for (ptrdiff_t i = 1; i < arrlen(profile->containers); i++)
        saver->containers[i] = writer_add_container(saver->writer, &profile->containers[i]);
    for (ptrdiff_t i = 1; i < arrlen(profile->processes); i++) {
        struct process_row row = profile->processes[i];
        row.container = saver->containers[row.container];
        writer_add_process(saver->writer, &row);
    }
    for (ptrdiff_t i = 1; i < arrlen(profile->threads); i++)
        saver->threads[i] = writer_add_thread(saver->writer, &profile->threads[i]);
}

static void save_functions(struct saver *saver, const struct profile *profile)
{
    for (ptrdiff_t i = 1; i < arrlen(profile->sources); i++)
        saver->sources[i] = writer_add_source(saver->writer, &profile->sources[i]);
    for (ptrdiff_t i = 1; i < arrlen(profile->mappings); i++)
        saver->mappings[i] = writer_add_mapping(saver->writer, &profile->mappings[i]);
    for (ptrdiff_t i = 1; i < arrlen(profile->functions); i++) {
        struct function_row row = profile->functions[i].row;
        row.source = saver->sources[row.source];
        saver->functions[i] = writer_add_function(saver->writer, &row);
    }
}

static void save_code(struct saver *saver, const struct code *code)
{
    struct code_row row = code->row;
    struct code_line_row *lines = NULL;
    row.function = saver->functions[row.function];
    array_each (line, code->lines) {
        arrput(lines, *line);
        arrlast(lines).function = saver->functions[line->function];
        arrlast(lines).source = saver->sources[line->source];
    }
    uint32_t id = writer_add_code(saver->writer, &row);
    writer_set_code_lines(saver->writer, id, lines, arrlenu(lines));
    arrfree(lines);
}

static void save_location(struct saver *saver, const struct location *location)
{
    struct frame_row *frames = NULL;
    for (uint32_t i = 0; location->first_frame && i < location->frame_count; i++) {
        struct frame_row frame = saver->profile->frames[location->first_frame + i];
        frame.function = saver->functions[frame.function];
        frame.source = saver->sources[frame.source];
        arrput(frames, frame);
    }
    struct location_row row = location->row;
    row.mapping = saver->mappings[row.mapping];
    uint32_t id = writer_add_location(saver->writer, &row);
    writer_set_frames(saver->writer, id, frames, arrlenu(frames));
    arrfree(frames);
}

/* What belongs to one interval, as stb_ds arrays. */
struct contents {
    const struct sample **samples;
    const struct usage **usages;
    const struct throttling **throttlings;
};

static void save_contents(struct saver *saver, struct contents *contents)
{
    array_each (sample, contents->samples) {
        struct sample_row row = (*sample)->row;
        row.thread = saver->threads[row.thread];
        row.stack = saver->stacks[row.stack];
        writer_add_sample(saver->writer, &row);
    }
    array_each (usage, contents->usages)
        writer_add_usage(saver->writer, &(*usage)->row);
    array_each (row, contents->throttlings)
        writer_add_throttling(saver->writer, saver->containers[(*row)->container],
                              (*row)->throttled_ns);
    arrfree(contents->samples);
    arrfree(contents->usages);
    arrfree(contents->throttlings);
}

static void save_intervals(struct saver *saver, const struct profile *profile)
{
    struct contents *contents = xcalloc(arrlenu(profile->intervals), sizeof(*contents));
    array_each (sample, profile->samples)
        arrput(contents[sample->interval].samples, sample);
    array_each (usage, profile->usages)
        arrput(contents[usage->interval].usages, usage);
    array_each (throttling, profile->throttlings)
        arrput(contents[throttling->interval].throttlings, throttling);
    for (ptrdiff_t i = 0; i < arrlen(profile->intervals); i++) {
        if (i > 0)
            writer_add_interval(saver->writer, &profile->intervals[i]);
        save_contents(saver, &contents[i]);
    }
    free(contents);
}

int profile_save(const struct profile *profile, const char *path, struct error *err)
{
    struct writer *writer = writer_create_on_trial(path, err);
    if (!writer)
        return -1;
    struct saver saver = {
        .profile = profile,
        .writer = writer,
        .containers = xcalloc(arrlenu(profile->containers), sizeof(uint32_t)),
        .threads = xcalloc(arrlenu(profile->threads), sizeof(uint32_t)),
        .sources = xcalloc(arrlenu(profile->sources), sizeof(uint32_t)),
        .mappings = xcalloc(arrlenu(profile->mappings), sizeof(uint32_t)),
        .functions = xcalloc(arrlenu(profile->functions), sizeof(uint32_t)),
        .stacks = xcalloc(arrlenu(profile->stacks), sizeof(uint32_t)),
    };
    writer_set_capture(writer, &profile->capture);
    save_notes(writer, profile);
    save_owners(&saver, profile);
    save_functions(&saver, profile);
    for (ptrdiff_t i = 1; i < arrlen(profile->codes); i++)
        save_code(&saver, &profile->codes[i]);
    for (ptrdiff_t i = 1; i < arrlen(profile->locations); i++)
        save_location(&saver, &profile->locations[i]);
    for (ptrdiff_t i = 1; i < arrlen(profile->stacks); i++)
        saver.stacks[i] = writer_add_stack(
            writer, profile->stack_locations + profile->stacks[i].first, profile->stacks[i].depth);
    save_intervals(&saver, profile);
    free(saver.containers);
    free(saver.threads);
    free(saver.sources);
    free(saver.mappings);
    free(saver.functions);
    free(saver.stacks);
    if (writer_close(writer, err) == 0)
        return placement_settle(path, getpid(), err);
    placement_undo(path, getpid());
    return -1;
}
