/* The formats that other programs open, and what they share. */
#pragma once

#include <stdio.h>

#include "report/analysis/options.h"
#include "report/analysis/tally.h"
#include "report/analysis/traces.h"

void report_write_json(const struct profile *profile, const struct report_options *options,
                       FILE *out);
void report_write_folded(const struct profile *profile, const struct report_options *options,
                         FILE *out);
void report_write_html(const struct profile *profile, const struct report_options *options,
                       FILE *out);
void report_write_svg(const struct profile *profile, const struct report_options *options,
                      FILE *out);
void report_write_dot(const struct profile *profile, const struct report_options *options,
                      FILE *out);
void report_write_pprof(const struct profile *profile, const struct report_options *options,
                        FILE *out);
void report_write_pstats(const struct profile *profile, const struct report_options *options,
                         FILE *out);

/* These return plain text, for the caller to free. */

/* NULL gives "". */
char *export_text(const char *bytes);

/* The name with its signature. */
char *export_function_name(const struct function_row *function);

/* Such as "python app.py: 4.90 s of CPU time in 4,895 samples". */
char *export_caption(const struct profile *profile, const struct scale *scale);

struct export_span {
    uint64_t start_ns; /* since the Unix epoch */
    uint64_t length_ns;
};

/* The time of the intervals that `query` keeps. */
struct export_span export_span(const struct profile *profile, const struct query *query);

/* What is left of `span` from `earliest_ns` on. A span that had a length keeps one. */
struct export_span export_span_from(struct export_span span, uint64_t earliest_ns);

/* What pictures colour a frame by. Dark text can be read on every colour. */
enum shade {
    SHADE_NUMBA,
    SHADE_PYTHON,
    SHADE_DISPATCH,
    SHADE_COMPILE,
    SHADE_INTERPRETER,
    SHADE_NATIVE,
    SHADE_JIT,
    SHADE_KERNEL,
    SHADE_COUNT,
};

extern const struct shade_style {
    const char *name, *label, *colour;
} shade_styles[SHADE_COUNT];

enum shade shade_of(const struct function_row *function);

/* The frames that a trace's time counts towards, which for an interrupt are only the kernel's. */
struct counted_frames {
    const uint32_t *frames;
    size_t depth;  /* at least 1 */
    size_t paying; /* the place of the one that is charged */
};

struct counted_frames export_frames(const struct trace *trace, const struct charge *charge);
