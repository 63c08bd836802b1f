/* Plain names for what the kernel was doing. */
#pragma once

#include "report/reading/frames.h"

#define KERNEL_WORK_PAGE_FAULT "page fault"

struct kernel_work *kernel_work_new(const struct profile *profile);
void kernel_work_free(struct kernel_work *work);

/* What the trace's kernel frames say together, or else "kernel". It lasts as long as `work`. */
const char *kernel_work_of(const struct kernel_work *work, const uint32_t *frames, size_t depth);
