#include "capture/recovery/message.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define LARGEST_HEAD (4 << 20)
#define LARGEST_DATA (128 << 20)

bool message_read(struct message *message, message_stream read, void *context)
{
    uint32_t sizes[2];
    *message = (struct message){0};
    if (!read(context, sizes, sizeof(sizes)) || sizes[0] > LARGEST_HEAD || sizes[1] > LARGEST_DATA)
        return false;
    char *text = xcalloc(sizes[0] + 1, 1);
    message->size = sizes[1];
    message->data = xcalloc(message->size + 1, 1);
    if (read(context, text, sizes[0]) && read(context, message->data, message->size))
        message->head = json_loadb(text, sizes[0], 0, NULL);
    free(text);
    if (!json_is_object(message->head))
        message_clear(message);
    return message->head != NULL;
}

bool message_write(const struct message *message, message_stream write, void *context)
{
    char *text = message->head ? json_dumps(message->head, JSON_COMPACT) : NULL;
    uint32_t sizes[2] = {text ? (uint32_t)strlen(text) : 0, (uint32_t)message->size};
    bool written = message->size <= UINT32_MAX && write(context, sizes, sizeof(sizes)) &&
                   write(context, text, sizes[0]) && write(context, message->data, sizes[1]);
    free(text);
    return written;
}

size_t message_append(struct message *message, const void *bytes, size_t size)
{
    message->data = xrealloc(message->data, message->size + size + 1);
    if (size)
        memcpy(message->data + message->size, bytes, size);
    message->size += size;
    return message->size - size;
}

void message_clear(struct message *message)
{
    json_decref(message->head);
    free(message->data);
    *message = (struct message){0};
}
