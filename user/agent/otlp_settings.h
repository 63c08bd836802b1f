/* OpenTelemetry's standard environment variables. */
#pragma once

#include "agent/protocol.h"

/*
 * Completes a destination that holds what the command line gave. If its `url` is "env", the
 * variables name the address too. What is added lasts as long as the program.
 */
int otlp_settings_apply(struct destination *destination, struct error *err);

/*
 * Adds each KEY=VALUE of a list, between commas and percent-encoded, to the start of an stb_ds
 * array, so that the last comes first. The caller frees keys and values, also if the list is
 * malformed.
 */
bool otlp_parse_pairs(const char *list, struct pprof_label **pairs);
