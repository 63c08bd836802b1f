/* What crosses the helper's pipes and is kept in the cache: two 32-bit sizes, JSON, and raw bytes.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct message {
    json_t *head; /* may be NULL */
    uint8_t *data;
    size_t size;
};

/* Transfers exactly `size` bytes, or returns false. */
typedef bool (*message_stream)(void *context, void *bytes, size_t size);

/* False, with `message` left empty, if the stream ends or holds anything else. */
bool message_read(struct message *message, message_stream read, void *context);
bool message_write(const struct message *message, message_stream write, void *context);

/* Adds to its data, and returns where that starts. */
size_t message_append(struct message *message, const void *bytes, size_t size);

void message_clear(struct message *message);
