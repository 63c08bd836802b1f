/* What Numba compiled or loaded from its cache, and how long each took. */
#include "base/clock.h"
#include "base/containers.h"
#include "report/numba/compilations.h"
#include "report/text/views.h"

#define USUAL_LIMIT 50

static void print_row(struct page *page, const struct compiled *compiled)
{
    const struct compilation_row *row = &compiled->row;
    page_print(page, STYLE_PLAIN, "%8.3f%7u   %-7s", (double)row->ns / NS_PER_S, compiled->count,
               cache_use_name(row->cache));
    page_print(page, STYLE_BOLD, "%s", without_module(row->name, row->path));
    page_print(page, STYLE_PLAIN, "(%s)", row->signature);
    page_print(page, STYLE_DIM, "   %s:%u", short_path(row->path), row->line);
    if (arrlen(compiled->processes) > 1)
        page_print(page, STYLE_DIM, "   in %td processes", arrlen(compiled->processes));
    page_end_line(page);
    if (hitch_reason(row->hitch)) {
        page_print(page, STYLE_DIM, "%25s└ %s%s", "",
                   hitch_is_lasting(row->hitch) ? "cannot be cached: " : "",
                   hitch_reason(row->hitch));
        page_end_line(page);
    }
}

static void print_rest(struct page *page, const struct compiled *all)
{
    const uint64_t *phases = page->tally->phases;
    double whole = tally_seconds(page->tally, phases[PHASE_COMPILING] + phases[PHASE_LOADING]);
    double rest = whole;
    array_each (each, all)
        rest -= (double)each->row.ns / NS_PER_S;
    if (rest < whole / 5 || rest < 0.05)
        return;
    char *text =
        xasprintf("Another %.2f s of compiling is in no row: Numba's own functions and the "
                  "loops of ufuncs, what failed or had not ended, and what was too brief "
                  "to be seen.",
                  rest);
    page_end_line(page);
    page_paragraph(page, text);
    free(text);
}

static const char *why_none(const struct page *page)
{
    const uint64_t *phases = page->tally->phases;
    return phases[PHASE_COMPILING] || phases[PHASE_LOADING]
               ? "Numba was seen to compile, but the recording does not say which functions. Those "
                 "are recorded by run, and by -p outside reduced mode."
               : "Numba compiled nothing, and loaded nothing from its cache.";
}

void view_compiles(struct page *page)
{
    struct compiled *all = compilations_add_up(page->profile, &page->options->query);
    size_t limit = page->options->limit ?: USUAL_LIMIT;
    page_end_line(page);
    if (!all) {
        page_paragraph(page, why_none(page));
        return;
    }
    page_print(page, STYLE_DIM, "%8s%7s   %-7sfunction", "CPU s", "times", "cache");
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(all) && i < limit; i++)
        print_row(page, &all[i]);
    if (arrlenu(all) > limit) {
        page_print(page, STYLE_DIM, "%zu more: see them with --limit.", arrlenu(all) - limit);
        page_end_line(page);
    }
    print_rest(page, all);
    compilations_free(all);
}
