/*
 * Names without the parts that change each time a thing is started. A server keeps a series for
 * every name that it is sent, so these would grow without bound:
 *
 *   session-42.scope                    session.scope
 *   sshd@7-10.0.0.1:22-10.0.0.9:5.service  sshd@.service
 *   shop/web-7d9f8b6c5d-x2k4p/app       shop/web/app
 */
#pragma once

#include <stdbool.h>

/* The caller frees what these return. */
char *stable_container_name(const char *name);
char *stable_program_name(const char *name);

struct pod_names {
    char *space, *pod, *container; /* free `space` alone */
};

/* Whether `name` is NAMESPACE/POD/CONTAINER. */
bool pod_names_split(const char *name, struct pod_names *names);
