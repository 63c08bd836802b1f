/*
 * empty_sampler HZ [TID]: the least that a BPF sampler can cost. It opens jitline's own timer on
 * each CPU, or on that thread, with a program that does nothing, until a signal ends it.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "broker/perf_events.h"

int main(int argc, char **argv)
{
    long hz = argc >= 2 ? strtol(argv[1], NULL, 10) : 0;
    if (hz <= 0)
        errx(2, "usage: empty_sampler HZ [TID]");
    const struct bpf_insn return_zero[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int program =
        bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "empty", "Dual BSD/GPL", return_zero, 2, NULL);
    if (program < 0)
        err(1, "cannot load the program");

    int tid = argc > 2 ? (int)strtol(argv[2], NULL, 10) : -1;
    for (int cpu = 0; cpu < (tid < 0 ? sysconf(_SC_NPROCESSORS_CONF) : 1); cpu++) {
        struct perf_event_attr attributes = perf_event_describe(SAMPLED_CPU_TIME, 1000000000 / hz);
        int event = perf_event_open(&attributes, tid, tid < 0 ? cpu : -1, NULL);
        if (event < 0 && errno == ENODEV) /* offline */
            continue;
        if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) ||
            ioctl(event, PERF_EVENT_IOC_ENABLE, 0))
            err(1, "cannot sample CPU %d", cpu);
    }
    puts("ready");
    fflush(stdout);
    pause();
    return 0;
}
