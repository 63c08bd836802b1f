#include "code/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "code/symbols/go_table.h"
#include "code/unwind/bare_code.h"
#include "code/unwind/cfi_expression.h"
#include "code/unwind/derived_rules.h"
#include "code/unwind/greenlet.h"

#define BIT(number) (1U << (number))
#define CALLEE_SAVED (BIT(REGISTER_BX) | BIT(REGISTER_FP) | 0xfU << (REGISTER_R8 + 4))

struct cfi {
    Dwarf_CFI *table;
    struct derived_rules *derived; /* for the functions of a JIT or musl that the table lacks */
    struct go_table *go;
    struct greenlet *greenlet;
};

static Dwarf_Frame *find_rules(struct cfi *cfi, uint64_t address)
{
    Dwarf_Frame *rules = NULL;
    return cfi->table && dwarf_cfi_addrframe(cfi->table, address, &rules) == 0 ? rules : NULL;
}

/* A C library that was built with unwind information has some for the entry point too. */
static bool has_bare_c_library(struct cfi *cfi, const struct elf_file *file)
{
    if (!bare_code_is_possible(file))
        return false;
    Dwarf_Frame *rules = find_rules(cfi, file->header.e_entry);
    bool is_bare = !rules;
    free(rules);
    return is_bare;
}

struct cfi *cfi_new(const struct elf_file *file)
{
    struct cfi *cfi = xcalloc(1, sizeof(*cfi));
    if (file->header.e_machine != EM_X86_64)
        return cfi;
    cfi->table = dwarf_getcfi_elf(file->elf);
    cfi->go = go_table_new(file);
    cfi->greenlet = greenlet_new(file);
    if (file->header.e_type == ET_REL || (!cfi->go && has_bare_c_library(cfi, file)))
        cfi->derived = derived_rules_new(file);
    return cfi;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    if (cfi->table)
        dwarf_cfi_end(cfi->table);
    derived_rules_free(cfi->derived);
    go_table_free(cfi->go);
    greenlet_free(cfi->greenlet);
    free(cfi);
}

bool cfi_switches_stacks(const struct cfi *cfi)
{
    return cfi && cfi->greenlet;
}

/* Where the caller's value of a register is. No operations: undefined, or else left alone. */
struct register_location {
    Dwarf_Op storage[3];
    Dwarf_Op *operations;
    size_t count;
};

static bool find_location(Dwarf_Frame *rules, int number, struct register_location *location)
{
    return dwarf_frame_register(rules, number, location->storage, &location->operations,
                                &location->count) == 0;
}

static enum cfi_result apply(Dwarf_Frame *rules, struct cfi_frame *frame,
                             const struct memory_reader *stack)
{
    struct cfi_frame caller = {.registers = frame->registers};
    struct cfi_context context = {.frame = frame, .stack = stack};
    struct register_location location;
    if (dwarf_frame_info(rules, NULL, NULL, &caller.exact) != REGISTER_IP ||
        !find_location(rules, REGISTER_IP, &location))
        return CFI_NO_RULE;
    if (!location.count)
        return CFI_ROOT;
    if (dwarf_frame_cfa(rules, &location.operations, &location.count) ||
        !cfi_evaluate(location.operations, location.count, false, &context, &context.cfa))
        return CFI_UNREADABLE;

    /* A signal saves every register; a call keeps only some. */
    uint32_t wanted = caller.exact ? ~0U : CALLEE_SAVED | BIT(REGISTER_IP) | BIT(REGISTER_SP);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        if (!(wanted & BIT(number)) || !find_location(rules, number, &location))
            continue;
        uint64_t value = number == REGISTER_SP ? context.cfa : frame->registers.value[number];
        if (location.count
                ? cfi_evaluate(location.operations, location.count, true, &context, &value)
                : frame->known & BIT(number)) {
            caller.registers.value[number] = value;
            caller.known |= BIT(number);
        }
    }
    if (!(caller.known & BIT(REGISTER_IP)) || !(caller.known & BIT(REGISTER_SP)))
        return CFI_UNREADABLE;
    *frame = caller;
    return caller.registers.value[REGISTER_IP] ? CFI_STEPPED : CFI_ROOT;
}

static bool find_derived(struct cfi *cfi, uint64_t address, struct unwind_row *rule, uint64_t *end)
{
    return cfi->derived ? derived_rules_find(cfi->derived, address, rule, end)
                        : go_table_rule(cfi->go, address, rule, end);
}

static enum cfi_result apply_derived(struct cfi *cfi, uint64_t address, struct cfi_frame *frame,
                                     const struct memory_reader *stack)
{
    struct unwind_row rule;
    uint64_t end;
    if (!find_derived(cfi, address, &rule, &end) || rule.kind == RULE_STOP ||
        rule.kind == RULE_FRAME_POINTER)
        return CFI_NO_RULE;
    if (rule.kind == RULE_ROOT)
        return CFI_ROOT;
    __u64 *value = frame->registers.value;
    int base = rule.kind == RULE_FROM_FP ? REGISTER_FP : REGISTER_SP;
    uint64_t cfa = value[base] + rule.cfa_offset;
    if (!(frame->known & BIT(base)) ||
        !stack->read(stack->context, cfa - 8, &value[REGISTER_IP], sizeof(*value)))
        return CFI_UNREADABLE;
    bool has_fp = rule.fp_slot ? stack->read(stack->context, cfa + 8LL * rule.fp_slot,
                                             &value[REGISTER_FP], sizeof(*value))
                               : frame->known & BIT(REGISTER_FP);
    value[REGISTER_SP] = cfa;
    frame->known = BIT(REGISTER_IP) | BIT(REGISTER_SP) | (has_fp ? BIT(REGISTER_FP) : 0);
    frame->exact = false;
    return CFI_STEPPED;
}

enum cfi_result cfi_step(struct cfi *cfi, uint64_t address, struct cfi_frame *frame,
                         const struct memory_reader *stack)
{
    if (greenlet_is_root(cfi->greenlet, address))
        return CFI_ROOT;
    Dwarf_Frame *rules = find_rules(cfi, address);
    if (!rules)
        return apply_derived(cfi, address, frame, stack);
    enum cfi_result result = apply(rules, frame, stack);
    free(rules);
    return result;
}

/* Whether the register is saved at a fixed distance from the CFA. */
static bool saved_near_cfa(const struct register_location *location, int64_t *offset)
{
    const Dwarf_Op *operations = location->operations;
    if (location->count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[1].atom != DW_OP_plus_uconst)
        return false;
    *offset = (int64_t)operations[1].number;
    return true;
}

/* The linkers' rule for lazy stubs: sp + 8 + (((ip & 15) >= N) << 3). Returns N, or -1. */
static int plt_threshold(const Dwarf_Op *operations, size_t count)
{
    enum {
        THRESHOLD = 4
    };
    static const uint8_t shape[] = {DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, DW_OP_lit0,
                                    DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus};
    if (count != sizeof(shape) || operations[0].number != 8 || operations[1].number != 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (i != THRESHOLD && operations[i].atom != shape[i])
            return -1;
    }
    int threshold = operations[THRESHOLD].atom - DW_OP_lit0;
    return threshold >= 0 && threshold < 16 ? threshold : -1;
}

/* GCC's rule where it aligns the stack for vectors and also needs a frame pointer. */
static bool is_realigned(const Dwarf_Op *cfa, size_t count, const struct register_location *fp)
{
    const Dwarf_Op *saved = fp->operations;
    return count == 2 && cfa[0].atom == DW_OP_breg6 && cfa[1].atom == DW_OP_deref &&
           (int64_t)cfa[0].number == (int32_t)cfa[0].number && fp->count == 2 &&
           saved[0].atom == DW_OP_call_frame_cfa && saved[1].atom == DW_OP_breg6 &&
           saved[1].number == 0;
}

static struct unwind_row simplify(Dwarf_Frame *rules, bool is_signal)
{
    const struct unwind_row too_odd = {.kind = RULE_COPY};
    struct register_location ip, fp, sp;
    Dwarf_Op *cfa;
    size_t count;
    int64_t offset;
    if (!find_location(rules, REGISTER_IP, &ip) || !find_location(rules, REGISTER_FP, &fp) ||
        !find_location(rules, REGISTER_SP, &sp))
        return too_odd;
    if (!ip.count)
        return (struct unwind_row){.kind = RULE_ROOT};
    if (dwarf_frame_cfa(rules, &cfa, &count) || !count)
        return too_odd;
    if (is_signal && count == 2 && cfa[0].atom == DW_OP_breg7 && cfa[0].number == SIGNAL_FRAME_SP)
        return (struct unwind_row){.kind = RULE_SIGNAL};

    bool sp_is_cfa = !sp.count || (sp.count == 2 && sp.operations[1].atom == DW_OP_stack_value);
    if (is_signal || !sp_is_cfa || !saved_near_cfa(&ip, &offset) || offset != -8)
        return too_odd;
    if (is_realigned(cfa, count, &fp))
        return (struct unwind_row){.kind = RULE_REALIGNED, .cfa_offset = (int32_t)cfa[0].number};
    struct unwind_row row = {0};
    if (fp.count) {
        if (!saved_near_cfa(&fp, &offset) || offset % 8 || offset >= 0 || offset / 8 < INT8_MIN)
            return too_odd;
        row.fp_slot = (int8_t)(offset / 8);
    }
    if (count == 1 && cfa[0].atom == DW_OP_bregx && cfa[0].number2 <= INT32_MAX &&
        (cfa[0].number == REGISTER_SP || cfa[0].number == REGISTER_FP)) {
        row.kind = cfa[0].number == REGISTER_SP ? RULE_FROM_SP : RULE_FROM_FP;
        row.cfa_offset = (int32_t)cfa[0].number2;
        return row;
    }
    row.kind = RULE_PLT;
    row.cfa_offset = plt_threshold(cfa, count);
    return row.cfa_offset < 0 ? too_odd : row;
}

bool cfi_covers_page(struct cfi *cfi, uint64_t address)
{
    enum {
        FUNCTION_ALIGNMENT = 16
    };
    for (uint64_t offset = 0; cfi->table && offset < PAGE_BYTES; offset += FUNCTION_ALIGNMENT) {
        Dwarf_Frame *rules = find_rules(cfi, address + offset);
        bool found = rules != NULL;
        free(rules);
        if (found)
            return true;
    }
    return false;
}

size_t cfi_page_rows(struct cfi *cfi, uint64_t address, struct unwind_row rows[ROWS_PER_BLOCK])
{
    size_t count = 0;
    bool any = false;
    for (uint64_t offset = 0; (cfi->table || cfi->derived || cfi->go) && offset < PAGE_BYTES &&
                              count < ROWS_PER_BLOCK;) {
        struct unwind_row row = {.kind = RULE_COPY};
        Dwarf_Addr end = 0;
        bool is_signal;
        Dwarf_Frame *rules = find_rules(cfi, address + offset);
        if (rules && dwarf_frame_info(rules, NULL, &end, &is_signal) == REGISTER_IP) {
            any = true;
            row = greenlet_is_root(cfi->greenlet, address + offset)
                      ? (struct unwind_row){.kind = RULE_ROOT}
                      : simplify(rules, is_signal);
        } else {
            any |= find_derived(cfi, address + offset, &row, &end);
        }
        if (count == ROWS_PER_BLOCK - 1) /* the last row stands for all that did not fit */
            row = (struct unwind_row){.kind = RULE_COPY};
        free(rules);
        row.offset = (uint16_t)offset;
        if (!count || !same_rule(rows[count - 1], row))
            rows[count++] = row;
        offset = end > address + offset ? end - address : offset + 1;
    }
    return any ? count : 0;
}
