/* Fetches debug files from the debuginfod servers in $DEBUGINFOD_URLS, if the user asked for it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Loads libdebuginfod. Call it before any thread starts. */
int debug_servers_enable(struct error *err);

/* A descriptor of the file for a build id, or -1. It asks nobody unless that was called. */
int debug_servers_fetch(const uint8_t *build_id, size_t size);
