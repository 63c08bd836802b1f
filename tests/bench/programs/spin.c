#include "spin.h"

#include <execinfo.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <x86intrin.h>

/* An interrupt takes microseconds. Shorter gaps come from whatever shares the core. */
#define SHORTEST_GAP_S 1e-6
#define LONGEST_INTERRUPT_S 100e-6
/* A whole number of ticks at 100, 250, 300 and 1000 Hz, but not of samples at 999 Hz. */
#define CYCLE_S 0.02
#define PHASES 400

struct clocks {
    double wall, cpu;
    long switches;
};

static struct {
    uint64_t start, last, end, shortest, longest, cycle; /* by the time stamp counter */
    uint64_t readings;
    double rate;
    struct {
        uint64_t gaps, taken;
    } phases[PHASES]; /* of the cycle, by where a gap starts */
    struct clocks at_long_gap;
} spell;

static double seconds_of(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double now(void)
{
    return seconds_of(CLOCK_MONOTONIC);
}

static double ticks_per_second(void)
{
    static double first_time;
    static uint64_t first_tick;
    if (!first_tick) {
        now(); /* The first call may fault. */
        first_time = now();
        first_tick = __rdtsc();
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
    return (__rdtsc() - first_tick) / (now() - first_time);
}

static struct clocks read_clocks(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct clocks){now(), seconds_of(CLOCK_THREAD_CPUTIME_ID),
                           usage.ru_nvcsw + usage.ru_nivcsw};
}

/* If a thread was never switched, the time that its CPU clock has missed was the hypervisor's. */
static uint64_t less_hypervisors(uint64_t gap)
{
    struct clocks then = spell.at_long_gap, clocks = spell.at_long_gap = read_clocks();
    double missed = (clocks.wall - then.wall - (clocks.cpu - then.cpu)) * spell.rate;
    spell.last = __rdtsc();
    if (clocks.switches != then.switches || missed < 0)
        return gap;
    return missed < (double)gap ? gap - (uint64_t)missed : 0;
}

void spell_start(double seconds)
{
    double rate = spell.rate = ticks_per_second();
    spell.shortest = SHORTEST_GAP_S * rate;
    spell.longest = LONGEST_INTERRUPT_S * rate;
    spell.cycle = CYCLE_S * rate;
    spell.readings = 0;
    memset(spell.phases, 0, sizeof(spell.phases));
    spell.at_long_gap = read_clocks();
    spell.start = spell.last = __rdtsc();
    spell.end = spell.start + (uint64_t)(seconds * rate);
}

__attribute__((always_inline)) static inline bool take_reading(void)
{
    uint64_t start = spell.last, gap = __rdtsc() - start;
    spell.last += gap;
    spell.readings++;
    if (gap > spell.shortest) {
        uint64_t phase = (start - spell.start) % spell.cycle * PHASES / spell.cycle;
        spell.phases[phase].gaps++;
        spell.phases[phase].taken += gap > spell.longest ? less_hypervisors(gap) : gap;
    }
    return spell.last < spell.end;
}

bool spell_goes_on(void)
{
    return take_reading();
}

/* A tick adds a gap in every cycle to those that a noisy machine has everywhere. */
static bool is_near_tick(int phase)
{
    uint64_t near = 0, all = 0, cycles = (spell.last - spell.start) / spell.cycle;
    for (int other = 0; other < PHASES; other++)
        all += spell.phases[other].gaps;
    for (int other = phase - 1; other <= phase + 1; other++)
        near += spell.phases[(other + PHASES) % PHASES].gaps;
    return near > 3 * all / PHASES + cycles / 2 + 1;
}

void spell_print(void)
{
    double length = (double)(spell.last - spell.start), taken = 0, away = 0;
    int phases_away = 0;
    for (int phase = 0; phase < PHASES; phase++) {
        taken += (double)spell.phases[phase].taken / length;
        if (!is_near_tick(phase)) {
            away += (double)spell.phases[phase].taken / length;
            phases_away++;
        }
    }
    printf("%.9f %.9f %f\n", taken, away * PHASES / phases_away,
           (double)spell.readings * spell.rate / length);
    fflush(stdout);
}

void spin(double seconds)
{
    spell_start(seconds);
    while (take_reading())
        continue;
    spell_print();
}

void compute(void)
{
    static volatile uint64_t sink;
    for (int i = 0; i < 500000; i++)
        sink = sink * 31 + 1;
}

int native_depth(void)
{
    void *frames[512];
    return backtrace(frames, 512);
}
