/* Holds very many names of which few are ever read back. A zeroed struct is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LONGEST_STORED_NAME 4096

struct name_store {
    uint8_t **blocks; /* deflated */
    char *open;       /* the block that is being filled */
};

void name_store_clear(struct name_store *store);

/* Returns its place, which is greater than that of every earlier name. */
size_t name_store_add(struct name_store *store, const char *name, size_t length);

/* The place at which the next name would lie. */
size_t name_store_size(const struct name_store *store);

/* Free with free(). */
char *name_store_get(const struct name_store *store, size_t place);
