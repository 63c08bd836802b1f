/* Lengths of time as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Accepts "30", "30s", "1.5m", "500ms", "2h" and "7d". */
bool duration_parse(const char *text, uint64_t *ns);
