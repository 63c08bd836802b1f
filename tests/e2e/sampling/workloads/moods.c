/* Works calmly until a line comes. Then it does as its argument says, and prints that CPU time. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spend.h"

#define BRIEF_S 0.0001 /* shorter than a period, so a timer of its own would never fire */
#define ROUNDS 5000
#define DOZERS 1000

static volatile double sink;
static volatile int is_told;
static long *spent_ns;
static sem_t chores;

static inline __attribute__((always_inline)) void work(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (int i = 0; i < 2000; i++)
            sink = sink * 0.5 + 1;
}

WHOLE static void briefly(void)
{
    work(BRIEF_S);
}

static void *do_chore(void *unused)
{
    double before = thread_seconds();
    briefly();
    __atomic_fetch_add(spent_ns, (long)(1e9 * (thread_seconds() - before)), __ATOMIC_RELAXED);
    return unused;
}

static void *doze(void *unused)
{
    sem_wait(&chores);
    do_chore(NULL);
    pause();
    return unused;
}

WHOLE static void *calmly(void *unused)
{
    while (!is_told)
        work(0.01);
    return unused;
}

static void start_thread_and_wait(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, do_chore, NULL);
    pthread_join(thread, NULL);
}

static void fork_and_wait(void)
{
    if (!fork())
        _exit(do_chore(NULL) != NULL);
    wait(NULL);
}

int main(int argc, char **argv)
{
    const char *mood = argc > 1 ? argv[1] : "";
    spent_ns = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_t calm, dozer;
    int dozer_count = strcmp(mood, "dozers") == 0 ? DOZERS : 0;
    sem_init(&chores, 0, 0);
    for (int i = 0; i < dozer_count; i++)
        pthread_create(&dozer, NULL, doze, NULL);
    pthread_create(&calm, NULL, calmly, NULL);
    puts("ready");
    fflush(stdout);
    getchar();
    is_told = 1;
    pthread_join(calm, NULL);

    prctl(PR_SET_TIMERSLACK, 1); /* or its sleeps would end in step with the samples */
    for (int i = 0; i < dozer_count; i++) {
        sem_post(&chores);
        usleep(400 + i % 250);
    }
    for (int i = 0; !dozer_count && i < ROUNDS; i++) {
        (strcmp(mood, "forks") == 0 ? fork_and_wait : start_thread_and_wait)();
        work(1e-6 * (i * 97 % 250)); /* to keep out of step with the samples */
    }
    printf("%f\n", (double)*spent_ns / 1e9);
    return 0;
}
