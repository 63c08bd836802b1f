/* The formats that other programs open, and what they share. */
#pragma once

#include "report/report.h"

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
