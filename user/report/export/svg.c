/* A flame graph as a picture. It has no script, so it can stand in a wiki or a pull request. */
#include <string.h>

#include "base/containers.h"
#include "base/markup.h"
#include "base/sort.h"
#include "report/export/exports.h"
#include "report/export/function_stacks.h"
#include "report/text/page.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    TOP = 58,
    ROW = 17,
    PADDING = 3,
    KEY_SPACING = 110,
};

#define CHARACTER_WIDTH 6.7 /* of 11-pixel monospace, rounded up */
#define NARROWEST 0.5

/* A run of sorted stacks that have the same functions down to `row`. */
struct box {
    size_t first, end;
    size_t row; /* 0 for the whole; below that, 1 + the function's place in the stacks */
    uint64_t left, amount;
};

struct picture {
    const struct profile *profile;
    struct scale scale;
    const struct function_stack *stacks;
    FILE *out;
};

static int compare_stacks(const void *left, const void *right, void *context)
{
    const struct function_stack *a = left, *b = right;
    const struct function *functions = context;
    for (size_t i = 0; i < a->depth && i < b->depth; i++) {
        uint32_t ours = a->functions[i], theirs = b->functions[i];
        if (ours != theirs)
            return strcmp(functions[ours].row.name, functions[theirs].row.name)
                       ?: descending(theirs, ours);
    }
    return descending(a->depth, b->depth);
}

static double pixels(const struct picture *picture, uint64_t amount)
{
    return scale_percent(&picture->scale, amount) / 100 * (WIDTH - 2 * MARGIN);
}

static void add_children(const struct picture *picture, struct box parent, struct box **boxes)
{
    const struct function_stack *stacks = picture->stacks;
    struct box child = {.end = parent.first, .row = parent.row + 1, .left = parent.left};
    /* Stacks that end in the parent are sorted after the rest. */
    while (child.end < parent.end && stacks[child.end].depth > parent.row) {
        child.first = child.end;
        child.left += child.amount;
        child.amount = 0;
        uint32_t function = stacks[child.first].functions[parent.row];
        while (child.end < parent.end && stacks[child.end].depth > parent.row &&
               stacks[child.end].functions[parent.row] == function)
            child.amount += stacks[child.end++].amount;
        if (pixels(picture, child.amount) >= NARROWEST)
            arrput(*boxes, child);
    }
}

/* Text that is too long ends in an ellipsis. */
static void put_text(FILE *out, const char *plain, size_t most_characters)
{
    size_t characters = 0, last = 0;
    for (size_t at = 0; plain[at]; at++)
        if ((plain[at] & 0xc0) != 0x80 && ++characters == most_characters)
            last = at;
    bool cut = characters > most_characters;
    markup_put_text(out, plain, cut ? last : strlen(plain));
    fputs(cut ? "…" : "", out);
}

/* Drops a dotted name's first parts until the rest fits, as its end is what tells it apart. */
static const char *fitting_end(const char *name, size_t room)
{
    for (;;) {
        size_t part = strcspn(name, ".(");
        if (strcspn(name, "(") <= room || name[part] != '.')
            return name;
        name += part + 1;
    }
}

static void put_box(const struct picture *picture, const struct box *box)
{
    const struct scale *scale = &picture->scale;
    FILE *out = picture->out;
    const struct function_row *function =
        box->row
            ? &picture->profile->functions[picture->stacks[box->first].functions[box->row - 1]].row
            : NULL;
    char *name = function ? export_function_name(function) : xstrdup("all");
    double width = pixels(picture, box->amount);

    /* A nested picture clips a label whose characters are wider than we reckon. */
    fprintf(out, "<svg x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\"><title>",
            MARGIN + pixels(picture, box->left), TOP + box->row * ROW,
            width > 2 ? width - 0.5 : width, ROW - 1);
    put_text(out, name, SIZE_MAX);
    fprintf(out, "\n%s %s, %.1f%%", scale_figure(scale, box->amount).text, scale_unit(scale),
            scale_percent(scale, box->amount));
    if (!weights[scale->weight].per_unit)
        fprintf(out, ", %s sample%s", count_text(box->amount).text, box->amount == 1 ? "" : "s");
    fputs("</title>", out);
    fprintf(out, "<rect width=\"100%%\" height=\"100%%\" rx=\"2\" fill=\"%s\"/>",
            function ? shade_styles[shade_of(function)].colour : "#c9d1d9");
    if (width >= PADDING + 3 * CHARACTER_WIDTH) {
        fprintf(out, "<text x=\"%d\" y=\"12\">", PADDING);
        size_t room = (size_t)((width - PADDING) / CHARACTER_WIDTH);
        bool dotted = function && (function->kind == KIND_NUMBA || function->kind == KIND_PYTHON);
        put_text(out, dotted ? fitting_end(name, room) : name, room);
        fputs("</text>", out);
    }
    fputs("</svg>\n", out);
    free(name);
}

static void put_heading(const struct picture *picture, size_t rows)
{
    FILE *out = picture->out;
    size_t height = TOP + rows * ROW + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\" fill=\"#14181d\">\n"
            "<style>@media (prefers-color-scheme: dark) "
            "{ .paper { fill: #14181d } .ink { fill: #e6edf3 } }</style>\n"
            "<rect class=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text class=\"ink\" x=\"%d\" y=\"24\" font-size=\"14\" font-weight=\"bold\">",
            WIDTH, height, WIDTH, height, MARGIN);
    char *caption = export_caption(picture->profile, &picture->scale);
    put_text(out, caption, SIZE_MAX);
    free(caption);
    fputs("</text>\n", out);
    for (int i = 0; i < SHADE_COUNT; i++)
        fprintf(out,
                "<rect x=\"%d\" y=\"36\" width=\"10\" height=\"10\" rx=\"2\" fill=\"%s\"/>"
                "<text class=\"ink\" x=\"%d\" y=\"45\">%s</text>\n",
                MARGIN + i * KEY_SPACING, shade_styles[i].colour, MARGIN + i * KEY_SPACING + 15,
                shade_styles[i].label);
}

void report_write_svg(const struct profile *profile, const struct report_options *options,
                      FILE *out)
{
    struct function_stacks stacks =
        function_stacks_build(profile, &options->query, options->weight);
    struct picture picture = {profile, stacks.scale, stacks.stacks, out};
    size_t count = arrlenu(stacks.stacks);
    struct box *boxes = NULL;
    if (count) {
        qsort_r(stacks.stacks, count, sizeof(*stacks.stacks), compare_stacks, profile->functions);
        arrput(boxes, ((struct box){.end = count, .amount = stacks.scale.whole}));
    }
    /* Row by row, so that a deep stack cannot overflow ours. */
    for (size_t i = 0; i < arrlenu(boxes); i++)
        add_children(&picture, boxes[i], &boxes);

    put_heading(&picture, boxes ? arrlast(boxes).row + 1 : 0);
    array_each (box, boxes)
        put_box(&picture, box);
    fputs("</svg>\n", out);
    arrfree(boxes);
    function_stacks_free(&stacks);
}
