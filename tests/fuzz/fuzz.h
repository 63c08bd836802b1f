/* What the fuzz targets share. Each defines the first two functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "code/symbols/access.h"

/* The part of an input that has not been used yet. */
struct input {
    const uint8_t *bytes;
    size_t size;
};

void fuzz(struct input input);

/* Calls add_seed() with inputs that are sound, from which mutation reaches deep code. */
void make_seeds(void);

void add_seed(const void *bytes, size_t size);
void add_text_seed(const char *text);

/* Appends to a growing array. */
void put(uint8_t **bytes, const void *data, size_t size);

/* What mk/fuzz.mk built from samples/, as a growing array. Only for make_seeds(). */
uint8_t *read_sample(const char *name);

/* Gives the sections of a relocatable object addresses from `address` on, as a JIT does. */
void load_sections(uint8_t *object, uint64_t address);

/* These give zeros, or less than was asked for, once the input has run out. */
uint64_t take_number(struct input *input, size_t width);
struct input take_bytes(struct input *input, size_t size);

/* Up to the next NUL, for the caller to free. */
char *take_text(struct input *input);

/* A descriptor of a file in memory, at its start. */
int file_of(struct input contents);

/* A target whose only memory is `contents`, at MEMORY_BASE. They must outlive the reader. */
#define MEMORY_BASE 0x10000
struct memory_reader memory_of(struct input *contents);

/* Reads all of a result, so that ASan checks it. Both accept NULL. */
void use_bytes(const void *bytes, size_t size);
void use_text(const char *text);

#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
_Noreturn void broken_promise(const char *condition, const char *file, int line);
