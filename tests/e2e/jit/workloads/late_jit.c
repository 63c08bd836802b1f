/* A JIT that runs its code from a file in memory, as .NET does, and names it only as it exits. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spend.h"

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t countdown[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                    0xcf, 0x75, 0xfb, 0x5d, 0xc3};

int main(void)
{
    int file = memfd_create("doublemapper", 0);
    if (write(file, countdown, sizeof(countdown)) < 0)
        return 1;
    void *code = mmap(NULL, sizeof(countdown), PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    SPEND(2.5, 1)
    {
        ((void (*)(long))code)(1000000);
    }
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    return !map || fprintf(map, "%" PRIxPTR " b named at exit\n", (uintptr_t)code) < 0 ||
           fclose(map);
}
