#include "capture/collector/bpf_maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"

#define BATCH 128

void bpf_map_each(int fd, size_t key_size, size_t value_size, bool empties,
                  void (*visit)(void *context, const void *key, const void *value), void *context)
{
    char *keys = xrealloc(NULL, BATCH * key_size), *values = xrealloc(NULL, BATCH * value_size);
    uint32_t position;
    int result = 0;
    for (uint32_t *from = NULL; result == 0; from = &position) {
        uint32_t count = BATCH;
        result = (empties ? bpf_map_lookup_and_delete_batch
                          : bpf_map_lookup_batch)(fd, from, &position, keys, values, &count, NULL);
        for (size_t i = 0; i < count && (result == 0 || result == -ENOENT); i++)
            visit(context, keys + i * key_size, values + i * value_size);
    }
    free(keys);
    free(values);
}
