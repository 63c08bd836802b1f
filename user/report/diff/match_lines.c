#include <ctype.h>

#include "base/containers.h"
#include "base/strings.h"
#include "report/diff/align.h"
#include "report/diff/match.h"
#include "report/diff/memory.h"

/* The lines that one function has in one file. */
struct piece {
    uint32_t source;
    uint32_t first, last;
    bool paired;
    struct {
        uint32_t key;                   /* a line */
        const struct line_tally *value; /* NULL once it is in a row */
    } * samples;
};

static struct piece *pieces_of(const struct function_tally *function)
{
    struct piece *pieces = NULL;
    for (size_t i = 0; function && i < arrlenu(function->lines); i++) {
        const struct line_tally *line = function->lines[i];
        if (!line->line)
            continue;
        size_t at = 0;
        while (at < arrlenu(pieces) && pieces[at].source != line->source)
            at++;
        if (at == arrlenu(pieces))
            arrput(pieces, ((struct piece){.source = line->source, .first = UINT32_MAX}));
        struct piece *piece = &pieces[at];
        piece->first = line->line < piece->first ? line->line : piece->first;
        piece->last = line->line > piece->last ? line->line : piece->last;
        hmput(piece->samples, line->line, line);
    }
    return pieces;
}

/* SIZE_MAX for a line that is blank or missing. */
static size_t indent_of(struct source_texts *texts, uint32_t source, uint32_t line)
{
    size_t size = 0, indent = 0;
    const char *text = source_lines_get(source_texts_get(texts, source), line, &size);
    while (text && indent < size && isspace((unsigned char)text[indent]))
        indent++;
    return text && indent < size ? indent : SIZE_MAX;
}

/* To the whole function, as a line with samples may have had none in the other recording. */
static void widen(struct piece *piece, struct source_texts *texts,
                  const struct function_row *function)
{
    if (piece->source == function->source && function->first_line &&
        function->first_line < piece->first)
        piece->first = function->first_line;
    size_t size, outer = indent_of(texts, piece->source, piece->first);
    while (source_lines_get(source_texts_get(texts, piece->source), piece->last + 1, &size) &&
           indent_of(texts, piece->source, piece->last + 1) > outer)
        piece->last++;
}

/* Without any white space, which formatters change. NULL if the recording lacks the text. */
static char **read_lines(const struct piece *piece, struct source_texts *texts)
{
    char **lines = NULL;
    const struct source_lines *all = source_texts_get(texts, piece->source);
    if (piece->last > source_lines_count(all))
        return NULL;
    for (uint32_t line = piece->first; line <= piece->last; line++) {
        size_t size = 0, kept = 0;
        const char *raw = source_lines_get(all, line, &size);
        char *text = xcalloc(size + 1, 1);
        for (size_t i = 0; raw && i < size; i++)
            if (!isspace((unsigned char)raw[i]))
                text[kept++] = raw[i];
        arrput(lines, text);
    }
    return lines;
}

static void free_lines(char **lines)
{
    array_each (line, lines)
        free(*line);
    arrfree(lines);
}

/* Takes the lines' samples out of the pieces, so that each is counted once. */
static void add_row(struct diff *diff, const struct function_change *function,
                    struct piece *const pieces[SIDES], struct line_change row)
{
    const struct line_tally *lines[SIDES] = {0};
    row.owner = function;
    row.change.footing = function->change.footing;
    for (enum side side = BEFORE; side < SIDES; side++) {
        row.function[side] = function->tally[side] ? function->tally[side]->function : 0;
        if (!row.line[side] || !pieces[side])
            continue;
        row.source[side] = pieces[side]->source;
        ptrdiff_t at = hmgeti(pieces[side]->samples, row.line[side]);
        const struct line_tally *line = lines[side] =
            at >= 0 ? pieces[side]->samples[at].value : NULL;
        if (line) {
            row.change.samples[side] = cost_cpu(&line->cost) - line->start_up;
            pieces[side]->samples[at].value = NULL;
        }
    }
    if (row.change.samples[BEFORE] || row.change.samples[AFTER])
        arrput(diff->lines, row);
    diff_add_memory(diff, &row, lines);
}

static void add_by_number(struct diff *diff, const struct function_change *function,
                          struct piece *const pieces[SIDES])
{
    for (enum side side = BEFORE; side < SIDES; side++)
        map_each (entry, pieces[side]->samples)
            add_row(diff, function, pieces, (struct line_change){.line = {entry->key, entry->key}});
}

static bool is_same_text(const struct diff *diff, struct piece *const pieces[SIDES])
{
    const struct source_row *a = &diff->sides[BEFORE].profile->sources[pieces[BEFORE]->source];
    const struct source_row *b = &diff->sides[AFTER].profile->sources[pieces[AFTER]->source];
    return a->text && b->text && a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

static void add_pair(struct diff *diff, const struct function_change *function,
                     struct piece *const pieces[SIDES], struct line_doubts *doubts)
{
    pieces[BEFORE]->paired = pieces[AFTER]->paired = true;
    if (is_same_text(diff, pieces)) {
        add_by_number(diff, function, pieces);
        return;
    }
    char **lines[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct source_texts *texts = diff->sides[side].texts;
        widen(pieces[side], texts, diff_function(diff, side, function->tally[side]->function));
        lines[side] = read_lines(pieces[side], texts);
    }
    if (lines[BEFORE] && lines[AFTER]) {
        struct aligned_line *aligned = align_lines(lines[BEFORE], lines[AFTER]);
        for (uint32_t i = 0; i < arrlenu(lines[BEFORE]); i++) {
            struct line_change row = {.edited = aligned[i].edited};
            row.line[BEFORE] = pieces[BEFORE]->first + i;
            if (aligned[i].after != UNALIGNED)
                row.line[AFTER] = pieces[AFTER]->first + (uint32_t)aligned[i].after;
            add_row(diff, function, pieces, row);
        }
        free(aligned);
    } else {
        size_t rows = arrlenu(diff->lines);
        add_by_number(diff, function, pieces);
        doubts->by_number |= arrlenu(diff->lines) > rows;
    }
    free_lines(lines[BEFORE]);
    free_lines(lines[AFTER]);
}

/* The function's own file may have been renamed. Those inlined into it go by their names. */
static bool is_same_file(const struct diff *diff, const struct function_change *function,
                         struct piece *const pieces[SIDES])
{
    const char *names[SIDES];
    bool own[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++) {
        uint32_t source = pieces[side]->source;
        names[side] = path_name(diff->sides[side].profile->sources[source].path);
        const struct function_tally *tally = function->tally[side];
        own[side] = tally && source == diff_function(diff, side, tally->function)->source;
    }
    return (own[BEFORE] && own[AFTER]) || strcmp(names[BEFORE], names[AFTER]) == 0;
}

static void add_unmatched(struct diff *diff, const struct function_change *function,
                          struct piece *piece, enum side side)
{
    map_each (entry, piece->samples) {
        struct line_change row = {0};
        row.line[side] = entry->key;
        add_row(diff, function, (struct piece *[]){piece, piece}, row);
    }
}

void match_lines(struct diff *diff, const struct function_change *function,
                 struct line_doubts *doubts)
{
    struct piece *pieces[SIDES] = {pieces_of(function->tally[BEFORE]),
                                   pieces_of(function->tally[AFTER])};
    diff_add_function_memory(diff, function);
    /* Lines that one recording could not see are not new or gone. */
    bool one_sided =
        function->tally[BEFORE] && function->tally[AFTER] && !pieces[BEFORE] != !pieces[AFTER];
    doubts->one_sided |= one_sided && function->change.samples[pieces[BEFORE] ? AFTER : BEFORE];
    array_each (before, pieces[BEFORE]) {
        array_each (after, pieces[AFTER]) {
            struct piece *const pair[SIDES] = {before, after};
            if (!before->paired && !after->paired && function->tally[BEFORE] &&
                function->tally[AFTER] && is_same_file(diff, function, pair))
                add_pair(diff, function, pair, doubts);
        }
    }
    for (enum side side = BEFORE; side < SIDES; side++) {
        array_each (piece, pieces[side]) {
            if (!one_sided)
                add_unmatched(diff, function, piece, side);
            hmfree(piece->samples);
        }
        arrfree(pieces[side]);
    }
}
