/*
 * Reading a mapped file past its end raises SIGBUS, and anyone may truncate a file that we have
 * mapped. Inside a guarded mapping such a read gives zeros instead. Safe on any thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct map_guard;

/* Guards all that this thread reads, while a library maps a file at an address yet unknown. */
struct map_guard *map_guard_begin(void);

/* Narrows the guard to the mapping. Must follow map_guard_begin(), on the same thread. */
void map_guard_set(struct map_guard *guard, const void *start, size_t size);

/* Call before unmapping. */
void map_guard_release(struct map_guard *guard);

/* Whether any read has been given zeros. */
bool map_guard_tripped(const struct map_guard *guard);
