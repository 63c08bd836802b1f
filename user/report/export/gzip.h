/* Compresses bytes into a gzip file in memory. Like xalloc, it ends the program if memory runs out.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct gzip;

struct gzip *gzip_new(void);
void gzip_add(struct gzip *gzip, const void *bytes, size_t size);

/* Frees `gzip`, and returns the file for the caller to free. */
uint8_t *gzip_finish(struct gzip *gzip, size_t *size);
