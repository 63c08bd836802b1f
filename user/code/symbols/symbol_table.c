#include "code/symbols/symbol_table.h"

#include <string.h>

#include "base/bisect.h"
#include "base/containers.h"
#include "base/strings.h"

enum {
    MAX_SYMBOLS = 1 << 24,
    MAX_SEARCHED = 1 << 16,
    MAX_NESTED = 16, /* how many symbols may stand between an address and the one that covers it */
};

struct function_symbol {
    uint64_t start;
    uint32_t size;
    uint32_t index; /* in the ELF table */
};

struct symbol_table {
    const struct elf_file *file;
    Elf_Data *symbols;
    size_t strings;
    struct function_symbol *functions; /* by start, then the larger first. Aliases are neighbours */
    size_t count;
};

static int compare_functions(const void *left, const void *right)
{
    const struct function_symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool read_function(const struct symbol_table *table, uint32_t index,
                          struct function_symbol *out)
{
    GElf_Sym symbol;
    GElf_Shdr section;
    if (!gelf_getsym(table->symbols, (int)index, &symbol) || !symbol.st_name ||
        symbol.st_shndx == SHN_UNDEF || symbol.st_size > UINT32_MAX)
        return false;
    int type = GELF_ST_TYPE(symbol.st_info);
    /* Assembly language often gives a function a size and no type. */
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !(type == STT_NOTYPE && symbol.st_size))
        return false;
    if (!gelf_getshdr(elf_getscn(table->file->elf, symbol.st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR))
        return false;
    uint64_t base = table->file->header.e_type == ET_REL ? section.sh_addr : 0;
    *out = (struct function_symbol){base + symbol.st_value, (uint32_t)symbol.st_size, index};
    return true;
}

struct symbol_table *symbol_table_new(const struct elf_file *file, uint32_t type)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_of_type(file, type, &header);
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    size_t total = symbols ? symbols->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT) : 0;
    if (total == 0 || total > MAX_SYMBOLS)
        return NULL;

    struct symbol_table *table = xcalloc(1, sizeof(*table));
    *table = (struct symbol_table){file, symbols, header.sh_link, NULL, 0};
    table->functions = xcalloc(total, sizeof(struct function_symbol));
    for (uint32_t i = 0; i < total; i++)
        table->count += read_function(table, i, &table->functions[table->count]);
    elf_file_trim(file);
    if (table->count == 0) {
        symbol_table_free(table);
        return NULL;
    }
    table->functions = xrealloc(table->functions, table->count * sizeof(struct function_symbol));
    qsort(table->functions, table->count, sizeof(struct function_symbol), compare_functions);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (table)
        free(table->functions);
    free(table);
}

/* Least for the name that a programmer would call: malloc, not __libc_malloc; free, not cfree. */
static uint64_t obscurity(const GElf_Sym *symbol, const char *name)
{
    uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    uint64_t underscores = strspn(name, "_") & 0xff;
    size_t length = strcspn(name, "@");
    uint64_t is_old_version = name[length] && name[length + 1] != '@';
    return is_local << 48 | underscores << 40 | is_old_version << 32 | (uint32_t)length;
}

/* The best of the names of `last` and the aliases before it. */
static const char *best_name(const struct symbol_table *table, size_t last)
{
    enum {
        MAX_ALIASES = 256
    };
    const struct function_symbol *wanted = &table->functions[last];
    const char *best = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t back = 0; back <= last && back < MAX_ALIASES; back++) {
        const struct function_symbol *alias = wanted - back;
        GElf_Sym symbol;
        if (alias->start != wanted->start || alias->size != wanted->size ||
            !gelf_getsym(table->symbols, (int)alias->index, &symbol))
            break;
        const char *name = elf_strptr(table->file->elf, table->strings, symbol.st_name);
        if (name && name[0] && obscurity(&symbol, name) <= least) {
            least = obscurity(&symbol, name);
            best = name;
        }
    }
    return best;
}

/* How many functions start at or before `address`. */
static size_t count_up_to(const struct symbol_table *table, uint64_t address)
{
    return table ? bisect(i, table->count, table->functions[i].start <= address) : 0;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address,
                       struct object_symbol *symbol)
{
    size_t count = count_up_to(table, address);
    for (size_t back = 1; back <= count && back <= MAX_NESTED; back++) {
        const struct function_symbol *function = &table->functions[count - back];
        if (address - function->start < function->size) {
            *symbol = (struct object_symbol){function->start, function->size,
                                             best_name(table, count - back)};
            return true;
        }
    }
    return false;
}

const char *symbol_table_name_at(const struct symbol_table *table, uint64_t address)
{
    size_t count = count_up_to(table, address);
    return count && table->functions[count - 1].start == address ? best_name(table, count - 1)
                                                                 : NULL;
}

bool symbol_table_has(const struct symbol_table *table, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; table && i < table->count && i < MAX_SEARCHED; i++) {
        GElf_Sym symbol;
        const char *own = gelf_getsym(table->symbols, (int)table->functions[i].index, &symbol)
                              ? elf_strptr(table->file->elf, table->strings, symbol.st_name)
                              : NULL;
        /* C++ puts a length before it, and the types of the parameters after. */
        bool is_mangled = own && starts_with(own, "_ZL");
        char *rest = NULL;
        if (is_mangled && strtoul(own + strlen("_ZL"), &rest, 10) == length)
            own = rest;
        if (own && strncmp(own, name, length) == 0 &&
            (own == rest || !own[length] || own[length] == '.'))
            return true;
    }
    return false;
}
