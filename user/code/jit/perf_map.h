/* The symbols that a JIT lists in its perf map. The JIT may be appending as we read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct perf_map;

struct perf_map_entry {
    uint64_t id; /* greater for a later line, and never used twice in one map; 0 for none */
    uint64_t start;
};

/* Takes over `fd`. */
struct perf_map *perf_map_new(int fd);
void perf_map_free(struct perf_map *map);

/*
 * Reads what was added since the last call, or all again if the file shrank. A line that is still
 * being written waits for the next call. Sets `*reused` to whether an address got a new name.
 */
int perf_map_refresh(struct perf_map *map, uint64_t now_ns, bool *reused, struct error *err);

/*
 * The entry that covered `address` at `time_ns`: the newest seen by then, or else the newest in the
 * first refresh that covered it.
 */
struct perf_map_entry perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns);

/* Slow, so keep it. Free with free(). */
char *perf_map_name(const struct perf_map *map, struct perf_map_entry entry);
