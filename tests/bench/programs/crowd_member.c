/* Works for ever at changing depths, and counts its rounds in one slot of a shared file. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    FILE_BYTES = 1 << 16,
    SLOT_WORDS = 8, /* a cache line */
    DEPTHS = 12,
};

static volatile uint64_t sink;

__attribute__((noinline)) static void descend(uint64_t depth)
{
    if (depth)
        descend(depth - 1);
    for (int i = 0; i < 1000; i++)
        sink = sink * 31 + depth;
}

int main(int argc, char **argv)
{
    int fd = argc == 3 ? open(argv[1], O_RDWR) : -1;
    volatile uint64_t *counts = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (argc != 3 || counts == MAP_FAILED)
        return 1;
    for (counts += SLOT_WORDS * strtol(argv[2], NULL, 10);; ++*counts)
        descend(*counts % DEPTHS);
}
