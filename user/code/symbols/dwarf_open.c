#include "code/symbols/dwarf_open.h"

#include <endian.h>

#include "base/containers.h"
#include "base/strings.h"

#define MAX_UNPACKED_BYTES (1ULL << 30)

bool dwarf_is_in(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section_named(file, ".debug_info", &header) ||
           elf_file_section_named(file, ".zdebug_info", &header);
}

static bool is_unwanted(const char *name)
{
    static const char *const wanted[] = {"info", "abbrev",      "line",   "line_str", "str",
                                         "addr", "str_offsets", "ranges", "rnglists"};
    if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
        return strcmp(name, ".gnu_debugaltlink") == 0 || starts_with(name, ".gnu.debuglto_");
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (strcmp(strchr(name, '_') + 1, wanted[i]) == 0)
            return false;
    return true;
}

static uint64_t unpacked_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
    GElf_Chdr compression;
    if (header->sh_flags & SHF_COMPRESSED)
        return gelf_getchdr(section, &compression) ? compression.ch_size : 0;
    /* The older format starts with "ZLIB" and a big-endian size. */
    Elf_Data *data = starts_with(name, ".zdebug_") ? elf_rawdata(section, NULL) : NULL;
    uint64_t size = 0;
    if (data && data->d_buf && data->d_size >= 4 + sizeof(size))
        memcpy(&size, (const char *)data->d_buf + 4, sizeof(size));
    return be64toh(size);
}

Dwarf *dwarf_open(const struct elf_file *file)
{
    uint64_t budget = MAX_UNPACKED_BYTES;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            return NULL;
        const char *name = elf_section_name(file->elf, &header);
        if (is_unwanted(name)) {
            /* libdw passes over such sections. Only libelf's copy of the header changes. */
            header.sh_type = SHT_NOBITS;
            if (!gelf_update_shdr(section, &header))
                return NULL;
            continue;
        }
        uint64_t size = unpacked_size(section, &header, name);
        if (size > budget)
            return NULL;
        budget -= size;
    }
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    elf_file_trim(file);
    return dwarf;
}
