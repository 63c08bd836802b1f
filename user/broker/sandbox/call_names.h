/* What the seccomp filters share. Calls go by name, since each architecture lacks some. */
#pragma once

#include <sched.h>
#include <seccomp.h>

#define CLONE_NEW_NAMESPACES                                                                       \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

/* Gives `action` to each of the space-separated `calls` that exists here. Returns 0 on success. */
int call_names_add(scmp_filter_ctx filter, uint32_t action, const char *calls);
