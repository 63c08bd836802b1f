#include "code/symbols/dwarf_scopes.h"

#include <dwarf.h>

#include "base/containers.h"

enum {
    MAX_DEPTH = 256,
    MAX_RANGES = 1 << 21,
    MAX_VISITS = 1 << 24
};

/* Returns whether `die` has any code. */
static bool add_ranges(const struct elf_file *code, Dwarf_Die *die, struct range_index *index,
                       uint64_t value)
{
    ptrdiff_t before = arrlen(index->ranges), offset = 0;
    Dwarf_Addr base, start, end;
    for (int i = 0; i < MAX_RANGES && arrlen(index->ranges) < MAX_RANGES; i++) {
        offset = dwarf_ranges(die, offset, &base, &start, &end);
        if (offset <= 0)
            break;
        /* A linker that drops a function leaves its DWARF behind, at address 0 or 1. */
        if (start > 1 && elf_file_is_code(code, start))
            range_index_add(index, start, end, value);
    }
    return arrlen(index->ranges) > before;
}

/* .debug_aranges is not used: LLVM omits it, so in a mixed link it lists only some units. */
void dwarf_scopes_init(struct dwarf_scopes *scopes, Dwarf *dwarf, const struct elf_file *code)
{
    *scopes = (struct dwarf_scopes){.code = code};
    Dwarf_CU *position = NULL;
    struct dwarf_unit unit = {0};
    /* Asking for the last result, a split unit, would have libdw open .dwo files by itself. */
    while (dwarf_get_units(dwarf, position, &position, NULL, NULL, &unit.die, NULL) == 0)
        if (unit.die.addr && add_ranges(code, &unit.die, &scopes->ranges, arrlenu(scopes->units)))
            arrput(scopes->units, unit);
    range_index_commit(&scopes->ranges);
}

void dwarf_scopes_clear(struct dwarf_scopes *scopes)
{
    array_each (unit, scopes->units) {
        array_each (function, unit->functions) {
            arrfree(function->scopes);
            range_index_clear(&function->ranges);
        }
        arrfree(unit->functions);
        range_index_clear(&unit->ranges);
    }
    arrfree(scopes->units);
    range_index_clear(&scopes->ranges);
}

struct scope_walk {
    const struct elf_file *code;
    struct dwarf_unit *unit;
    struct dwarf_function *function;
    int visits;
};

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

static void find_functions(struct scope_walk *walk, Dwarf_Die *parent, int depth)
{
    struct dwarf_unit *unit = walk->unit;
    Dwarf_Die die;
    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            add_ranges(walk->code, &die, &unit->ranges, arrlenu(unit->functions)))
            arrput(unit->functions, ((struct dwarf_function){.die = die}));
        if (may_hold_functions(tag))
            find_functions(walk, &die, depth + 1);
    } while (++walk->visits < MAX_VISITS && dwarf_siblingof(&die, &die) == 0);
}

struct dwarf_unit *dwarf_scopes_unit(struct dwarf_scopes *scopes, uint64_t index)
{
    struct dwarf_unit *unit = &scopes->units[index];
    if (!unit->indexed) {
        unit->indexed = true;
        find_functions(&(struct scope_walk){.code = scopes->code, .unit = unit}, &unit->die, 0);
        range_index_commit(&unit->ranges);
    }
    return unit;
}

static void find_inlined_calls(struct scope_walk *walk, Dwarf_Die *parent, uint32_t caller,
                               int depth)
{
    struct dwarf_function *function = walk->function;
    Dwarf_Die die;
    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine) {
            uint32_t index = (uint32_t)arrlen(function->scopes);
            struct dwarf_scope scope = {die, caller, function->scopes[caller].depth + 1};
            arrput(function->scopes, scope);
            add_ranges(walk->code, &die, &function->ranges, index);
            find_inlined_calls(walk, &die, index, depth + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            find_inlined_calls(walk, &die, caller, depth + 1);
        }
    } while (++walk->visits < MAX_VISITS && dwarf_siblingof(&die, &die) == 0);
}

struct dwarf_function *dwarf_scopes_function(struct dwarf_scopes *scopes, struct dwarf_unit *unit,
                                             uint64_t index)
{
    struct dwarf_function *function = &unit->functions[index];
    if (!function->scopes) {
        arrput(function->scopes, ((struct dwarf_scope){.die = function->die}));
        add_ranges(scopes->code, &function->die, &function->ranges, 0);
        struct scope_walk walk = {.code = scopes->code, .function = function};
        find_inlined_calls(&walk, &function->die, 0, 0);
        range_index_commit(&function->ranges);
    }
    return function;
}
