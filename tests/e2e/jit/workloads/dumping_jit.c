/* A JIT whose code keeps no frame pointer, and that describes it in a jitdump. */
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spend.h"

enum {
    CODE_LOAD = 0,
    CODE_MOVE = 1,
    DEBUG_INFO = 2,
    UNWINDING_INFO = 4,
    LOOP = 4,
    EPILOGUE = 9,
    PAGE = 4096,
};

/* sub $24,%rsp; 1: dec %rdi; jnz 1b; add $24,%rsp; ret */
static const uint8_t countdown[] = {0x48, 0x83, 0xec, 0x18, 0x48, 0xff, 0xcf,
                                    0x75, 0xfb, 0x48, 0x83, 0xc4, 0x18, 0xc3};

// clang-format off
static const uint8_t eh_frame[] = {
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
    /* The code starts 16 + 32 bytes before this entry's address field. */
    20, 0, 0, 0, 28, 0, 0, 0, 0xd0, 0xff, 0xff, 0xff, sizeof(countdown), 0, 0, 0, 0,
    0x44, 0x0e, 32, 0x49, 0x0e, 8, 0,
    0, 0, 0, 0,
};
// clang-format on

static FILE *dump;

static void put(uint64_t number, size_t width)
{
    fwrite(&number, width, 1, dump);
}

static void begin(uint32_t type, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    put(type, 4);
    put(16 + size, 4);
    put((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, 8);
}

static void put_line(const uint8_t *address, uint32_t line, const char *file)
{
    put((uintptr_t)address, 8);
    put(line, 8);
    fwrite(file, strlen(file) + 1, 1, dump);
}

/* Its prologue is at `line`, its loop at the next and its epilogue at the one after. */
static void compile(uint8_t *code, const char *name, const char *file, uint32_t line)
{
    memcpy(code, countdown, sizeof(countdown));
    begin(DEBUG_INFO, 16 + 3 * (16 + strlen(file) + 1));
    put((uintptr_t)code, 8);
    put(3, 8);
    put_line(code, line, file);
    put_line(code + LOOP, line + 1, file);
    put_line(code + EPILOGUE, line + 2, file);

    begin(UNWINDING_INFO, 24 + sizeof(eh_frame) + 8);
    put(sizeof(eh_frame) + 8, 8);
    put(8, 8);
    put(0, 8);
    fwrite(eh_frame, sizeof(eh_frame), 1, dump);
    put(0, 8);

    begin(CODE_LOAD, 40 + strlen(name) + 1 + sizeof(countdown));
    const uint64_t body[] = {0, (uintptr_t)code, (uintptr_t)code, sizeof(countdown), line};
    fwrite(body, sizeof(body), 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(countdown, sizeof(countdown), 1, dump);
    fflush(dump);
}

static void move(const uint8_t *from, uint8_t *to, uint64_t index)
{
    memcpy(to, from, sizeof(countdown));
    const uint64_t body[] = {0,    (uintptr_t)to, (uintptr_t)from, (uintptr_t)to, sizeof(countdown),
                             index};
    begin(CODE_MOVE, sizeof(body));
    fwrite(body, sizeof(body), 1, dump);
    fflush(dump);
}

WHOLE static void run_code(const uint8_t *code)
{
    SPEND(0.3, 1)
    {
        ((void (*)(long))code)(1000000);
    }
}

/* Its argument is the source file that it claims to have compiled. */
int main(int argc, char **argv)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    uint8_t *code = mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || !dump || code == MAP_FAILED ||
        mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    const uint32_t header[10] = {0x4a695444, 1, sizeof(header), EM_X86_64, 0, (uint32_t)getpid()};
    fwrite(header, sizeof(header), 1, dump);

    compile(code, "first_script", argv[1], 1);
    run_code(code);
    move(code, code + PAGE, 1);
    run_code(code + PAGE);
    sleep(1); /* until the file is read again, the kernel counts samples under the old name */
    compile(code, "second_script", argv[1], 4);
    run_code(code);
    return 0;
}
