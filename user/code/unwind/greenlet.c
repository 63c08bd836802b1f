#include "code/unwind/greenlet.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "code/symbols/symbol_table.h"

#define MOST_NAME_BYTES (256 << 10) /* spares us the names of every large library */

struct greenlet {
    struct symbol_table *symbols;
};

static bool is_greenlet(const struct elf_file *file)
{
    static const char entry[] = "PyInit__greenlet";
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_named(file, ".dynstr", &header);
    Elf_Data *names =
        section && header.sh_size <= MOST_NAME_BYTES ? elf_getdata(section, NULL) : NULL;
    return names && names->d_buf && memmem(names->d_buf, names->d_size, entry, sizeof(entry));
}

struct greenlet *greenlet_new(const struct elf_file *file)
{
    if (!is_greenlet(file))
        return NULL;
    struct greenlet *greenlet = xcalloc(1, sizeof(*greenlet));
    /* A stripped build still exports its C++ methods. */
    greenlet->symbols = symbol_table_new(file, SHT_SYMTAB) ?: symbol_table_new(file, SHT_DYNSYM);
    return greenlet;
}

void greenlet_free(struct greenlet *greenlet)
{
    if (greenlet)
        symbol_table_free(greenlet->symbols);
    free(greenlet);
}

bool greenlet_is_root(const struct greenlet *greenlet, uint64_t address)
{
    struct object_symbol symbol;
    if (!greenlet || !symbol_table_find(greenlet->symbols, address, &symbol) || !symbol.name)
        return false;
    /* Before greenlet 2, which is in C++, the stub itself calls the greenlet's function. */
    return strstr(symbol.name, "inner_bootstrap") || starts_with(symbol.name, "g_initialstub") ||
           strstr(symbol.name, "g_switchstack") || starts_with(symbol.name, "slp_switch");
}
