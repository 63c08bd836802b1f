/*
 * Where the stacks of Python's greenlets start.
 *
 * A greenlet runs on its thread's stack, just below the frames of whichever greenlet first switched
 * to it. Those may have returned long ago, so unwinding must stop although a caller seems to
 * follow. A switch overwrites the stack and belongs to neither side, so it is a root as well.
 */
#pragma once

#include "code/symbols/elf_file.h"

struct greenlet;

/* NULL unless `file`, which must outlive it, is the extension module of the greenlet package. */
struct greenlet *greenlet_new(const struct elf_file *file);
void greenlet_free(struct greenlet *greenlet);

/* Accepts NULL. */
bool greenlet_is_root(const struct greenlet *greenlet, uint64_t address);
