/* The functions in one ELF symbol table, by address. Their names stay in the file. */
#pragma once

#include "code/symbols/elf_file.h"
#include "code/symbols/symbol.h"

struct symbol_table;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. NULL if there is no such table, or no function in it. */
struct symbol_table *symbol_table_new(const struct elf_file *file, uint32_t type);
void symbol_table_free(struct symbol_table *table);

/* The innermost function that covers `address`. Accepts a NULL table, as do the next. */
bool symbol_table_find(const struct symbol_table *table, uint64_t address,
                       struct object_symbol *symbol);

/* Whether a function has this name, with or without a suffix such as ".isra.0". Slow. */
bool symbol_table_has(const struct symbol_table *table, const char *name);

/* The name of the function that starts at `address`, even one with no size; or NULL. */
const char *symbol_table_name_at(const struct symbol_table *table, uint64_t address);
