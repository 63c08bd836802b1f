/* 2,000 threads that all wake at once, work a little, and sleep again. */
#include <pthread.h>
#include <time.h>

enum {
    THREADS = 2000,
    ROUNDS = 3,
    STACK_BYTES = 1 << 17,
};

static struct timespec start;

static void *work(void *unused)
{
    for (int round = 1; round <= ROUNDS; round++) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        struct timespec until = {start.tv_sec + round, start.tv_nsec};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    return unused;
}

int main(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], &attributes, work, NULL) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
