/*
 * Preloaded into jitline. With $KERNEL_RELEASE, the kernel goes by that name. With
 * $KERNEL_REFUSES, the sampler gets a first instruction that the real verifier rejects. With
 * $KERNEL_LACKS_SECCOMP, no filter loads.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define NEXT(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

int uname(struct utsname *name)
{
    const char *release = getenv("KERNEL_RELEASE");
    int result = NEXT(uname)(name);
    if (release) {
        snprintf(name->release, sizeof(name->release), "%s", release);
        snprintf(name->version, sizeof(name->version), "#1 SMP");
    }
    return result;
}

int seccomp_load(void *filter)
{
    return getenv("KERNEL_LACKS_SECCOMP") ? -EINVAL : NEXT(seccomp_load)(filter);
}

long syscall(long number, ...)
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);

    const union bpf_attr *load = words[1];
    if (number == SYS_bpf && (int)(long)words[0] == BPF_PROG_LOAD && getenv("KERNEL_REFUSES") &&
        load->prog_type == BPF_PROG_TYPE_PERF_EVENT)
        *(struct bpf_insn *)load->insns =
            (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_X, .src_reg = BPF_REG_9};
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
