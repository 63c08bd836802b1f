/* More threads than one CPU can serve, which work and sleep in turn. Prints their sleeps as JSON.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 20,
    ROUNDS = 20,
    WORK_US = 3000,
    SLEEP_US = 30000,
};

static atomic_long elapsed_us, sleeps;

static long microseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static long voluntary_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void *work_and_sleep(void *unused)
{
    for (long round = 1; round <= ROUNDS; round++) {
        while (microseconds(CLOCK_THREAD_CPUTIME_ID) < round * WORK_US)
            ;
        long start = microseconds(CLOCK_MONOTONIC), switches = voluntary_switches();
        usleep(SLEEP_US); // @sleep
        sleeps += voluntary_switches() - switches;
        elapsed_us += microseconds(CLOCK_MONOTONIC) - start;
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work_and_sleep, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("{\"asked\": %f, \"elapsed\": %f, \"sleeps\": %ld}\n", THREADS * ROUNDS * SLEEP_US / 1e6,
           (double)elapsed_us / 1e6, (long)sleeps);
}
