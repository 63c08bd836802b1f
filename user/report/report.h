/* The views and formats. To add one, write its function and give it a row in report.c. */
#pragma once

#include <stdio.h>

#include "profile/series.h"
#include "report/analysis/options.h"

struct format {
    const char *name;
    const char *extensions; /* each with its dot, and followed by a space */
    const char *description;
    /* The caller looks for write errors on `out`. */
    void (*write)(const struct profile *profile, const struct report_options *options, FILE *out);
    bool binary;         /* so not for a terminal */
    const char *caution; /* what its reader must be told, or NULL */
    bool is_weighted;    /* as a view may be */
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

/* A directory may be far too large to load, so its timeline is read a recording at a time. */
bool report_is_timeline(const struct format *format, const struct view *view);
int report_write_timeline(struct series *directory, struct span range,
                          const struct report_options *options, FILE *out, struct error *err);
