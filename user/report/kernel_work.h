/* Plain names for what the kernel was doing. */
#pragma once

#include <stdbool.h>

/*
 * What entering the kernel function `name` means, such as "page fault" or "read (system call)", or
 * NULL if it says nothing. The caller frees it. `*vague` says that an inner frame may know better.
 */
char *kernel_work_name(const char *name, bool *vague);
