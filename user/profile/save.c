#include "profile/save.h"

#include <unistd.h>

#include "base/containers.h"
#include "base/strings.h"
#include "profile/placement.h"
#include "source/excerpt.h"
#include "source/outline.h"

/* The ids in the new file, by those in the profile. The writer gives equal rows one id. */
struct saver {
    const struct profile *profile;
    const struct kept_rows *kept;
    struct writer *writer;
    uint32_t *containers, *processes, *threads, *sources, *mappings, *functions, *codes, *locations,
        *stacks;
};

static bool *flags(size_t count, bool value)
{
    return memset(xcalloc(count, sizeof(bool)), value, count);
}

static struct kept_rows kept_rows_new(const struct profile *profile, bool value)
{
    return (struct kept_rows){
        .containers = flags(arrlenu(profile->containers), value),
        .processes = flags(arrlenu(profile->processes), value),
        .threads = flags(arrlenu(profile->threads), value),
        .sources = flags(arrlenu(profile->sources), value),
        .mappings = flags(arrlenu(profile->mappings), value),
        .functions = flags(arrlenu(profile->functions), value),
        .codes = flags(arrlenu(profile->codes), value),
        .locations = flags(arrlenu(profile->locations), value),
        .stacks = flags(arrlenu(profile->stacks), value),
    };
}

void kept_rows_clear(struct kept_rows *kept)
{
    free(kept->containers);
    free(kept->processes);
    free(kept->threads);
    free(kept->sources);
    free(kept->mappings);
    free(kept->functions);
    free(kept->codes);
    free(kept->locations);
    free(kept->stacks);
}

/* The ids of the rows of `table` that are kept. */
#define kept_each(id, profile, kept, table)                                                        \
    for (size_t id = 1; (id) < arrlenu((profile)->table); (id)++)                                  \
        if ((kept)->table[id])

static void keep_code(const struct profile *profile, struct kept_rows *kept)
{
    kept_each (id, profile, kept, stacks)
        for (uint32_t i = 0; i < profile->stacks[id].depth; i++)
            kept->locations[profile->stack_locations[profile->stacks[id].first + i]] = true;
    kept_each (id, profile, kept, locations) {
        const struct location *location = &profile->locations[id];
        kept->codes[location->row.code] = kept->mappings[location->row.mapping] = true;
        for (uint32_t i = 0; i < location->frame_count; i++) {
            const struct frame_row *frame = &profile->frames[location->first_frame + i];
            kept->functions[frame->function] = kept->sources[frame->source] = true;
        }
    }
    kept_each (id, profile, kept, codes) {
        kept->functions[profile->codes[id].row.function] = true;
        array_each (line, profile->codes[id].lines)
            kept->functions[line->function] = kept->sources[line->source] = true;
        array_each (obstacle, profile->codes[id].obstacles)
            kept->sources[obstacle->loop_source] = kept->sources[obstacle->source] = true;
    }
    /* Reports show a function as its first row has it. */
    kept_each (id, profile, kept, functions)
        kept->functions[profile->functions[id].merged] =
            kept->sources[profile->functions[id].row.source] = true;
}

struct kept_rows kept_rows_of(const struct profile *profile)
{
    struct kept_rows kept = kept_rows_new(profile, false);
    array_each (sample, profile->samples) {
        kept.threads[sample->row.thread] = kept.stacks[sample->row.stack] = true;
        kept.processes[profile->threads[sample->row.thread].process] = true;
        kept.locations[sample->row.raw_leaf] = true;
    }
    array_each (usage, profile->usages)
        kept.processes[usage->row.process] = true;
    array_each (throttling, profile->throttlings)
        kept.containers[throttling->container] = true;
    array_each (calls, profile->calls) {
        kept.threads[calls->row.thread] = kept.locations[calls->row.location] = true;
        kept.processes[profile->threads[calls->row.thread].process] = true;
    }
    array_each (compilation, profile->compilations)
        kept.processes[compilation->row.process] = true;
    array_each (footprint, profile->footprints) {
        kept.processes[footprint->row.process] = true;
        array_each (row, footprint->holdings)
            kept.threads[row->thread] = kept.stacks[row->stack] =
                kept.processes[profile->threads[row->thread].process] = true;
    }
    kept_each (id, profile, &kept, processes)
        kept.containers[profile->processes[id].container] = true;
    keep_code(profile, &kept);
    return kept;
}

/* One source's text, and the lines of it that stay, as a growing array. */
struct cut_text {
    struct source_lines lines;
    bool *kept;
};

static void keep_line(struct cut_text *text, uint32_t line)
{
    if (line > source_lines_count(&text->lines))
        return;
    while (arrlenu(text->kept) <= line)
        arrput(text->kept, false);
    text->kept[line] = true;
}

static void keep_body(struct cut_text *text, const struct function_row *function, const char *path)
{
    if (!text->lines.bytes || !function->first_line || ends_with(function->name, "<module>"))
        return;
    bool is_python =
        function->kind == KIND_NUMBA || function->kind == KIND_PYTHON || outline_is_cython(path);
    uint8_t *classes = outline_function(&text->lines, is_python, function->first_line);
    for (uint32_t i = 0; i < arrlenu(classes); i++)
        keep_line(text, function->first_line + i);
    arrfree(classes);
}

static void keep_functions(const struct profile *profile, const struct kept_rows *kept,
                           struct cut_text *texts)
{
    kept_each (id, profile, kept, functions) {
        const struct function_row *row = &profile->functions[id].row;
        keep_body(&texts[row->source], row, profile->sources[row->source].path);
    }
    kept_each (id, profile, kept, codes)
        array_each (line, profile->codes[id].lines)
            keep_line(&texts[line->source], line->line);
}

void profile_cut_texts(struct profile *profile, const struct kept_rows *kept,
                       enum text_extent extent)
{
    struct cut_text *texts = xcalloc(arrlenu(profile->sources), sizeof(*texts));
    kept_each (id, profile, kept, sources)
        if (profile->sources[id].text)
            texts[id].lines = source_lines_of(profile->sources[id].text, profile->sources[id].size);
    kept_each (id, profile, kept, locations) {
        const struct location *location = &profile->locations[id];
        const struct frame_row *frames = &profile->frames[location->first_frame];
        for (uint32_t i = 0; i < location->frame_count; i++)
            keep_line(&texts[frames[i].source], frames[i].line);
    }
    if (extent == TEXT_OF_FUNCTIONS)
        keep_functions(profile, kept, texts);
    for (size_t id = 0; id < arrlenu(profile->sources); id++) {
        struct source_row *source = &profile->sources[id];
        if (source->text) {
            arrput(profile->owned, excerpt_make(&texts[id].lines, texts[id].kept, &source->size));
            source->text = arrlast(profile->owned);
        }
        source_lines_clear(&texts[id].lines);
        arrfree(texts[id].kept);
    }
    free(texts);
}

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
    kept_each (id, profile, saver->kept, containers)
        saver->containers[id] = writer_add_container(saver->writer, &profile->containers[id]);
    kept_each (id, profile, saver->kept, processes) {
        struct process_row row = profile->processes[id];
        row.container = saver->containers[row.container];
        saver->processes[id] = writer_add_process(saver->writer, &row);
    }
    kept_each (id, profile, saver->kept, threads) {
        struct thread_row row = profile->threads[id];
        row.process = saver->processes[row.process];
        saver->threads[id] = writer_add_thread(saver->writer, &row);
    }
}

static void save_functions(struct saver *saver, const struct profile *profile)
{
    kept_each (id, profile, saver->kept, sources)
        saver->sources[id] = writer_add_source(saver->writer, &profile->sources[id]);
    kept_each (id, profile, saver->kept, mappings)
        saver->mappings[id] = writer_add_mapping(saver->writer, &profile->mappings[id]);
    kept_each (id, profile, saver->kept, functions) {
        struct function_row row = profile->functions[id].row;
        row.source = saver->sources[row.source];
        saver->functions[id] = writer_add_function(saver->writer, &row);
    }
}

static uint32_t save_code(struct saver *saver, const struct code *code)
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
    array_each (original, code->obstacles) {
        struct obstacle_row obstacle = *original;
        obstacle.loop_source = saver->sources[obstacle.loop_source];
        obstacle.source = saver->sources[obstacle.source];
        writer_add_obstacle(saver->writer, id, &obstacle);
    }
    return id;
}

static uint32_t save_location(struct saver *saver, const struct location *location)
{
    struct frame_row *frames = NULL;
    for (uint32_t i = 0; location->first_frame && i < location->frame_count; i++) {
        struct frame_row frame = saver->profile->frames[location->first_frame + i];
        frame.function = saver->functions[frame.function];
        frame.source = saver->sources[frame.source];
        arrput(frames, frame);
    }
    struct location_row row = location->row;
    row.code = saver->codes[row.code];
    row.mapping = saver->mappings[row.mapping];
    uint32_t id = writer_add_location(saver->writer, &row);
    writer_set_frames(saver->writer, id, frames, arrlenu(frames));
    arrfree(frames);
    return id;
}

static uint32_t save_stack(struct saver *saver, struct stack stack)
{
    uint32_t *locations = xcalloc(stack.depth, sizeof(*locations));
    for (uint32_t i = 0; i < stack.depth; i++)
        locations[i] = saver->locations[saver->profile->stack_locations[stack.first + i]];
    uint32_t id = writer_add_stack(saver->writer, locations, stack.depth);
    free(locations);
    return id;
}

/* What belongs to one interval, as stb_ds arrays. */
struct contents {
    const struct sample **samples;
    const struct usage **usages;
    const struct throttling **throttlings;
    const struct calls **calls;
    const struct compilation **compilations;
    const struct footprint **footprints;
};

static void save_footprint(struct saver *saver, const struct footprint *footprint)
{
    struct footprint_row row = footprint->row;
    row.process = saver->processes[row.process];
    writer_add_footprint(saver->writer, &row);
    array_each (original, footprint->holdings) {
        struct holding_row holding = *original;
        holding.thread = saver->threads[holding.thread];
        holding.stack = saver->stacks[holding.stack];
        writer_add_holding(saver->writer, &holding);
    }
}

static void save_contents(struct saver *saver, struct contents *contents)
{
    array_each (sample, contents->samples) {
        struct sample_row row = (*sample)->row;
        row.thread = saver->threads[row.thread];
        row.stack = saver->stacks[row.stack];
        row.raw_leaf = saver->locations[row.raw_leaf];
        writer_add_sample(saver->writer, &row);
    }
    array_each (usage, contents->usages) {
        struct usage_row row = (*usage)->row;
        row.process = saver->processes[row.process];
        writer_add_usage(saver->writer, &row);
    }
    array_each (row, contents->throttlings)
        writer_add_throttling(saver->writer, saver->containers[(*row)->container],
                              (*row)->throttled_ns);
    array_each (calls, contents->calls) {
        struct call_row row = (*calls)->row;
        row.thread = saver->threads[row.thread];
        row.location = saver->locations[row.location];
        writer_add_calls(saver->writer, &row);
    }
    array_each (compilation, contents->compilations) {
        struct compilation_row row = (*compilation)->row;
        row.process = saver->processes[row.process];
        writer_add_compilation(saver->writer, &row);
    }
    array_each (footprint, contents->footprints)
        save_footprint(saver, *footprint);
    arrfree(contents->footprints);
    arrfree(contents->compilations);
    arrfree(contents->calls);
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
    array_each (calls, profile->calls)
        arrput(contents[calls->interval].calls, calls);
    array_each (compilation, profile->compilations)
        arrput(contents[compilation->interval].compilations, compilation);
    array_each (footprint, profile->footprints)
        arrput(contents[footprint->interval].footprints, footprint);
    for (ptrdiff_t i = 0; i < arrlen(profile->intervals); i++) {
        if (i > 0)
            writer_add_interval(saver->writer, &profile->intervals[i]);
        save_contents(saver, &contents[i]);
    }
    free(contents);
}

void profile_write(const struct profile *profile, const struct kept_rows *kept,
                   struct writer *writer)
{
    struct saver saver = {
        .profile = profile,
        .kept = kept,
        .writer = writer,
        .containers = xcalloc(arrlenu(profile->containers), sizeof(uint32_t)),
        .processes = xcalloc(arrlenu(profile->processes), sizeof(uint32_t)),
        .threads = xcalloc(arrlenu(profile->threads), sizeof(uint32_t)),
        .sources = xcalloc(arrlenu(profile->sources), sizeof(uint32_t)),
        .mappings = xcalloc(arrlenu(profile->mappings), sizeof(uint32_t)),
        .functions = xcalloc(arrlenu(profile->functions), sizeof(uint32_t)),
        .codes = xcalloc(arrlenu(profile->codes), sizeof(uint32_t)),
        .locations = xcalloc(arrlenu(profile->locations), sizeof(uint32_t)),
        .stacks = xcalloc(arrlenu(profile->stacks), sizeof(uint32_t)),
    };
    writer_set_capture(writer, &profile->capture);
    save_notes(writer, profile);
    save_owners(&saver, profile);
    save_functions(&saver, profile);
    kept_each (id, profile, kept, codes)
        saver.codes[id] = save_code(&saver, &profile->codes[id]);
    kept_each (id, profile, kept, locations)
        saver.locations[id] = save_location(&saver, &profile->locations[id]);
    kept_each (id, profile, kept, stacks)
        saver.stacks[id] = save_stack(&saver, profile->stacks[id]);
    save_intervals(&saver, profile);
    free(saver.containers);
    free(saver.processes);
    free(saver.threads);
    free(saver.sources);
    free(saver.mappings);
    free(saver.functions);
    free(saver.codes);
    free(saver.locations);
    free(saver.stacks);
}

int profile_save(const struct profile *profile, const char *path, struct error *err)
{
    struct writer *writer = writer_create_on_trial(path, err);
    if (!writer)
        return -1;
    struct kept_rows all = kept_rows_new(profile, true);
    profile_write(profile, &all, writer);
    kept_rows_clear(&all);
    if (writer_close(writer, err) == 0)
        return placement_settle(path, getpid(), err);
    placement_undo(path, getpid());
    return -1;
}
