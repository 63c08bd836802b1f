#include "report/analysis/listing.h"

#include "base/containers.h"
#include "base/strings.h"
#include "source/outline.h"

/* A line of a merged function. Line 0 stands for any. */
struct line_key {
    uint32_t function, source, line;
};

struct listings {
    const struct profile *profile;
    struct source_texts *texts;
    struct {
        struct line_key key;
        bool value;
    } * has_code;
};

struct listings *listings_new(const struct tally *tally, struct source_texts *texts)
{
    struct listings *listings = xcalloc(1, sizeof(*listings));
    const struct profile *profile = listings->profile = tally->profile;
    listings->texts = texts;
    array_each (code, profile->codes) {
        array_each (row, code->lines) {
            struct line_key place = {profile->functions[row->function].merged, row->source,
                                     row->line};
            if (!row->line)
                continue;
            hmput(listings->has_code, place, true);
            place.line = 0;
            hmput(listings->has_code, place, true);
        }
    }
    return listings;
}

void listings_free(struct listings *listings)
{
    if (listings)
        hmfree(listings->has_code);
    free(listings);
}

static bool lacks_code(struct listings *listings, struct line_key place)
{
    struct line_key any = {place.function, place.source, 0};
    return hmget(listings->has_code, any) && !hmget(listings->has_code, place);
}

static int compare_rows(const void *left, const void *right, void *own_source)
{
    const struct listing_row *a = left, *b = right;
    uint32_t own = *(const uint32_t *)own_source;
    int64_t differences[] = {!a->line - !b->line, (a->source != own) - (b->source != own),
                             (int64_t)a->source - b->source, (int64_t)a->line - b->line};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* The rows of the function's own text, from its first line to its last. */
static struct listing_row *body_rows(struct listings *listings, uint32_t id)
{
    const struct function_row *function = &listings->profile->functions[id].row;
    /* A module's text is mostly other functions'. */
    if (!function->first_line || ends_with(function->name, "<module>"))
        return NULL;
    const char *path = listings->profile->sources[function->source].path;
    bool python =
        function->kind == KIND_NUMBA || function->kind == KIND_PYTHON || outline_is_cython(path);
    bool compiled = function->kind == KIND_NUMBA || function->kind == KIND_NATIVE;
    uint8_t *classes = outline_function(source_texts_get(listings->texts, function->source), python,
                                        function->first_line);
    struct listing_row *rows = NULL;
    for (uint32_t i = 0; i < arrlenu(classes); i++) {
        struct line_key place = {id, function->source, function->first_line + i};
        struct listing_row row = {
            .source = place.source,
            .line = place.line,
            .filler = classes[i] == LINE_FILLER,
            .no_code = compiled && classes[i] == LINE_STATEMENT && lacks_code(listings, place),
        };
        arrput(rows, row);
    }
    arrfree(classes);
    return rows;
}

struct listing_row *listing_rows(struct listings *listings, const struct function_tally *function)
{
    const struct function_row *row = &listings->profile->functions[function->function].row;
    struct listing_row *rows = body_rows(listings, function->function);
    size_t body = arrlenu(rows);
    array_each (each, function->lines) {
        const struct line_tally *line = *each;
        struct listing_row sampled = {.source = line->source, .line = line->line, .tally = line};
        if (line->source == row->source && line->line - row->first_line < body)
            rows[line->line - row->first_line] = sampled;
        else if (line->line || !cost_is_zero(&line->cost))
            arrput(rows, sampled);
    }
    uint32_t own_source = row->source;
    if (rows)
        qsort_r(rows, arrlenu(rows), sizeof(*rows), compare_rows, &own_source);
    return rows;
}
