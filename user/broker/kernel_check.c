#include "broker/kernel_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers.h"

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

static unsigned long parse_version(const char *text)
{
    unsigned long parts[3] = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *end;
        parts[i] = strtoul(text, &end, 10);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return VERSION(parts[0], parts[1], parts[2] < 1000 ? parts[2] : 999);
}

int kernel_check_bpf(const char *release, const char *version, struct error *err)
{
    /*
     * From 5.19, hardened usercopy takes a lock when user memory is read, and an interrupt that
     * does so while it is held hangs the host. Trying is the only way to probe for that. The fix,
     * "mm: Fix copy_from_user_nofault()", is in 6.1.36, 6.3.10 and 6.4.
     */
    static const unsigned long unsafe[][2] = {
        {VERSION(5, 19, 0), VERSION(6, 1, 36)},
        {VERSION(6, 2, 0), VERSION(6, 3, 10)},
    };
    /* Debian's release always ends in .0; the real one is in its version. */
    const char *debian = strstr(version, "Debian ");
    unsigned long running = parse_version(debian ? debian + strlen("Debian ") : release);
    if (running < VERSION(5, 17, 0)) {
        error_set(err, "kernel %s is too old for jitline's BPF program", release);
        return error_remedy(err, "It needs Linux 5.17 or later.");
    }
    for (size_t i = 0; i < COUNT_OF(unsafe); i++) {
        if (running >= unsafe[i][0] && running < unsafe[i][1]) {
            error_set(err, "kernel %s can lock up when BPF reads a process's memory", release);
            return error_remedy(err, "Update to Linux 6.1.36, 6.3.10, 6.4 or later.");
        }
    }
    return 0;
}
