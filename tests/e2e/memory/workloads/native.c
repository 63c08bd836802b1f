/* Allocates from C: small blocks, a block that realloc() moves, and a mapping that is populated. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MB 1000000UL

void *volatile last;

static void *churn(void *unused)
{
    for (int i = 0; i < 30; i++) {
        char *volatile block = malloc(40 * MB); // @churn
        memset(block, 1, 40 * MB);
        free(block);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    for (size_t i = 0; i < 60 * MB / 1000; i++) {
        char *volatile small = malloc(1000 - sizeof(size_t)); // @small
        small[0] = 1;
    }
    char *grown = NULL;
    for (size_t size = 0; size < 90 * MB; size += MB) {
        char *volatile moved = realloc(grown, size + MB); // @realloc
        if (!moved)
            abort();
        grown = moved;
        memset(grown + size, 1, MB);
    }
    pthread_join(thread, NULL);
    last = grown;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    last = mmap(NULL, 50 * MB, PROT_READ | PROT_WRITE, flags, -1, 0); // @populated
    return 0;
}
