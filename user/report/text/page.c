#include "report/text/page.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/columns.h"
#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"

enum {
    PARAGRAPH_COLUMNS = 100,
    HOT_PERCENT = 10
};

static void write_styled(struct page *page, enum style style, const char *text, size_t size)
{
    static const char *const escapes[] = {"", "\033[1m", "\033[2m", "\033[1;31m"};
    bool styled = page->options->colour && style != STYLE_PLAIN;
    fprintf(page->out, "%*s%s%.*s%s", (int)page->spaces, "", styled ? escapes[style] : "",
            (int)size, text, styled ? "\033[0m" : "");
}

static void keep_styled(struct page *page, enum style style, const char *text, size_t size)
{
    if (page->spaces) {
        char *spaces = xasprintf("%*s", (int)page->spaces, "");
        cell_line_add(&page->line, STYLE_PLAIN, spaces, page->spaces);
        free(spaces);
    }
    cell_line_add(&page->line, style, text, size);
}

static void put(struct page *page, enum style style, const char *text, size_t size)
{
    size_t ink = size;
    while (ink > 0 && text[ink - 1] == ' ')
        ink--;
    if (ink > 0) {
        if (page->out)
            write_styled(page, style, text, ink);
        else
            keep_styled(page, style, text, ink);
        page->spaces = 0;
    }
    page->spaces += size - ink;
}

/* The last column is kept for the sign that something was cut. */
static void put_within_limit(struct page *page, enum style style, const char *plain)
{
    if (page->cut)
        return;
    size_t size = strlen(plain);
    size_t fits = page->limit ? columns_prefix(plain, page->limit - 1 - page->column) : size;
    put(page, style, plain, fits);
    page->column += columns_of(plain);
    page->cut = fits < size;
    if (page->cut)
        put(page, style, "…", strlen("…"));
}

void page_print(struct page *page, enum style style, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0)
        return;
    char *plain = plain_text(text, (size_t)size);
    put_within_limit(page, style, plain);
    free(plain);
    free(text);
}

void page_end_line(struct page *page)
{
    if (page->out)
        fputc('\n', page->out);
    else
        arrput(page->lines, page->line);
    page->line = (struct cell_line){0};
    page->column = page->spaces = 0;
    page->cut = false;
}

void page_column(struct page *page, enum style style, const char *text, size_t width)
{
    char *plain = plain_text(text, strlen(text));
    bool cut = columns_of(plain) > width;
    if (cut)
        plain[columns_prefix(plain, width - 1)] = '\0';
    page_print(page, style, "%s%s%*s", plain, cut ? "…" : "",
               (int)(width - cut - columns_of(plain)), "");
    free(plain);
}

/* Only on a terminal: elsewhere a whole line is easier to search for and to copy. */
void page_paragraph(struct page *page, const char *text)
{
    page_indented_paragraph(page, text, 2);
}

void page_indented_paragraph(struct page *page, const char *text, size_t indent)
{
    size_t width = page->options->columns, limit = page->limit;
    width = width > PARAGRAPH_COLUMNS ? PARAGRAPH_COLUMNS : width;
    page->limit = 0;
    while (*text) {
        size_t gap = strspn(text, " "), word = strcspn(text + gap, " \n");
        if (*text == '\n' ||
            (width && page->column > indent && page->column + gap + word > width)) {
            page_end_line(page);
            page_print(page, STYLE_PLAIN, "%*s", (int)indent, "");
            text += *text == '\n' ? 1 : gap;
        } else {
            page_print(page, STYLE_PLAIN, "%.*s", (int)(gap + word), text);
            text += gap + word;
        }
    }
    page_end_line(page);
    page->limit = limit;
}

void page_percent(struct page *page, double percent)
{
    if (percent < 0.05)
        page_print(page, STYLE_PLAIN, "%*s", SHARE_WIDTH, percent > 0 ? "<0.1%" : "");
    else
        page_print(page, percent >= HOT_PERCENT ? STYLE_HOT : STYLE_PLAIN, "%*.1f%%",
                   SHARE_WIDTH - 1, percent);
}

void page_share(struct page *page, uint64_t samples)
{
    page_percent(page, tally_percent(page->tally, samples));
}

void page_cost(struct page *page, const struct cost *cost)
{
    page->line.samples = cost_cpu(cost);
    page_share(page, cost->user);
    if (page->profile->capture.measured_sys || !cost->user)
        page_share(page, cost->sys);
    else
        page_print(page, STYLE_DIM, "%*s", SHARE_WIDTH, "?");
}

const char *without_module(const char *name, const char *path)
{
    if (starts_with(name, "__main__."))
        return name + strlen("__main__.");
    const char *file = path_name(path);
    size_t stem = strcspn(file, ".");
    for (const char *part = name, *dot; stem && (dot = strchr(part, '.')); part = dot + 1)
        if ((size_t)(dot - part) == stem && strncmp(part, file, stem) == 0)
            return dot + 1;
    return name;
}

void page_function(struct page *page, enum style style, uint32_t function, bool brief)
{
    const struct function_row *row = &page->profile->functions[function].row;
    const char *name = row->name;
    if (brief && row->source && (row->kind == KIND_NUMBA || row->kind == KIND_PYTHON))
        name = without_module(name, page->profile->sources[row->source].path);
    if (row->signature)
        page_print(page, style, "%s(%s)", name, row->signature);
    else
        page_print(page, style, "%s", name);
    if (row->version)
        page_print(page, STYLE_DIM, " [definition %" PRIu64 "]", (uint64_t)row->version + 1);
}

void page_caller(struct page *page, const struct function_tally *function)
{
    if (function->caller)
        page_print(page, STYLE_PLAIN, " ← %s", page->profile->functions[function->caller].row.name);
}

const char *page_function_file(const struct page *page, uint32_t function)
{
    const struct function_row *row = &page->profile->functions[function].row;
    return row->source ? page->profile->sources[row->source].path : row->object ? row->object : "";
}

const char *short_path(const char *path)
{
    static const char *const roots[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = strstr(path, roots[i]);
        if (root)
            return root + strlen(roots[i]);
    }
    /* The standard library has many an __init__.py. */
    const char *library = strstr(path, "/lib/python3.");
    const char *module = library ? strchr(library + strlen("/lib/"), '/') : NULL;
    return module ? module + 1 : path_name(path);
}

struct count_text count_text(uint64_t count)
{
    struct count_text result = {""};
    char digits[24], *out = result.text;
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

static int decimals_for_three_digits(double value)
{
    return (value < 99.95) + (value < 9.995);
}

struct count_text duration_text(double seconds)
{
    static const char *const units[] = {"s", "ms", "µs", "ns"};
    struct count_text result;
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && seconds > 0 && seconds < 0.9995; unit++)
        seconds *= 1000;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals_for_three_digits(seconds),
             seconds, units[unit]);
    return result;
}

struct count_text rate_text(double rate)
{
    struct count_text result;
    if (rate >= 99.95)
        return count_text(rate < 1e18 ? (uint64_t)(rate + 0.5) : UINT64_MAX);
    snprintf(result.text, sizeof(result.text), "%.*f", decimals_for_three_digits(rate), rate);
    return result;
}

void page_right(struct page *page, enum style style, const char *text, size_t width)
{
    size_t columns = columns_of(text);
    page_print(page, style, "%*s%s", columns < width ? (int)(width - columns) : 0, "", text);
}
