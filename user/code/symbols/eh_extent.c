/* libdw splits .eh_frame into entries, but has no call that gives the addresses one covers. */
#include "code/symbols/eh_extent.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/bisect.h"
#include "base/containers.h"
#include "base/range_index.h"

enum {
    FORMAT_MASK = 0x0f,
    MAX_INDEXED = 1 << 21
};

/* A row of .eh_frame_hdr. Both are relative to that section. */
struct search_row {
    int32_t start;
    int32_t entry;
};

struct eh_extents {
    const struct elf_file *file;
    Elf_Data frames;
    uint64_t frames_address;
    uint64_t table_base;
    const uint8_t *rows;
    size_t row_count;
    struct range_index index; /* used when the linker made no table */
};

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    uint64_t address; /* of `at` */
};

static size_t encoded_width(const struct elf_file *file, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK & ~DW_EH_PE_signed) {
    case DW_EH_PE_absptr:
        return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    case DW_EH_PE_udata2:
        return 2;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static bool read_encoded(const struct elf_file *file, struct cursor *cursor, uint8_t encoding,
                         uint64_t *value)
{
    size_t width = encoded_width(file, encoding);
    int relative_to = encoding & ~FORMAT_MASK;
    if (width == 0 || cursor->end - cursor->at < (ptrdiff_t)width ||
        (relative_to && relative_to != DW_EH_PE_pcrel))
        return false;
    *value = 0;
    memcpy(value, cursor->at, width);
    if ((encoding & DW_EH_PE_signed) && width < 8 && *value >> (8 * width - 1))
        *value |= UINT64_MAX << (8 * width);
    if (relative_to)
        *value += cursor->address;
    cursor->at += width;
    cursor->address += width;
    return true;
}

static int read_entry(const struct eh_extents *extents, uint64_t offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    Elf_Data frames = extents->frames;
    if (offset >= frames.d_size)
        return 1;
    return dwarf_next_cfi(extents->file->header.e_ident, &frames, true, offset, next, entry);
}

/* How the entries that share `common` write their addresses. */
static uint8_t address_encoding(const struct elf_file *file, const Dwarf_CIE *common)
{
    if (common->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    size_t at = 0;
    for (const char *letter = common->augmentation + 1; *letter; letter++) {
        if (*letter == 'S')
            continue;
        if (at >= common->augmentation_data_size || !strchr("RLP", *letter))
            return DW_EH_PE_omit;
        uint8_t encoding = common->augmentation_data[at++];
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P')
            at += encoded_width(file, encoding);
    }
    return DW_EH_PE_absptr;
}

static bool extent_of(const struct eh_extents *extents, const Dwarf_CFI_Entry *entry,
                      uint64_t *start, uint64_t *size)
{
    Dwarf_CFI_Entry common;
    Dwarf_Off next;
    if (dwarf_cfi_cie_p(entry) || read_entry(extents, entry->fde.CIE_pointer, &next, &common) ||
        !dwarf_cfi_cie_p(&common))
        return false;
    uint8_t encoding = address_encoding(extents->file, &common.cie);
    uint64_t offset = (uint64_t)(entry->fde.start - (const uint8_t *)extents->frames.d_buf);
    struct cursor cursor = {entry->fde.start, entry->fde.end, extents->frames_address + offset};
    return read_encoded(extents->file, &cursor, encoding, start) &&
           read_encoded(extents->file, &cursor, encoding & FORMAT_MASK, size);
}

static bool set_frames(struct eh_extents *extents, const uint8_t *bytes, size_t size)
{
    if (bytes)
        extents->frames = (Elf_Data){.d_buf = (void *)bytes, .d_size = size, .d_type = ELF_T_BYTE};
    return bytes != NULL;
}

static bool use_search_table(struct eh_extents *extents, uint64_t address)
{
    const struct elf_file *file = extents->file;
    size_t size = 0;
    const uint8_t *header = elf_file_bytes_at(file, address, &size);
    if (!header || size < 4 || header[0] != 1 || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    struct cursor cursor = {header + 4, header + size, address + 4};
    uint64_t count;
    if (!read_encoded(file, &cursor, header[1], &extents->frames_address) ||
        !read_encoded(file, &cursor, header[2], &count) ||
        count > (size_t)(cursor.end - cursor.at) / sizeof(struct search_row))
        return false;
    const uint8_t *frames = elf_file_bytes_at(file, extents->frames_address, &size);
    if (!set_frames(extents, frames, size))
        return false;
    extents->table_base = address;
    extents->rows = cursor.at;
    extents->row_count = count;
    return true;
}

static void index_entries(struct eh_extents *extents)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_named(extents->file, ".eh_frame", &header);
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    if (!data || !set_frames(extents, data->d_buf, data->d_size))
        return;
    extents->frames_address = header.sh_addr;
    Dwarf_CFI_Entry entry;
    Dwarf_Off offset = 0;
    for (int i = 0; i < MAX_INDEXED && read_entry(extents, offset, &offset, &entry) == 0; i++) {
        uint64_t start, size;
        if (extent_of(extents, &entry, &start, &size))
            range_index_add(&extents->index, start, start + size, start);
    }
    range_index_commit(&extents->index);
}

struct eh_extents *eh_extents_new(const struct elf_file *file)
{
    struct eh_extents *extents = xcalloc(1, sizeof(*extents));
    extents->file = file;
    GElf_Phdr segment;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME && use_search_table(extents, segment.p_vaddr))
            return extents;
    index_entries(extents);
    return extents;
}

void eh_extents_free(struct eh_extents *extents)
{
    if (extents)
        range_index_clear(&extents->index);
    free(extents);
}

static struct search_row row_at(const struct eh_extents *extents, size_t index)
{
    struct search_row row;
    memcpy(&row, extents->rows + index * sizeof(row), sizeof(row));
    return row;
}

bool eh_extents_find(const struct eh_extents *extents, uint64_t address, uint64_t *start,
                     uint64_t *size)
{
    const struct range *range = range_index_find(&extents->index, address);
    if (range) {
        *start = range->start;
        *size = range->end - range->start;
        return true;
    }
    size_t started =
        bisect(i, extents->row_count, extents->table_base + row_at(extents, i).start <= address);
    if (!started)
        return false;
    uint64_t offset =
        extents->table_base + row_at(extents, started - 1).entry - extents->frames_address;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    return read_entry(extents, offset, &next, &entry) == 0 &&
           extent_of(extents, &entry, start, size) && address - *start < *size;
}
