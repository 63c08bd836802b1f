/* A relocatable ELF object as a JIT wrote it: its sections, symbols and relocations, all checked.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>

struct image_relocation {
    uint64_t offset;
    uint32_t type;
    uint32_t symbol; /* a valid index */
    int64_t addend;
};

struct image_symbol {
    const char *name;
    uint64_t offset, size; /* within its section, if it has one */
    uint32_t section;      /* a valid index; 0 if another object or the loader defines it */
    bool is_function;
};

struct image_section {
    uint64_t address, size;
    uint64_t entry_size;                  /* of the constants in a pool of one size; else 0 */
    const uint8_t *bytes;                 /* NULL if it is all zeros, or is not loaded */
    struct image_relocation *relocations; /* by offset */
    uint64_t *boundaries;                 /* where symbols start and relocations point, ascending */
    uint32_t *symbols;                    /* those with a size, by offset */
};

/* The members that point are growing arrays. */
struct image {
    struct elf_file *file;
    struct image_section *sections;
    struct image_symbol *symbols;
    bool has_lines;
};

/* Copies `bytes`. NULL unless they are such an object. */
struct image *image_new(const void *bytes, size_t size);
void image_free(struct image *image);

/* The symbol that holds an offset of a section, or NULL. */
const struct image_symbol *image_symbol_at(const struct image *image, uint32_t section,
                                           uint64_t offset);

const struct image_symbol *image_find_function(const struct image *image, const char *name);

/* The first boundary after `offset`, or the section's end. */
uint64_t image_next_boundary(const struct image_section *section, uint64_t offset);

/* The relocations that apply in [offset, offset + size). */
const struct image_relocation *image_relocations(const struct image_section *section,
                                                 uint64_t offset, uint64_t size, size_t *count);

static inline uint64_t image_address(const struct image *image, const struct image_symbol *symbol)
{
    return image->sections[symbol->section].address + symbol->offset;
}

/* Gives the sections of an object that was never loaded addresses of their own, in place. */
void image_assign_addresses(uint8_t *bytes, size_t size);
