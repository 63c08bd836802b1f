/* Fixed-size packets on a Unix socket, with descriptors beside them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_PACKET_FDS 16

struct descriptors {
    int count;
    int fds[MAX_PACKET_FDS];
};

bool packet_send(int socket, const void *bytes, size_t size, const struct descriptors *passed);

/* False when the other side has gone. What a short packet leaves out is zeroed. */
bool packet_receive(int socket, void *bytes, size_t size, struct descriptors *passed);
