/* All that the unwinders know of the processor: x86-64. */
#pragma once

#include <linux/types.h>

/* By DWARF number. */
enum {
    REGISTER_AX,
    REGISTER_DX,
    REGISTER_CX,
    REGISTER_BX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_IP = 16,
    REGISTER_COUNT,
};

struct registers {
    __u64 value[REGISTER_COUNT];
};

#define PAGE_BYTES 4096ULL
#define RED_ZONE_BYTES 128
#define USER_ADDRESS_LIMIT (1ULL << 56)

/* Where a signal's trampoline finds the interrupted registers, from its stack pointer. */
#define SIGNAL_FRAME_FP 120
#define SIGNAL_FRAME_SP 160
#define SIGNAL_FRAME_IP 168

#ifdef __bpf__

static inline bool regs_in_user_mode(const struct pt_regs *regs)
{
    return (regs->cs & 3) != 0;
}

static inline bool regs_are_32_bit(const struct pt_regs *regs)
{
    return (regs->cs & 0xffff) == 0x23;
}

/* The system call that a thread in the kernel is making, or a negative number. */
static inline __s64 regs_system_call(const struct pt_regs *regs)
{
    return (__s64)regs->orig_ax;
}

static inline void regs_first_arguments(const struct pt_regs *regs, __u64 arguments[4])
{
    arguments[0] = regs->di;
    arguments[1] = regs->si;
    arguments[2] = regs->dx;
    arguments[3] = regs->r10;
}

static inline void regs_by_dwarf_number(const struct pt_regs *regs, struct registers *out)
{
    *out = (struct registers){{regs->ax, regs->dx, regs->cx, regs->bx, regs->si, regs->di, regs->bp,
                               regs->sp, regs->r8, regs->r9, regs->r10, regs->r11, regs->r12,
                               regs->r13, regs->r14, regs->r15, regs->ip}};
}

#endif
