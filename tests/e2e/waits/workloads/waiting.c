/* Waits in known ways, and prints how long each took by its own clock, as JSON. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spend.h"

#define STEP WHOLE static void
#define PAGES 40000

static int requests[2], replies[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(long result)
{
    if (result < 0)
        exit(1);
}

/* Answers each request after that many milliseconds, holding the lock meanwhile if it is odd. */
static void *answer(void *unused)
{
    for (int delay; read(requests[0], &delay, sizeof(delay)) > 0;) {
        if (delay % 2) {
            pthread_mutex_lock(&lock);
            check(write(replies[1], "", 1));
        }
        if (delay)
            usleep(delay * 1000);
        if (delay % 2)
            pthread_mutex_unlock(&lock);
        else
            check(write(replies[1], "", 1));
    }
    return unused;
}

static void ask(int delay)
{
    check(write(requests[1], &delay, sizeof(delay)));
}

STEP sleeping(void)
{
    check(usleep(300000)); // @sleep
}

STEP locking(void)
{
    char byte;
    ask(301);
    check(read(replies[0], &byte, 1));
    check(pthread_mutex_lock(&lock)); // @lock
    pthread_mutex_unlock(&lock);
}

STEP chatting(void)
{
    char byte;
    for (double end = now() + 0.8; now() < end;) {
        ask(0);
        check(read(replies[0], &byte, 1)); // @short
    }
}

/* Straight after thousands of short waits of the same cause, so the kernel will not unwind it. */
STEP pausing(void)
{
    char byte;
    ask(400);
    check(read(replies[0], &byte, 1)); // @long
}

STEP touching(void)
{
    volatile char *memory =
        mmap(NULL, PAGES * 4096L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGES * 4096L, MADV_NOHUGEPAGE);
    for (long page = 0; page < PAGES; page++)
        memory[page * 4096] = 1; // @touch
    munmap((void *)memory, PAGES * 4096L);
}

STEP storing(void)
{
    static char block[1 << 20];
    int fd = open("stored", O_RDWR | O_CREAT, 0600);
    for (int i = 0; i < 20; i++) {
        check(write(fd, block, sizeof(block)));
        check(fsync(fd)); // @fsync
    }
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    volatile char *mapped = mmap(NULL, 20 * sizeof(block), PROT_READ, MAP_SHARED, fd, 0);
    madvise((void *)mapped, 20 * sizeof(block), MADV_RANDOM);
    for (size_t at = 0; at < 20 * sizeof(block); at += sizeof(block) / 4)
        block[0] = mapped[at]; // @major
}

static void time_step(const char *name, void (*step)(void))
{
    double start = now();
    step();
    printf("\"%s\": %f, ", name, now() - start);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    check(pipe(requests) | pipe(replies));
    pthread_create(&thread, NULL, answer, NULL);
    if (argc > 1 && strcmp(argv[1], "blocked") == 0) {
        puts("ready");
        fflush(stdout);
        check(usleep(100000000)); // @blocked
    }
    printf("{");
    time_step("sleeping", sleeping);
    time_step("locking", locking);
    time_step("chatting", chatting);
    time_step("pausing", pausing);
    time_step("touching", touching);
    time_step("storing", storing);
    printf("\"pages\": %d}\n", PAGES);
    return 0;
}
