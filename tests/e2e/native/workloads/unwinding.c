/* Spends the given CPU seconds in each kind of frame that is hard to unwind. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spend.h"

static double seconds;
static volatile double sink = 1;

WHOLE static void spin(void)
{
    SPEND(seconds, 100000)
    {
        sink = sink * 0.5 + 1;
    }
}

WHOLE static void through_libm(void)
{
    SPEND(seconds, 10000)
    {
        sink = sin(sink + 1.5); // @libm
    }
}

/* labs() is so short that the stub in front of it takes a good part of the time. */
WHOLE static void through_plt(void)
{
    SPEND(seconds, 100000)
    {
        sink = (double)labs(repeat);
    }
}

WHOLE static void through_vdso(void)
{
    struct timespec now;
    SPEND(seconds, 10000)
    {
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

WHOLE static void through_kernel(void)
{
    static char buffer[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    SPEND(seconds, 10)
    {
        sink = (double)read(zero, buffer, sizeof(buffer)); // @read
    }
    close(zero);
}

WHOLE static void handler(int number)
{
    (void)number;
    spin();
}

WHOLE static void through_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

/* A frame of variable size can be unwound only through the frame pointer. */
WHOLE static void through_recursion(int depth)
{
    volatile char padding[depth + 1];
    padding[0] = 1;
    if (depth)
        through_recursion(depth - 1);
    else
        spin();
    sink = padding[0];
}

WHOLE static void *in_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    spin();
    return unused;
}

WHOLE static void in_child(void)
{
    spin();
    _exit(0);
}

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
    through_libm();
    through_plt();
    through_vdso();
    through_kernel();
    through_signal();
    through_recursion(40);

    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        in_child();
    wait(NULL);
    return 0;
}
