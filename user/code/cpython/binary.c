#include "code/cpython/binary.h"

#include <fnmatch.h>
#include <string.h>

#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"

#define MOST_SYMBOLS (1 << 22)
#define SMALLEST_TYPE_OBJECT 256
#define LONGEST_COMMAND_NAME 32

/* A function, or later a run of them, that is all CPython's or all someone else's. */
struct cpython_stretch {
    uint64_t start, end;
    bool is_cpython;
};

struct symbols {
    const Elf64_Sym *all;
    size_t count;
    const char *names;
    size_t names_size; /* the last of them is a NUL */
};

static const void *section_bytes(const struct elf_file *file, const GElf_Shdr *header)
{
    bool fits = header->sh_size && header->sh_offset <= file->size &&
                header->sh_size <= file->size - header->sh_offset;
    return fits ? file->bytes + header->sh_offset : NULL;
}

static struct symbols open_symbols(const struct elf_file *file, uint32_t type)
{
    GElf_Shdr table, names;
    if (!elf_file_section_of_type(file, type, &table) || table.sh_offset % sizeof(uint64_t) ||
        !gelf_getshdr(elf_getscn(file->elf, table.sh_link), &names))
        return (struct symbols){0};
    struct symbols symbols = {section_bytes(file, &table), table.sh_size / sizeof(Elf64_Sym),
                              section_bytes(file, &names), names.sh_size};
    bool usable = symbols.all && symbols.count <= MOST_SYMBOLS && symbols.names &&
                  !symbols.names[symbols.names_size - 1];
    return usable ? symbols : (struct symbols){0};
}

static const char *name_of(const struct symbols *symbols, const Elf64_Sym *symbol)
{
    return symbol->st_name < symbols->names_size ? symbols->names + symbol->st_name : "";
}

/* The type and size spare us the names of nearly all of a large library's symbols. */
static const Elf64_Sym *find(const struct symbols *symbols, const char *name, unsigned type,
                             uint64_t least_size)
{
    for (const Elf64_Sym *symbol = symbols->all; symbol < symbols->all + symbols->count; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) == type && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_size >= least_size && strcmp(name_of(symbols, symbol), name) == 0)
            return symbol;
    }
    return NULL;
}

static bool has_function(const struct symbols *symbols, const char *name)
{
    return find(symbols, name, STT_FUNC, 0) != NULL;
}

/* A program that only links to libpython may have its own copy of a type object. */
static bool defines_interpreter(const struct symbols *symbols)
{
    return symbols->count && find(symbols, "PyCode_Type", STT_OBJECT, SMALLEST_TYPE_OBJECT) &&
           has_function(symbols, "PyEval_EvalCode");
}

static bool is_program(const struct elf_file *file)
{
    GElf_Shdr header;
    return file->header.e_type == ET_EXEC || elf_file_section_named(file, ".interp", &header);
}

/* Py_Version came with 3.11. The two before it are told by functions that they added. */
static unsigned minor_version(const struct elf_file *file, const struct symbols *symbols)
{
    const Elf64_Sym *symbol = find(symbols, "Py_Version", STT_OBJECT, sizeof(uint32_t));
    size_t size = 0;
    const uint8_t *bytes = symbol ? elf_file_bytes_at(file, symbol->st_value, &size) : NULL;
    if (bytes && size >= sizeof(uint32_t))
        return bytes[2];
    if (has_function(symbols, "PyType_GetQualName"))
        return 11;
    if (has_function(symbols, "PyIter_Send"))
        return 10;
    return has_function(symbols, "PyCMethod_New") ? 9 : 0;
}

static char *find_layout(const struct elf_file *file, const struct symbols *symbols,
                         struct cpython_binary *binary)
{
    unsigned minor = minor_version(file, symbols);
    const Elf64_Sym *runtime = find(symbols, "_PyRuntime", STT_OBJECT, 0);
    if (minor < OLDEST_CPYTHON)
        return xasprintf("is older than CPython 3.%d", OLDEST_CPYTHON);
    if (minor > NEWEST_CPYTHON)
        return xasprintf("is CPython 3.%u, which is newer than this jitline", minor);
    if (!runtime)
        return xstrdup("has no symbol _PyRuntime");
    binary->runtime = runtime->st_value;

    if (cpython_version_by_number(minor, &binary->version))
        return has_function(symbols, "_Py_ForgetReference")
                   ? xstrdup("was built with Py_TRACE_REFS")
                   : NULL;
    size_t size = 0;
    const uint8_t *bytes = elf_file_bytes_at(file, binary->runtime, &size);
    if (bytes && cpython_version_by_runtime(bytes, size, &binary->version))
        return NULL;
    return xasprintf("is not laid out as the releases of CPython 3.%u are", minor);
}

static int compare_stretches(const void *left, const void *right)
{
    const struct cpython_stretch *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/*
 * CPython gives all its global functions a prefix, and the linker keeps each source file's
 * functions together. So the static ones between two of them are CPython's too.
 */
static struct cpython_stretch *find_stretches(const struct symbols *symbols)
{
    struct cpython_stretch *functions = NULL, *stretches = NULL;
    for (const Elf64_Sym *symbol = symbols->all; symbol < symbols->all + symbols->count; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = name_of(symbols, symbol);
        struct cpython_stretch function = {symbol->st_value, symbol->st_value + symbol->st_size,
                                           starts_with(name + (name[0] == '_'), "Py")};
        if (function.is_cpython || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
            arrput(functions, function);
    }
    SORT(functions, compare_stretches);
    array_each (function, functions) {
        if (function->is_cpython && function > functions && function[-1].is_cpython && stretches)
            arrlast(stretches).end = function->end;
        else if (function->is_cpython)
            arrput(stretches, *function);
    }
    arrfree(functions);
    return stretches;
}

struct cpython_binary *cpython_binary_new(const struct elf_file *file)
{
    if (!file || file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    struct symbols symbols = open_symbols(file, SHT_DYNSYM);
    bool is_exported = defines_interpreter(&symbols);
    if (!is_exported && !is_program(file))
        return NULL;
    struct symbols full = open_symbols(file, SHT_SYMTAB);
    if (defines_interpreter(&full))
        symbols = full;
    else if (!is_exported)
        return NULL;

    struct cpython_binary *binary = xcalloc(1, sizeof(*binary));
    binary->problem = find_layout(file, &symbols, binary);
    binary->stretches = find_stretches(&symbols);
    const Elf64_Sym *loop = find(&symbols, "_PyEval_EvalFrameDefault", STT_FUNC, 0);
    if (loop) {
        binary->loop_start = loop->st_value;
        binary->loop_end = loop->st_value + loop->st_size;
    }
    const Elf64_Sym *secret = find(&symbols, "_Py_HashSecret", STT_OBJECT, 0);
    binary->hash_secret = secret ? secret->st_value : 0;
    return binary;
}

/* A program that links CPython in has its main function too, so the name must agree. */
bool cpython_is_command(const struct elf_file *file, const char *path)
{
    if (!file || file->header.e_ident[EI_CLASS] != ELFCLASS64 || !is_program(file) ||
        strlen(path_name(path)) > LONGEST_COMMAND_NAME ||
        fnmatch("?(platform-)python?(3?(.+([0-9])))*([dmt])", path_name(path), FNM_EXTMATCH) != 0)
        return false;
    struct symbols symbols = open_symbols(file, SHT_DYNSYM);
    if (!symbols.count)
        symbols = open_symbols(file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++)
        if (strcmp(name_of(&symbols, &symbols.all[i]), "Py_BytesMain") == 0)
            return true;
    return false;
}

void cpython_binary_free(struct cpython_binary *binary)
{
    if (!binary)
        return;
    arrfree(binary->stretches);
    free(binary->problem);
    free(binary);
}

bool cpython_binary_owns(const struct cpython_binary *binary, uint64_t address)
{
    array_each (stretch, binary->stretches) {
        if (address >= stretch->start && address < stretch->end)
            return true;
    }
    return false;
}
