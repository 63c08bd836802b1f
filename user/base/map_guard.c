#include "base/map_guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/crash_guard.h"

/* Guards are used again and never freed, so that the handler can walk them without a lock. */
struct map_guard {
    struct map_guard *next;
    atomic_bool taken;
    atomic_bool tripped;
    atomic_uintptr_t start;
    atomic_size_t size;
};

static struct map_guard *_Atomic guards;
static _Thread_local struct map_guard *volatile opening;
static struct sigaction previous_action;
static size_t page_size;

static struct map_guard *guard_at(uintptr_t address)
{
    for (struct map_guard *guard = guards; guard; guard = guard->next)
        if (address - guard->start < guard->size)
            return guard;
    return opening;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    uintptr_t address = (uintptr_t)info->si_addr;
    struct map_guard *guard = info->si_code == BUS_ADRERR ? guard_at(address) : NULL;
    char *page = (char *)info->si_addr - address % page_size;
    if (guard && mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                     MAP_FAILED) {
        guard->tripped = true;
    } else {
        if (info->si_code > 0)
            crash_guard_escape(number);
        sigaction(number, &previous_action, NULL);
        (void)raise(number);
    }
    errno = saved_errno;
}

/* Checked each time, as a test harness puts its own handler back between tests. */
static void install_handler(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct sigaction current, action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    pthread_mutex_lock(&lock);
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction != on_bus_error) {
        page_size = (size_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &action, &previous_action);
    }
    pthread_mutex_unlock(&lock);
}

static struct map_guard *take_guard(void)
{
    for (struct map_guard *guard = guards; guard; guard = guard->next)
        if (!guard->taken && !atomic_exchange(&guard->taken, true))
            return guard;
    struct map_guard *guard = xcalloc(1, sizeof(*guard));
    guard->taken = true;
    guard->next = guards;
    while (!atomic_compare_exchange_weak(&guards, &guard->next, guard))
        continue;
    return guard;
}

struct map_guard *map_guard_begin(void)
{
    install_handler();
    struct map_guard *guard = take_guard();
    guard->tripped = false;
    opening = guard;
    return guard;
}

void map_guard_set(struct map_guard *guard, const void *start, size_t size)
{
    guard->start = (uintptr_t)start;
    guard->size = size;
    opening = NULL;
}

void map_guard_release(struct map_guard *guard)
{
    if (!guard)
        return;
    guard->size = 0;
    guard->taken = false;
}

bool map_guard_tripped(const struct map_guard *guard)
{
    return guard && guard->tripped;
}
