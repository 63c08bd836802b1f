/* The views of functions: their ranking, their calls and their instructions. */
#pragma once

#include "report/text/page.h"

void view_callers(struct page *page);
void view_top_down(struct page *page);
void view_bottom_up(struct page *page);
void view_asm(struct page *page);

/* The tally's functions in the order that --sort asks for, as an stb_ds array to free. */
const struct function_tally **functions_sorted(const struct page *page);

/* Puts an stb_ds array in that order. Equals keep the order in which they lie in memory. */
void functions_sort(const struct page *page, const struct function_tally **functions);

/* For the amounts of the weight that was asked for. */
static inline struct scale page_scale(const struct page *page)
{
    return scale_of(page->options->weight, page->profile, &page->tally->cost);
}

/* Such an amount, as a share and in seconds or megabytes. */
void page_amount(struct page *page, uint64_t amount);

/* Says what the figures below measure, unless that is CPU time. */
void print_weight(struct page *page);

/* The name of a function or an overhead (see call_paths.h), without its file. */
void page_callable(struct page *page, enum style style, uint32_t callable);

/* The share below which calls are left out. */
static inline double page_least_percent(const struct page *page)
{
    return page->options->has_least_percent ? page->options->least_percent : 0.5;
}

/* Says how many functions --limit left out, if any. */
void print_left_out(struct page *page, size_t count);
