/* Which kernels the BPF program may be loaded into. */
#pragma once

#include "base/error.h"

/* `release` and `version` are uname's. Fails, with the reason, if it is too old or unsafe. */
int kernel_check_bpf(const char *release, const char *version, struct error *err);
