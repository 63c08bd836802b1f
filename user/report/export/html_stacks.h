/*
 * The samples of the browser report, packed so that the page can add them up again for any range of
 * time or choice of threads. html/samples.js reads them.
 *
 * They are gzipped LEB128 numbers. For each trace:
 *
 *     depth, its sites from the root, category, whether it is start-up, the site that pays, the
 *     item beneath it, count of rows, and for each row: thread, interval, kind of sample, samples
 * or nanoseconds
 *
 * html/samples.js lists the kinds.
 */
#pragma once

#include "report/analysis/tally.h"

/* A line of a function, or with line 0 the function alone. */
struct page_site {
    uint32_t function; /* numbered as `functions` is */
    uint32_t source, line;
};

/* The lists are stb_ds arrays, and the stream refers to places in them. */
struct html_stacks {
    struct tally *tally;
    uint32_t *functions;        /* merged ids */
    uint32_t *function_numbers; /* by merged id: 1 + its place in `functions`, or 0 */
    bool *users;                /* beside `functions`: whether some frame of it is the user's */
    struct page_site *sites;
    struct beneath *beneath; /* without costs; the first stands for none */
    uint8_t *stream;
    size_t stream_size;
};

struct html_stacks html_stacks_build(const struct profile *profile, const struct query *query);
void html_stacks_free(struct html_stacks *stacks);
