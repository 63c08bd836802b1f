/* Sends push requests over HTTP or TLS. libcurl is loaded here, so no other command pays for it. */
#pragma once

#include "agent/protocol.h"

struct client;

/* Checks the settings and reads the files, but connects to nothing. They must outlive it. */
struct client *client_new(const struct destination *destination, struct error *err);
void client_free(struct client *client);

/* `pause_ns` is how long the server asked to be left alone, or 0. */
enum delivery client_send(struct client *client, const void *body, size_t size, uint64_t *pause_ns,
                          struct error *err);
