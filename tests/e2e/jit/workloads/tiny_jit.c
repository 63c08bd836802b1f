/* A JIT that describes its code in a perf map, in all the untidy ways that real ones do. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spend.h"

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t countdown[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                    0xcf, 0x75, 0xfb, 0x5d, 0xc3};

WHOLE static void run_code(uint8_t *code)
{
    memcpy(code, countdown, sizeof(countdown));
    SPEND(0.3, 1)
    {
        ((void (*)(long))code)(1000000);
    }
}

/* A perf map has no times, so a profiler needs a pause to tell before from after. */
static void let_the_map_be_read(void)
{
    sleep(2);
}

int main(void)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || code == MAP_FAILED)
        return 1;
    setbuf(map, NULL);
    uintptr_t address = (uintptr_t)code;

    fprintf(map, "%" PRIxPTR " b first tenant\n", address);
    fprintf(map, "0x%" PRIxPTR " 0xb with a prefix\n", address + 64);
    fprintf(map, "%" PRIxPTR " b written in", address + 128);
    run_code(code);
    run_code(code + 64);
    let_the_map_be_read();

    fprintf(map, " two halves\n%" PRIxPTR " b second tenant\n", address);
    run_code(code + 128);
    run_code(code);
    let_the_map_be_read();
    return unlink(path);
}
