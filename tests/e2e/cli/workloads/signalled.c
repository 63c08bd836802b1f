/*
 * Prints the number and value of each signal that it gets, as soon as it gets it. The last
 * real-time signal ends it. With an argument, it first moves to a process group of its own.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (argc > 1)
        setpgid(0, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (siginfo_t info; sigwaitinfo(&all, &info) != SIGRTMAX;)
        printf("%d %d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
    return 7;
}
