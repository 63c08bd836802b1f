/* Chooses among an object's sources of names and lines, and opens each when it is first needed. */
#include "code/symbols/object.h"

#include <elfutils/libdwelf.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "base/map_guard.h"
#include "code/symbols/debug_file.h"
#include "code/symbols/dwarf_lines.h"
#include "code/symbols/dwarf_open.h"
#include "code/symbols/eh_extent.h"
#include "code/symbols/go_table.h"
#include "code/symbols/plt.h"
#include "code/symbols/symbol_table.h"

struct object {
    struct elf_file *file;
    char *path;
    struct file_opener opener;
    uint64_t digest;

    bool sought_debug_file;
    struct elf_file *debug_file;
    char *debug_path;

    struct go_table *go;
    struct symbol_table *symbols;
    struct plt *plt; /* not NULL once the symbols have been read */
    struct eh_extents *extents;
    struct {
        char *key;
        bool value;
    } * asked;

    bool sought_lines;
    struct elf_file *shared_file;
    Dwarf *shared_dwarf;
    Dwarf *dwarf;
    struct dwarf_lines *lines;
};

static struct object *object_new(struct elf_file *file, const char *path,
                                 const struct file_opener *opener)
{
    if (!file)
        return NULL;
    struct object *object = xcalloc(1, sizeof(*object));
    object->file = file;
    object->path = xstrdup(path);
    object->go = go_table_new(file);
    if (opener)
        object->opener = *opener;
    return object;
}

struct object *object_from_file(int fd, const char *path, const struct file_opener *opener,
                                struct error *err)
{
    return object_new(elf_file_map(fd, path, err), path, opener);
}

struct object *object_from_image(const void *image, size_t size, struct error *err)
{
    return object_new(elf_file_copy(image, size, err), "", NULL);
}

void object_free(struct object *object)
{
    if (!object)
        return;
    dwarf_lines_free(object->lines);
    dwarf_end(object->dwarf);
    dwarf_end(object->shared_dwarf);
    eh_extents_free(object->extents);
    shfree(object->asked);
    go_table_free(object->go);
    plt_free(object->plt);
    symbol_table_free(object->symbols);
    elf_file_free(object->shared_file);
    elf_file_free(object->debug_file);
    elf_file_free(object->file);
    free(object->debug_path);
    free(object->path);
    free(object);
}

void object_trim(struct object *object)
{
    elf_file_trim(object->file);
    elf_file_trim(object->debug_file);
    elf_file_trim(object->shared_file);
}

static const struct elf_file *debug_file_of(struct object *object)
{
    if (!object->sought_debug_file) {
        object->sought_debug_file = true;
        object->debug_file =
            debug_file_find(object->file, object->path, &object->opener, &object->debug_path);
    }
    return object->debug_file;
}

static void read_symbols(struct object *object)
{
    object->symbols = symbol_table_new(object->file, SHT_SYMTAB);
    if (!object->symbols && debug_file_of(object))
        object->symbols = symbol_table_new(object->debug_file, SHT_SYMTAB);
    if (!object->symbols)
        object->symbols = symbol_table_new(object->file, SHT_DYNSYM);
    object->plt = plt_new(object->file, object->symbols);
}

bool object_find_symbol(struct object *object, uint64_t address, struct object_symbol *symbol)
{
    if (go_table_symbol(object->go, address, symbol))
        return true;
    if (!object->plt)
        read_symbols(object);
    if (symbol_table_find(object->symbols, address, symbol) ||
        plt_find(object->plt, address, symbol))
        return true;
    if (!object->extents)
        object->extents = eh_extents_new(object->file);
    if (!eh_extents_find(object->extents, address, &symbol->start, &symbol->size))
        return false;
    /* Assembly language may give a function a name and no size. */
    symbol->name = symbol_table_name_at(object->symbols, symbol->start);
    return true;
}

bool object_has_function(struct object *object, const char *name)
{
    if (!object->plt)
        read_symbols(object);
    if (!object->asked)
        sh_new_arena(object->asked);
    if (shgeti(object->asked, name) < 0)
        shput(object->asked, name, symbol_table_has(object->symbols, name));
    return shget(object->asked, name);
}

static void read_lines(struct object *object)
{
    bool is_inside = dwarf_is_in(object->file);
    const struct elf_file *source = is_inside ? object->file : debug_file_of(object);
    if (!source)
        return;
    const char *path = is_inside ? object->path : object->debug_path;
    object->shared_file = debug_file_find_shared(source, path, &object->opener);
    object->dwarf = dwarf_open(source);
    if (!object->dwarf)
        return;
    if (object->shared_file)
        object->shared_dwarf = dwarf_open(object->shared_file);
    if (object->shared_dwarf)
        dwarf_setalt(object->dwarf, object->shared_dwarf);
    object->lines = dwarf_lines_new(object->dwarf, object->file);
    object_trim(object);
}

static bool has_lines(struct object *object)
{
    if (!object->sought_lines) {
        object->sought_lines = true;
        read_lines(object);
    }
    return object->lines != NULL;
}

size_t object_find_frames(struct object *object, uint64_t address, struct object_frame *frames,
                          size_t limit)
{
    size_t count = go_table_frames(object->go, address, frames, limit);
    if (count)
        return count;
    return has_lines(object) ? dwarf_lines_frames(object->lines, address, frames, limit) : 0;
}

uint64_t *object_line_boundaries(struct object *object, uint64_t start, uint64_t end)
{
    uint64_t *boundaries = go_table_line_boundaries(object->go, start, end);
    if (boundaries)
        return boundaries;
    return has_lines(object) ? dwarf_lines_boundaries(object->lines, start, end) : NULL;
}

const uint8_t *object_code(struct object *object, uint64_t address, size_t size)
{
    size_t available;
    const uint8_t *code = elf_file_bytes_at(object->file, address, &available);
    if (!code || size == 0 || size > available)
        return NULL;
    /* If the file has been cut short, reading the last byte shows it. */
    (void)*(const volatile uint8_t *)&code[size - 1];
    return map_guard_tripped(object->file->guard) ? NULL : code;
}

uint64_t object_digest(struct object *object)
{
    const struct elf_file *file = object->file;
    GElf_Shdr header;
    if (object->digest)
        return object->digest;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_offset > file->size ||
            header.sh_size > file->size - header.sh_offset)
            continue;
        bool is_loaded = header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_ALLOC) &&
                         strcmp(elf_section_name(file->elf, &header), ".eh_frame") != 0;
        if (is_loaded || header.sh_type == SHT_STRTAB)
            object->digest = XXH3_64bits_withSeed(file->bytes + header.sh_offset, header.sh_size,
                                                  object->digest);
    }
    return object->digest;
}

struct object_build object_build(const struct object *object)
{
    struct object_build build = {0};
    array_each (extent, object->file->extents) {
        if (!extent->executable || !extent->bytes || extent->address < build.address + build.size)
            continue;
        if (!build.size) {
            build.address = extent->address;
            build.offset = (uint64_t)(extent->bytes - object->file->bytes);
        }
        build.size = extent->address + extent->size - build.address;
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(object->file->elf, &id);
    build.id = size > 0 ? build_id_text(id, (size_t)size) : NULL;
    return build;
}
