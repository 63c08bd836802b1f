/*
 * Works and sleeps in known patterns. Each worker prints when it began and ended each sleep, on the
 * monotonic clock, with the time at which the sleep was due to end.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 60,
    WORK_NS = 10000000,
    ROUND_NS = 2 * WORK_NS,
};

static long origin;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void work_until(long end)
{
    while (now() < end)
        ;
}

static void sleep_until(long end)
{
    struct timespec time = {end / 1000000000, end % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* Works for the first half of each round, and its rounds start `*delay` late. */
static void *alternate(void *delay)
{
    long sleeps[ROUNDS][3];
    for (long round = 0; round < ROUNDS; round++) {
        long start = origin + *(long *)delay + round * ROUND_NS;
        work_until(start + WORK_NS);
        sleeps[round][0] = now();
        sleep_until(sleeps[round][1] = start + ROUND_NS);
        sleeps[round][2] = now();
    }
    for (long round = 0; round < ROUNDS; round++)
        dprintf(STDOUT_FILENO, "%d %d %ld %ld %ld\n", getpid(), gettid(), sleeps[round][0],
                sleeps[round][1], sleeps[round][2]);
    return NULL;
}

static void alternate_in_two(const char *workers, long delay)
{
    pthread_t thread;
    origin = now();
    if (strcmp(workers, "threads") == 0) {
        pthread_create(&thread, NULL, alternate, &delay);
        alternate(&(long){0});
        pthread_join(thread, NULL);
    } else {
        alternate(fork() ? &(long){0} : &delay);
        wait(NULL);
    }
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* Starts and awaits threads and processes, and children whose exit is long. It never sleeps. */
static void churn(void)
{
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
        if (!fork()) {
            if (i % 100 == 0)
                (void)mmap(NULL, 200 << 20, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
            _exit(0);
        }
        wait(NULL);
    }
}

static void *execute(void *command)
{
    usleep(200000);
    execvp(*(char **)command, command);
    exit(1);
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

static void start_sleepers(int count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (pthread_t thread; count--;)
        if (pthread_create(&thread, &small, sleep_for_good, NULL))
            exit(1);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    prctl(PR_SET_TIMERSLACK, 1);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (argc == 3 && strcmp(argv[1], "together") == 0) {
        alternate_in_two(argv[2], 0);
    } else if (argc == 3 && strcmp(argv[1], "in-turn") == 0) {
        alternate_in_two(argv[2], WORK_NS);
    } else if (argc == 2 && strcmp(argv[1], "churn") == 0) {
        churn();
        usleep(300000);
    } else if (argc > 2 && strcmp(argv[1], "exec-in-thread") == 0) {
        pthread_create(&thread, NULL, execute, argv + 2);
        pause();
    } else if (argc == 4 && strcmp(argv[1], "stay") == 0) {
        start_sleepers(atoi(argv[2]));
        dprintf(STDOUT_FILENO, "ready\n");
        if (strcmp(argv[3], "busy") == 0)
            work_until(now() + 600 * 1000000000L);
        pause();
    }
    return 0;
}
