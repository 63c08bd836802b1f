/* Paths inside a target's root directory, out of which no link or ".." leads. */
#pragma once

#include "broker/protocol.h"

/* A descriptor with O_PATH and `flags`, or -1. */
int path_locate(int root, const char *path, int flags);

/* See broker_path_history(). The time is since the Unix epoch. */
enum path_history path_history(int root, const char *path, uint64_t since_ns);
