/* Many threads that wait, more that spin than there are CPUs, and some that keep waking. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t started;

static __attribute__((noinline)) void *park(void *unused)
{
    pthread_barrier_wait(&started);
    for (;;)
        pause();
    return unused;
}

static __attribute__((noinline)) void *spin(void *unused)
{
    pthread_barrier_wait(&started);
    for (;;)
        __asm__ volatile("");
    return unused;
}

static __attribute__((noinline)) void *flicker(void *unused)
{
    pthread_barrier_wait(&started);
    for (;;)
        usleep(20);
    return unused;
}

/* The arguments say how many of each. */
int main(int count, char **arguments)
{
    void *(*const bodies[])(void *) = {park, spin, flicker};
    long numbers[3] = {0};
    for (int i = 1; i < count && i <= 3; i++)
        numbers[i - 1] = strtol(arguments[i], NULL, 10);
    pthread_barrier_init(&started, NULL, (unsigned)(numbers[0] + numbers[1] + numbers[2] + 1));
    for (int kind = 0; kind < 3; kind++) {
        pthread_t thread;
        for (long i = 0; i < numbers[kind]; i++)
            pthread_create(&thread, NULL, bodies[kind], NULL);
    }
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    return getchar();
}
