/*
 * What is still to be pushed, in DIR/spool. It lasts through any crash:
 *
 *   NAME.todo       made as the recording NAME starts, and replaced, once that is complete, by
 *   NAME.0000.push  its requests, each deleted when the server has taken or refused it,
 *   NAME.0000.otlp  with a suffix for each protocol
 */
#pragma once

#include "agent/protocol.h"
#include "profile/shelf.h"

struct spool {
    const char *recordings; /* DIR */
    char *directory;
    struct shelf_limits limits;
};

int spool_open(struct spool *spool, const char *recordings, struct shelf_limits limits,
               struct error *err);

void spool_add_todo(const struct spool *spool, const char *recording);

/* The oldest recording that is complete but has no requests yet, for the caller to free; or NULL.
 */
char *spool_next_todo(const struct spool *spool);

/* Writes a recording's requests for one server. One that has been deleted has none. */
int spool_encode(const struct spool *spool, const char *recording,
                 const struct destination *destination, struct error *err);

/* Ends a recording's turn. Returns how many files were dropped to stay within the limits. */
unsigned spool_finish_todo(const struct spool *spool, const char *recording);

/* The body of the request of that name, for the caller to free; or NULL, with errno set. */
void *spool_read(const struct spool *spool, const char *name, size_t *size, struct error *err);

int spool_delete(const struct spool *spool, const char *name, struct error *err);
