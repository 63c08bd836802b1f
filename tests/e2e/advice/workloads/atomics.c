/* Atomic operations on one word, which never leaves the cache. */
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void count(atomic_long *word)
{
    for (long i = 0; i < 1000000; i++) {
        atomic_fetch_add(word, 1);
        atomic_exchange(word, i);
    }
}

int main(void)
{
    atomic_long *word = calloc(1, sizeof(*word));
    if (!word)
        return 1;
    while (clock() < CLOCKS_PER_SEC / 2)
        count(word);
    free(word);
    return 0;
}
