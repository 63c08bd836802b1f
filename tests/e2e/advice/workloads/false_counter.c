/*
 * Preloaded, it stands in for a hardware counter of cache misses, which virtual machines seldom
 * have. $MISSES is "many" for one a nanosecond, "none", or "absent" for a machine without one.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, ...)
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);

    struct perf_event_attr *event = words[0];
    const char *misses = getenv("MISSES");
    if (number == SYS_perf_event_open && misses && event->type == PERF_TYPE_HARDWARE) {
        if (strcmp(misses, "absent") == 0) {
            errno = ENOENT;
            return -1;
        }
        event->type = PERF_TYPE_SOFTWARE;
        event->config = strcmp(misses, "many") ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
    }
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
