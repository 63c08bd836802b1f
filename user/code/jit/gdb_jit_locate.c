/* Reads symbols a piece at a time: every mapped file comes here, and some tables are huge. */
#include <unistd.h>

#include "base/strings.h"
#include "code/jit/gdb_jit.h"
#include "code/symbols/elf_file.h"

enum {
    DESCRIPTOR_SIZE = 24,
    MAX_SYMBOLS = 1 << 24,
    SYMBOLS_PER_READ = 2048
};

struct search {
    int fd;
    Elf *elf;
    GElf_Shdr data; /* zeroed if there is no .data */
};

struct symbol_sections {
    GElf_Shdr symbols;
    GElf_Shdr strings;
};

static bool is_named(const struct search *search, const struct symbol_sections *table,
                     const Elf64_Sym *symbol, const char *wanted)
{
    char name[64];
    size_t length = strlen(wanted);
    off_t offset = (off_t)(table->strings.sh_offset + symbol->st_name);
    return symbol->st_name < table->strings.sh_size &&
           pread(search->fd, name, length + 1, offset) == (ssize_t)length + 1 &&
           memcmp(name, wanted, length) == 0 && (name[length] == '\0' || name[length] == '@');
}

static bool is_descriptor(const struct search *search, const struct symbol_sections *table,
                          const Elf64_Sym *symbol)
{
    GElf_Shdr section;
    /* Each name costs a read, and C++ has thousands of constants of this size in .data.rel.ro. */
    return symbol->st_size == DESCRIPTOR_SIZE && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT &&
           gelf_getshdr(elf_getscn(search->elf, symbol->st_shndx), &section) &&
           (section.sh_flags & SHF_WRITE) &&
           !starts_with(elf_section_name(search->elf, &section), ".data.rel.ro") &&
           is_named(search, table, symbol, "__jit_debug_descriptor");
}

static bool find_descriptor(const struct search *search, const struct symbol_sections *table,
                            Elf64_Sym *found)
{
    Elf64_Sym symbols[SYMBOLS_PER_READ];
    size_t total = table->symbols.sh_size / sizeof(*symbols);
    for (size_t done = 0; done < total && done < MAX_SYMBOLS; done += SYMBOLS_PER_READ) {
        size_t count = total - done < SYMBOLS_PER_READ ? total - done : SYMBOLS_PER_READ;
        off_t offset = (off_t)(table->symbols.sh_offset + done * sizeof(*symbols));
        if (pread(search->fd, symbols, count * sizeof(*symbols), offset) !=
            (ssize_t)(count * sizeof(*symbols)))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (symbols[i].st_shndx != SHN_UNDEF && is_descriptor(search, table, &symbols[i])) {
                *found = symbols[i];
                return true;
            }
        }
    }
    return false;
}

/* Whether the dynamic names have the mark of llvmlite, or of LLVM's own JIT. */
static bool mentions_llvm(const struct search *search, const GElf_Shdr *strings)
{
    enum {
        STEP = 32768,
        OVERLAP = 32,
        MAX_BYTES = 64 << 20
    };
    static const char llvmlite[] = "LLVMPY_CreateMCJITCompiler", llvm[] = "LLVMLinkInMCJIT";
    char text[STEP + OVERLAP];
    for (uint64_t done = 0; done < strings->sh_size && done < MAX_BYTES; done += STEP) {
        uint64_t left = strings->sh_size - done;
        ssize_t size = pread(search->fd, text, left < sizeof(text) ? left : sizeof(text),
                             (off_t)(strings->sh_offset + done));
        if (size <= 0)
            return false;
        if (memmem(text, (size_t)size, llvmlite, sizeof(llvmlite)) ||
            memmem(text, (size_t)size, llvm, sizeof(llvm)))
            return true;
    }
    return false;
}

static bool search_file(struct search *search, struct gdb_jit_place *place)
{
    struct symbol_sections dynamic = {0}, full = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(search->elf, section));) {
        if (!gelf_getshdr(section, &header))
            return false;
        if (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB) {
            struct symbol_sections *table = header.sh_type == SHT_DYNSYM ? &dynamic : &full;
            if (gelf_getshdr(elf_getscn(search->elf, header.sh_link), &table->strings))
                table->symbols = header;
        } else if (strcmp(elf_section_name(search->elf, &header), ".data") == 0) {
            search->data = header;
        }
    }
    Elf64_Sym symbol;
    if (find_descriptor(search, &dynamic, &symbol) || find_descriptor(search, &full, &symbol)) {
        *place = (struct gdb_jit_place){.address = symbol.st_value};
        return true;
    }
    /* The descriptor starts with a version of 1, so it is in .data rather than .bss. */
    if (search->data.sh_size < DESCRIPTOR_SIZE || !mentions_llvm(search, &dynamic.strings))
        return false;
    *place = (struct gdb_jit_place){search->data.sh_addr, search->data.sh_size};
    return true;
}

bool gdb_jit_locate(int fd, struct gdb_jit_place *place)
{
    elf_library_init();
    struct search search = {.fd = fd, .elf = elf_begin(fd, ELF_C_READ, NULL)};
    bool found = gelf_getclass(search.elf) == ELFCLASS64 && search_file(&search, place);
    elf_end(search.elf);
    return found;
}
