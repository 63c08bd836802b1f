/*
 * The names, lines and machine code of one ELF object: a file, the vDSO or a JIT's object.
 * Addresses are the object's own: link-time ones for a file, live ones for a JIT's object.
 * Symbols and DWARF are read when first needed. An object belongs to one thread.
 */
#pragma once

#include "base/error.h"
#include "code/symbols/access.h"
#include "code/symbols/symbol.h"

struct object;

/* Does not keep `fd`. Separate debug files are looked for through `opener`, which is copied. */
struct object *object_from_file(int fd, const char *path, const struct file_opener *opener,
                                struct error *err);

/* Copies `image`, which is the vDSO or what jit_image_relocate() left. */
struct object *object_from_image(const void *image, size_t size, struct error *err);

void object_free(struct object *object);

/* Gives back the memory that holds pages of the file; they are read again when needed. */
void object_trim(struct object *object);

/* The function that holds `address`: by symbol, PLT entry ("sin@plt"), or else unwind entry. */
bool object_find_symbol(struct object *object, uint64_t address, struct object_symbol *symbol);

/* See symbol_table_has(). */
bool object_has_function(struct object *object, const char *name);

/* The function at `address` and those inlined into it, outermost first. 0 without DWARF. */
size_t object_find_frames(struct object *object, uint64_t address, struct object_frame *frames,
                          size_t limit);

/* The addresses in [start, end) at which the frames may change, ascending. Free with arrfree(). */
uint64_t *object_line_boundaries(struct object *object, uint64_t start, uint64_t end);

/* The machine code at [address, address + size), or NULL. */
const uint8_t *object_code(struct object *object, uint64_t address, size_t size);

/* Which build of a binary this is, and where its code lies. */
struct object_build {
    char *id; /* GNU's build id in hexadecimal, for the caller to free; NULL if it has none */
    uint64_t address, size; /* from its first executable segment to its last */
    uint64_t offset;        /* of `address` in the file */
};

struct object_build object_build(const struct object *object);

/* Of a JIT's object: its code, its constants and the names that it links to, wherever it lies. */
uint64_t object_digest(struct object *object);
