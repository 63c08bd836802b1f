#include "code/unwind/bare_code.h"

#include <string.h>

#include "base/bisect.h"
#include "base/containers.h"
#include "base/sort.h"
#include "code/x86/calls.h"

#define LARGEST_CODE (32 << 20)
#define MOST_STARTS (1 << 20)

struct bare_code {
    uint64_t *starts; /* ascending; the last is where the code ends */
};

bool bare_code_is_possible(const struct elf_file *file)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Scn *section = elf_file_section_of_type(file, SHT_DYNAMIC, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag == DT_NEEDED)
            return false;
    }
    /* glibc's loader and the vDSO need none either. Unlike musl, they give symbols versions. */
    return !elf_file_section_of_type(file, SHT_GNU_verdef, &header) &&
           elf_file_is_code(file, file->header.e_entry);
}

static void add_start(struct bare_code *code, const struct elf_extent *text, uint64_t address)
{
    if (address - text->address < text->size && arrlen(code->starts) < MOST_STARTS)
        arrput(code->starts, address);
}

static void add_symbols(struct bare_code *code, const struct elf_file *file,
                        const struct elf_extent *text, uint32_t type)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = elf_file_section_of_type(file, type, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            add_start(code, text, symbol.st_value);
    }
}

/* `call`, or `lea` from the instruction pointer. Other bytes seldom point into the code too. */
static void add_referenced(struct bare_code *code, const struct elf_extent *text)
{
    int32_t distance;
    for (uint64_t i = LONGEST_REFERENCE_START; i + sizeof(distance) <= text->size; i++) {
        const uint8_t *at = text->bytes + i;
        if (!code_starts_reference(at - LONGEST_REFERENCE_START))
            continue;
        memcpy(&distance, at, sizeof(distance));
        if (distance)
            add_start(code, text, text->address + i + sizeof(distance) + (uint64_t)distance);
    }
}

struct bare_code *bare_code_new(const struct elf_file *file)
{
    struct bare_code *code = xcalloc(1, sizeof(*code));
    array_each (text, file->extents) {
        if (!text->bytes || file->header.e_entry - text->address >= text->size ||
            text->size > LARGEST_CODE)
            continue;
        add_symbols(code, file, text, SHT_DYNSYM);
        add_symbols(code, file, text, SHT_SYMTAB);
        add_referenced(code, text);
        arrput(code->starts, text->address + text->size);
        SORT(code->starts, by_first_number);
        break;
    }
    elf_file_trim(file);
    return code;
}

void bare_code_free(struct bare_code *code)
{
    if (code)
        arrfree(code->starts);
    free(code);
}

bool bare_code_find(const struct bare_code *code, uint64_t address, struct object_symbol *extent)
{
    size_t count = code ? arrlenu(code->starts) : 0;
    size_t next = bisect(i, count, code->starts[i] <= address);
    if (next == 0 || next == count)
        return false;
    *extent = (struct object_symbol){.start = code->starts[next - 1],
                                     .size = code->starts[next] - code->starts[next - 1]};
    return true;
}

bool bare_code_starts_thread(const struct elf_file *file, uint64_t address)
{
    /* xor %ebp,%ebp; pop %rdi; call *%r9 */
    static const uint8_t start[] = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1};
    size_t available = 0;
    const uint8_t *bytes = elf_file_bytes_at(file, address + 1 - sizeof(start), &available);
    return bytes && available >= sizeof(start) && memcmp(bytes, start, sizeof(start)) == 0;
}
