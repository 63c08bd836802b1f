/* What a user asks of a report. */
#pragma once

#include "report/analysis/query.h"
#include "report/analysis/weight.h"

struct page;

struct view {
    const char *name;
    const char *description;
    void (*print)(struct page *page);
    bool is_weighted; /* it measures what the options' `weight` says */
};

enum sort_key {
    SORT_SELF,
    SORT_TOTAL,
    SORT_USER,
    SORT_SYS,
    SORT_WAIT,
    SORT_NAME,
};

struct report_options {
    struct query query;
    const struct view *view; /* for text */
    enum weight weight;
    enum sort_key sort;
    size_t limit; /* of functions; 0 leaves it to the view */
    bool has_least_percent;
    double least_percent; /* of the calls that are shown */
    bool colour;
    size_t columns; /* of the terminal; 0 if it is not one */
};
