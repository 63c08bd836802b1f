/* The formats of a diff. The caller looks for write errors on `out`. */
#pragma once

#include <stdio.h>

#include "report/analysis/options.h"
#include "report/diff/diff.h"

/* Of `options`, these use the colour, the columns and the limit. */
void diff_write_text(const struct diff *diff, const struct report_options *options, FILE *out);
void diff_write_json(const struct diff *diff, const struct report_options *options, FILE *out);
void diff_write_html(const struct diff *diff, const struct report_options *options, FILE *out);
