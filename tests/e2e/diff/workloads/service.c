/* Serves 200 requests a second, each in a set CPU time. After SIGUSR1, scoring takes 20% longer. */
#include <signal.h>
#include <stdio.h>

#include "spend.h"

enum {
    PERIOD_NS = 5000000,
    NS_PER_S = 1000000000,
    BATCH = 10000,
};

static volatile double sink;
static volatile sig_atomic_t is_deployed;

static void deploy(int signal)
{
    is_deployed = signal;
}

WHOLE static void parse(void)
{
    SPEND(0.0005, BATCH)
    {
        sink = sink * 0.25 + 1;
    }
}

WHOLE static void score(void)
{
    SPEND(is_deployed ? 0.0018 : 0.0015, BATCH)
    {
        sink = sink * 0.5 + 1; // @score
    }
}

int main(void)
{
    signal(SIGUSR1, deploy);
    puts("ready");
    fflush(stdout);
    struct timespec next;
    for (clock_gettime(CLOCK_MONOTONIC, &next);;) {
        parse();
        score();
        next.tv_sec += (next.tv_nsec + PERIOD_NS) / NS_PER_S;
        next.tv_nsec = (next.tv_nsec + PERIOD_NS) % NS_PER_S;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}
