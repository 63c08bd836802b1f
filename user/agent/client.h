/* Sends push requests over HTTP or TLS. libcurl is loaded here, so no other command pays for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct client_options {
    const char *url;        /* of the server, with or without the path of the push service */
    const char *token_file; /* read for each request, so that it can be replaced; or NULL */
    const char *user;       /* with one, the token is its password; without, a bearer token */
    const char *tenant;
    const char *ca_file;    /* in place of the system's authorities */
    bool allows_plain_http; /* for credentials, beyond this host */
};

enum delivery {
    DELIVERED,
    TRY_LATER, /* the server or the settings are at fault */
    REFUSED,   /* the request is at fault, and always will be */
};

struct client;

/* Checks the options and reads the files, but connects to nothing. `options` must outlive it. */
struct client *client_new(const struct client_options *options, struct error *err);
void client_free(struct client *client);

/* Takes a bounded time. `pause_ns` is how long the server asked to be left alone, or 0. */
enum delivery client_send(struct client *client, const void *body, size_t size, uint64_t *pause_ns,
                          struct error *err);
