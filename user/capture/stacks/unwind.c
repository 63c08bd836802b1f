#include "capture/stacks/unwind.h"

#include "code/x86/calls.h"
#include "process/locate.h"

#define SEARCHED_WORDS 3

enum fallback unwind_fallback(struct site site)
{
    struct module *module = site.module;
    if (!module)
        return FALLBACK_FRAME_POINTER;
    if (module->is_cpythons)
        return FALLBACK_SEARCH;
    if (module->kind == MODULE_PERF_MAP_ENTRY)
        return module->keeps_no_frame_pointer ? FALLBACK_NONE : FALLBACK_FRAME_POINTER;
    /* What LLVM registers is relocatable. What a jitdump lists keeps frame pointers, or rules. */
    if (!module->cfi || module->elf->header.e_type == ET_REL)
        return FALLBACK_NONE;
    /* Whole pages without it are made by another tool chain, such as Go's or V8's. */
    if (module_covers_page(module, site.address & -PAGE_BYTES))
        return FALLBACK_SEARCH;
    return crash_cause(&module->unwinding_crash) ? FALLBACK_NONE : FALLBACK_FRAME_POINTER;
}

static bool read_word(const struct unwind_input *input, uint64_t address, __u64 *word)
{
    return input->stack.read(input->stack.context, address, word, sizeof(*word));
}

static bool is_return_address(const struct unwind_input *input, uint64_t address)
{
    const struct mapping *mapping;
    struct site site = process_locate(input->process, address - 1, input->time_ns, &mapping);
    size_t available = 0;
    const uint8_t *code =
        site.module && site.module->elf
            ? elf_file_bytes_at(site.module->elf, site.address + 1 - LONGEST_CALL, &available)
            : NULL;
    return code && available >= LONGEST_CALL && code_ends_with_call(code);
}

static enum cfi_result step_by_frame_pointer(const struct unwind_input *input,
                                             struct cfi_frame *frame, bool was_guessed)
{
    __u64 *value = frame->registers.value;
    uint64_t fp = value[REGISTER_FP];
    if (!(frame->known >> REGISTER_FP & 1) || !plausible_frame_pointer(fp, value[REGISTER_SP]))
        return was_guessed && !fp ? CFI_ROOT : CFI_NO_RULE;
    if (!read_word(input, fp, &value[REGISTER_FP]) ||
        !read_word(input, fp + 8, &value[REGISTER_IP]))
        return CFI_NO_RULE;
    value[REGISTER_SP] = fp + 16;
    frame->known = 1U << REGISTER_FP | 1U << REGISTER_SP | 1U << REGISTER_IP;
    frame->exact = false;
    return CFI_STEPPED;
}

/* The ABI aligns the stack at each call, which rules out every other word. */
static enum cfi_result step_by_search(const struct unwind_input *input, struct cfi_frame *frame)
{
    __u64 *value = frame->registers.value;
    uint64_t sp = value[REGISTER_SP];
    for (uint64_t slot = sp | 8; slot < sp + SEARCHED_WORDS * sizeof(uint64_t); slot += 16) {
        __u64 word;
        if (read_word(input, slot, &word) && is_return_address(input, word)) {
            if (value[REGISTER_FP] == slot - 8)
                read_word(input, slot - 8, &value[REGISTER_FP]);
            value[REGISTER_IP] = word;
            value[REGISTER_SP] = slot + 8;
            frame->exact = false;
            return CFI_STEPPED;
        }
    }
    return step_by_frame_pointer(input, frame, false);
}

static enum cfi_result step(const struct unwind_input *input, struct site site,
                            struct cfi_frame *frame, bool *guessed)
{
    bool was_guessed = *guessed;
    *guessed = false;
    if (stack_is_empty(frame->registers.value[REGISTER_SP], input->first_sp))
        return CFI_ROOT;
    if (site.module && site.module->cfi) {
        site.module->touched = true;
        enum cfi_result result = module_step(site.module, site.address, frame, &input->stack);
        if (result != CFI_NO_RULE)
            return result;
    }
    switch (unwind_fallback(site)) {
    case FALLBACK_FRAME_POINTER:
        *guessed = true;
        return step_by_frame_pointer(input, frame, was_guessed);
    case FALLBACK_SEARCH:
        return step_by_search(input, frame);
    default:
        return CFI_NO_RULE;
    }
}

enum stack_cut unwind_copy(const struct unwind_input *input,
                           struct native_frame frames[MAX_NATIVE_FRAMES], size_t *count)
{
    struct cfi_frame frame = {input->registers, input->known, !input->in_system_call};
    bool guessed = false;
    for (*count = 0; *count < MAX_NATIVE_FRAMES;) {
        const struct mapping *mapping;
        uint64_t address = frame.registers.value[REGISTER_IP] - !frame.exact;
        struct site site = process_locate(input->process, address, input->time_ns, &mapping);
        if (mapping || !*count)
            frames[(*count)++] = (struct native_frame){address, frame.registers.value[REGISTER_SP]};
        if (!mapping)
            return CUT_NO_RULE;
        if (input->listener.met)
            input->listener.met(input->listener.context, address, mapping, site);

        enum cfi_result result = step(input, site, &frame, &guessed);
        if (result != CFI_STEPPED)
            return result == CFI_ROOT      ? CUT_NONE
                   : result == CFI_NO_RULE ? CUT_NO_RULE
                                           : CUT_UNREADABLE;
    }
    return CUT_TOO_DEEP;
}
