#include "report/diff/align.h"

#include <stdint.h>
#include <string.h>

#include "base/containers.h"
#include "base/strings.h"

enum {
    MOST_CELLS = 4 << 20, /* beyond this, lines are matched as if they had all moved */
    LONGEST_GAP = 16,
    MOST_COMPARED = 256, /* characters of two lines, for their likeness */
};

struct aligner {
    char *const *before, *const *after;
    struct aligned_line *lines;
    bool *taken; /* by line of `after` */
};

struct line_range {
    size_t start, end;
};

static void join(struct aligner *aligner, size_t before, size_t after, bool edited)
{
    aligner->lines[before] = (struct aligned_line){(ptrdiff_t)after, edited};
    aligner->taken[after] = true;
}

static bool is_equal(const struct aligner *aligner, size_t before, size_t after)
{
    return strcmp(aligner->before[before], aligner->after[after]) == 0;
}

static uint16_t greater(uint16_t a, uint16_t b)
{
    return a > b ? a : b;
}

/* The longest common subsequence. */
static void join_in_order(struct aligner *aligner, struct line_range before,
                          struct line_range after)
{
    while (before.start < before.end && after.start < after.end &&
           is_equal(aligner, before.start, after.start))
        join(aligner, before.start++, after.start++, false);
    while (before.start < before.end && after.start < after.end &&
           is_equal(aligner, before.end - 1, after.end - 1))
        join(aligner, --before.end, --after.end, false);
    size_t rows = before.end - before.start, columns = after.end - after.start, width = columns + 1;
    if ((rows + 1) * width > MOST_CELLS)
        return;
    uint16_t *lengths = xcalloc((rows + 1) * width, sizeof(*lengths));
    for (size_t i = rows; i-- > 0;)
        for (size_t j = columns; j-- > 0;)
            lengths[i * width + j] =
                is_equal(aligner, before.start + i, after.start + j)
                    ? lengths[(i + 1) * width + j + 1] + 1
                    : greater(lengths[(i + 1) * width + j], lengths[i * width + j + 1]);
    for (size_t i = 0, j = 0; i < rows && j < columns;) {
        if (is_equal(aligner, before.start + i, after.start + j))
            join(aligner, before.start + i++, after.start + j++, false);
        else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1])
            i++;
        else
            j++;
    }
    free(lengths);
}

static void join_moved(struct aligner *aligner)
{
    struct {
        char *key;
        size_t *value; /* the lines with this text, the first last */
    } *free_lines = NULL;
    for (size_t j = arrlenu(aligner->after); j-- > 0;) {
        if (aligner->taken[j])
            continue;
        size_t *same = shget(free_lines, aligner->after[j]);
        arrput(same, j);
        shput(free_lines, aligner->after[j], same);
    }
    for (size_t i = 0; free_lines && i < arrlenu(aligner->before); i++) {
        ptrdiff_t at = shgeti(free_lines, aligner->before[i]);
        if (aligner->lines[i].after == UNALIGNED && at >= 0 && arrlen(free_lines[at].value) > 0)
            join(aligner, i, arrpop(free_lines[at].value), false);
    }
    map_each (entry, free_lines)
        arrfree(entry->value);
    shfree(free_lines);
}

/* From 0 to 1: how much of the two is the same characters in the same order. */
static double likeness(const char *a, const char *b)
{
    size_t first = strnlen(a, MOST_COMPARED), second = strnlen(b, MOST_COMPARED);
    uint16_t lengths[MOST_COMPARED + 1] = {0};
    for (size_t i = 0; i < first; i++) {
        uint16_t diagonal = 0;
        for (size_t j = 1; j <= second; j++) {
            uint16_t above = lengths[j];
            lengths[j] = a[i] == b[j - 1] ? diagonal + 1 : greater(above, lengths[j - 1]);
            diagonal = above;
        }
    }
    return first + second ? 2.0 * lengths[second] / (double)(first + second) : 0;
}

/* Whether both give a value to the same thing, or both return one. */
static bool have_one_target(const char *a, const char *b)
{
    size_t length = strcspn(a, "=");
    return (length && a[length] && a[length + 1] != '=' && strncmp(a, b, length + 1) == 0) ||
           (starts_with(a, "return") && starts_with(b, "return"));
}

static bool is_code(const char *line)
{
    return *line && *line != '#' && !starts_with(line, "//");
}

/* As many lines as were taken out, put in their place. */
static void join_replaced(struct aligner *aligner, struct line_range before,
                          struct line_range after)
{
    size_t left[2][LONGEST_GAP], counts[2] = {0};
    for (size_t i = before.start; i < before.end; i++)
        if (aligner->lines[i].after == UNALIGNED && is_code(aligner->before[i]))
            left[0][counts[0]++] = i;
    for (size_t j = after.start; j < after.end; j++)
        if (!aligner->taken[j] && is_code(aligner->after[j]))
            left[1][counts[1]++] = j;
    for (size_t i = 0; counts[0] == counts[1] && i < counts[0]; i++)
        join(aligner, left[0][i], left[1][i], true);
}

static double score(const char *a, const char *b)
{
    return likeness(a, b) + (have_one_target(a, b) ? 0.5 : 0);
}

/* The most alike first, while they are more alike than not. */
static void join_edited(struct aligner *aligner, struct line_range before, struct line_range after)
{
    size_t rows = before.end - before.start, columns = after.end - after.start;
    if (!aligner->before || !aligner->after || rows > LONGEST_GAP || columns > LONGEST_GAP)
        return;
    double scores[LONGEST_GAP][LONGEST_GAP];
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            scores[i][j] =
                score(aligner->before[before.start + i], aligner->after[after.start + j]);
    for (;;) {
        double best = 0.5;
        size_t from = SIZE_MAX, to = 0;
        for (size_t i = 0; i < rows; i++) {
            for (size_t j = 0; j < columns; j++) {
                if (aligner->lines[before.start + i].after != UNALIGNED ||
                    aligner->taken[after.start + j] || scores[i][j] <= best)
                    continue;
                best = scores[i][j];
                from = before.start + i;
                to = after.start + j;
            }
        }
        if (from == SIZE_MAX)
            break;
        join(aligner, from, to, true);
    }
    join_replaced(aligner, before, after);
}

struct aligned_line *align_lines(char *const *before, char *const *after)
{
    size_t rows = arrlenu(before), columns = arrlenu(after);
    struct aligner aligner = {before, after, xcalloc(rows + 1, sizeof(struct aligned_line)),
                              xcalloc(columns + 1, sizeof(bool))};
    for (size_t i = 0; i < rows; i++)
        aligner.lines[i].after = UNALIGNED;
    aligner.lines[rows].after = (ptrdiff_t)columns;
    join_in_order(&aligner, (struct line_range){0, rows}, (struct line_range){0, columns});
    struct aligned_line *anchors = xmemdup(aligner.lines, (rows + 1) * sizeof(*anchors));
    join_moved(&aligner);

    struct line_range gap = {0}, other = {0};
    for (; gap.end <= rows; gap.end++) {
        if (anchors[gap.end].after == UNALIGNED)
            continue;
        other.end = (size_t)anchors[gap.end].after;
        join_edited(&aligner, gap, other);
        gap.start = gap.end + 1;
        other.start = other.end + 1;
    }
    free(anchors);
    free(aligner.taken);
    return aligner.lines;
}
