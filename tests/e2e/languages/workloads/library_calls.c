/* Works inside the C library, in a second thread, until it is killed. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "spend.h"

static char text[64];

WHOLE static void call_library(int number)
{
    snprintf(text, sizeof(text), "%.17g", number / 7.0); // @format
    void *volatile block = malloc((size_t)number % 500);
    free(block);
}

WHOLE static void *work(void *nothing)
{
    SPEND(600, 10000)
    {
        call_library(repeat);
    }
    return nothing;
}

int main(void)
{
    pthread_t thread;
    puts("ready");
    fflush(stdout);
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
