#include "capture/recovery/explanation.h"

#include <zlib.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "base/sort.h"
#include "capture/recovery/subject.h"
#include "report/numba/causes.h"

#define FEWEST_SAMPLES 20
#define MOST_OBSTACLES 8
#define LONGEST_TEXT 600

/* A loop, and where it stands among the questions. */
struct asked {
    const struct hot_loop *loop;
    size_t question, place;
};

struct explanation {
    struct profile *profile;
    struct hot_loops *loops;
    struct question *questions;
    struct asked *asked;
};

/* A path need not be text, so it goes by its checksum. */
static json_int_t path_checksum(const struct profile *profile, uint32_t source)
{
    const char *path = profile->sources[source].path;
    return (json_int_t)crc32_z(0, (const Bytef *)path, strlen(path));
}

static json_t *line_json(const struct profile *profile, uint32_t source, uint32_t line)
{
    return json_pack("[II]", path_checksum(profile, source), (json_int_t)line);
}

static json_t *name_json(const char *name)
{
    char *plain = plain_text(name, strlen(name));
    json_t *string = json_string(plain);
    free(plain);
    return string;
}

/* It depends on no count of samples, so that it can be a key in the cache. */
static json_t *loop_json(const struct hot_loops *loops, const struct hot_loop *loop)
{
    const struct profile *profile = loops->profile;
    json_t *instructions = json_array(), *context = json_array();
    bool compiles = causes_need_compiler(loops, loop);
    hot_loop_each (each, loop)
        if (compiles && each->line)
            json_array_append_new(
                instructions,
                json_pack(
                    "[oo]", line_json(profile, each->source, each->line),
                    name_json(each->inlined ? profile->functions[each->inlined].row.name : "")));
    for (ptrdiff_t i = 0; i < arrlen(loop->context) - 1; i++)
        json_array_append_new(context,
                              line_json(profile, loop->context[i].source, loop->context[i].line));
    const char *routine = profile->functions[loop->routine->function].row.name;
    return json_pack("{so so so so sb sb sb sb}", "line",
                     line_json(profile, loop->place.source, loop->place.line), "callers", context,
                     "instructions", instructions, "routine", name_json(routine), "compiles",
                     compiles, "is_within", *loop->within != '\0', "is_simd",
                     loop->shape->vector_bits > 0, "is_settled", loop->is_settled);
}

static size_t question_for(struct explanation *explanation, const struct hot_loop *loop)
{
    array_each (asked, explanation->asked)
        if (asked->loop->code == loop->code)
            return asked->question;
    const struct code_row *code = &explanation->profile->codes[loop->code].row;
    struct question question = {code->address, subject_digest(code->bytes, code->size),
                                explanation->profile->functions[code->function].row.name,
                                .loops = json_array()};
    arrput(explanation->questions, question);
    return arrlenu(explanation->questions) - 1;
}

static int by_place(const void *left, const void *right)
{
    const struct hot_loop *a = *(const struct hot_loop *const *)left;
    const struct hot_loop *b = *(const struct hot_loop *const *)right;
    return descending(b->place.line, a->place.line) ?: strcmp(a->within, b->within);
}

struct explanation *explanation_plan(struct profile *profile, const char **mine)
{
    struct explanation *explanation = xcalloc(1, sizeof(*explanation));
    explanation->profile = profile;
    explanation->loops = hot_loops_find(profile, &(struct query){.mine = mine});
    const struct hot_loop **chosen = NULL;
    array_each (loop, explanation->loops->all)
        if (hot_loop_is_worth_explaining(explanation->loops, loop) &&
            loop->samples >= FEWEST_SAMPLES && loop->is_projects && loop->place.line)
            arrput(chosen, loop);
    SORT(chosen, by_place);
    array_each (loop, chosen) {
        size_t question = question_for(explanation, *loop);
        json_t *loops = explanation->questions[question].loops;
        arrput(explanation->asked, ((struct asked){*loop, question, json_array_size(loops)}));
        json_array_append_new(loops, loop_json(explanation->loops, *loop));
    }
    arrfree(chosen);
    return explanation;
}

struct question *explanation_questions(struct explanation *explanation)
{
    return explanation->questions;
}

/* One path may have several rows, so only those that the loop is known to run are looked at. */
static uint32_t find_source(const struct profile *profile, const struct hot_loop *loop,
                            json_int_t checksum)
{
    array_each (place, loop->context)
        if (path_checksum(profile, place->source) == checksum)
            return place->source;
    hot_loop_each (each, loop)
        if (path_checksum(profile, each->source) == checksum)
            return each->source;
    return 0;
}

static const char *text_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_string(value) && json_string_length(value) <= LONGEST_TEXT
               ? json_string_value(value)
               : "";
}

static void write_row(const struct explanation *explanation, const struct hot_loop *loop,
                      struct obstacle_row row, struct writer *writer)
{
    row.loop_source = loop->place.source;
    row.loop_line = loop->place.line;
    row.within = loop->within;
    /* Each worker has its own copy, and may be trimmed out alone. */
    for (uint32_t id = loop->code; id < arrlenu(explanation->profile->codes); id++)
        if (assembly_original(explanation->loops->assembly, id) == loop->code)
            writer_add_obstacle(writer, id, &row);
}

static void write_answers(const struct explanation *explanation, const struct asked *asked,
                          const json_t *answers, struct writer *writer)
{
    for (size_t i = 0; i < json_array_size(answers) && i < MOST_OBSTACLES; i++) {
        const json_t *answer = json_array_get(answers, i), *line = json_object_get(answer, "line");
        struct obstacle_row row = {
            .kind = text_of(answer, "code"),
            .source = find_source(explanation->profile, asked->loop,
                                  json_integer_value(json_array_get(line, 0))),
            .line = (uint32_t)json_integer_value(json_array_get(line, 1)),
            .cause = text_of(answer, "cause"),
            .cure = text_of(answer, "cure"),
            .remedy = text_of(answer, "remedy"),
            .is_proved = json_is_true(json_object_get(answer, "is_proved")),
        };
        write_row(explanation, asked->loop, row, writer);
    }
}

static void write_loop(const struct explanation *explanation, const struct asked *asked,
                       struct writer *writer)
{
    const struct question *question = &explanation->questions[asked->question];
    const json_t *answers = json_array_get(question->answer, asked->place);
    write_answers(explanation, asked, answers, writer);
    write_answers(explanation, asked, json_array_get(question->pranges, asked->place), writer);
    if (json_array_size(answers) || !causes_need_compiler(explanation->loops, asked->loop))
        return;
    const char *reason = question->reason ?: "that was skipped. Record again, and let it finish";
    char *cause = question->answer ? xstrdup("") : xasprintf("No cure was tried: %s.", reason);
    struct obstacle_row row = {
        .kind = *cause ? "untried" : "none", .cause = cause, .cure = "", .remedy = ""};
    write_row(explanation, asked->loop, row, writer);
    free(cause);
}

void explanation_write(const struct explanation *explanation, struct writer *writer)
{
    array_each (asked, explanation->asked)
        write_loop(explanation, asked, writer);
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    array_each (question, explanation->questions) {
        json_decref(question->loops);
        json_decref(question->answer);
        json_decref(question->pranges);
        free(question->reason);
    }
    arrfree(explanation->questions);
    arrfree(explanation->asked);
    hot_loops_free(explanation->loops);
    profile_free(explanation->profile);
    free(explanation);
}
