/* The views and formats. To add one, write its function and give it a row in report.c. */
#pragma once

#include <stdio.h>

#include "report/analysis/query.h"

struct page;
struct report_options;

struct view {
    const char *name;
    const char *description;
    void (*print)(struct page *page);
};

struct format {
    const char *name;
    const char *extensions; /* each with its dot, and followed by a space */
    const char *description;
    /* The caller looks for write errors on `out`. */
    void (*write)(const struct profile *profile, const struct report_options *options, FILE *out);
    bool binary;         /* so not for a terminal */
    const char *caution; /* what its reader must be told, or NULL */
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
    enum sort_key sort;
    size_t limit; /* of functions; 0 leaves it to the view */
    bool has_least_percent;
    double least_percent; /* of the calls that are shown */
    bool colour;
    size_t columns; /* of the terminal; 0 if it is not one */
};

/* Each ends with a row that has no name. The first row is the default. */
extern const struct view report_views[];
extern const struct format report_formats[];

/* These return NULL if there is none. */
const struct view *report_view_named(const char *name);
const struct format *report_format_named(const char *name);
const struct format *report_format_for_file(const char *path);

/* False if there is no such key. */
bool report_sort_named(const char *name, enum sort_key *key);

void report_write_text(const struct profile *profile, const struct report_options *options,
                       FILE *out);
void report_write_json(const struct profile *profile, const struct report_options *options,
                       FILE *out);
void report_write_folded(const struct profile *profile, const struct report_options *options,
                         FILE *out);
