/*
 * ping_pong CPU: two processes on that CPU pass a byte to and fro through pipes.
 * For each number of seconds on stdin, they play that long and print round trips a second.
 */
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void pin(const char *cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(strtol(cpu, NULL, 10), &set);
    if (sched_setaffinity(0, sizeof(set), &set))
        err(1, "cannot move to CPU %s", cpu);
}

static double play(int out, int in, double seconds)
{
    char ball = 0;
    long trips = 0;
    double start = now();
    for (; trips % 64 || now() - start < seconds; trips++)
        if (write(out, &ball, 1) != 1 || read(in, &ball, 1) != 1)
            errx(1, "the other process has gone");
    return trips / (now() - start);
}

int main(int argc, char **argv)
{
    int there[2], back[2];
    if (argc != 2)
        errx(2, "usage: ping_pong CPU");
    pin(argv[1]);
    pid_t child = pipe(there) || pipe(back) ? -1 : fork();
    if (child < 0)
        err(1, "cannot start the other process");
    close(child ? back[1] : there[1]);
    if (!child) {
        for (char ball; read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1;)
            continue;
        return 0;
    }
    setlinebuf(stdout);
    puts("ready");
    for (char line[64]; fgets(line, sizeof(line), stdin);)
        printf("%f\n", play(there[1], back[0], strtod(line, NULL)));
    return 0;
}
