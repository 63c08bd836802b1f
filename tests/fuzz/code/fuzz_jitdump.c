/* A jitdump that is read in two halves, and the objects made of its functions. */
#include <elf.h>
#include <unistd.h>

#include "base/containers.h"
#include "code/jit/jitdump.h"
#include "objects.h"

#define START 0x7f0000001000
#define MOVED 0x7f0000002000
#define MARK_OF_V8 0xdeadbeef

static void look_up(const struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
    const struct jitdump_entry *entry = jitdump_find(dump, address, time_ns);
    if (!entry)
        return;
    REQUIRE(address - entry->start < entry->size);
    size_t size;
    void *image = jitdump_image(dump, entry, &size);
    if (image)
        examine_object(image, size);
    free(image);
}

void fuzz(struct input input)
{
    struct input half = take_bytes(&input, input.size / 2);
    int fd = file_of(half);
    struct jitdump *dump = jitdump_new(fd);
    jitdump_refresh(dump, 1000);
    REQUIRE(pwrite(fd, input.bytes, input.size, (off_t)half.size) == (ssize_t)input.size);
    jitdump_refresh(dump, 2000);
    look_up(dump, START, 2000);
    look_up(dump, MOVED, 0);
    jitdump_free(dump);
}

static void put_record(uint8_t **dump, uint32_t type, uint8_t **body)
{
    put(dump, (const uint32_t[]){type, 16 + arrlenu(*body), 100, 0}, 16);
    put(dump, *body, arrlenu(*body));
    arrfree(*body);
}

static void add_dump(uint32_t mark, uint64_t bias)
{
    static const char name[] = "JS:*f /a.js:6:1", file[] = "/a.js";
    /* push %rbp; mov %rsp,%rbp; a loop; pop %rbp; ret */
    static const uint8_t code[16] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3};
    /* A common entry, one for the code just before it, the end, and a stand-in for the index. */
    static const char frames[] =
        "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
        "\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x10\0\0\0\0\x41\x0e\x10\x86\2\0\0"
        "\0\0\0\0\1\0\0";
    uint8_t *dump = NULL, *body = NULL;
    put(&dump, (const uint32_t[10]){0x4a695444, 1, 40, EM_X86_64, mark}, 40);
    put(&body, (const uint64_t[]){START, 2}, 16);
    for (uint64_t i = 0; i < 2; i++) {
        put(&body, (const uint64_t[]){START + bias + 4 * i, 7 + i}, 16);
        put(&body, file, sizeof(file));
    }
    put_record(&dump, 2, &body);
    put(&body, (const uint64_t[]){sizeof(frames), 4, 0}, 24);
    put(&body, frames, sizeof(frames));
    put_record(&dump, 4, &body);
    put(&body, (const uint64_t[]){0, START, START, sizeof(code), 1}, 40);
    put(&body, name, sizeof(name));
    put(&body, code, sizeof(code));
    put_record(&dump, 0, &body);
    put(&body, (const uint64_t[]){0, MOVED, START, MOVED, sizeof(code), 1}, 48);
    put_record(&dump, 1, &body);
    add_seed(dump, arrlenu(dump));
    arrfree(dump);
}

void make_seeds(void)
{
    add_dump(0, 0);
    add_dump(MARK_OF_V8, sizeof(Elf64_Ehdr));
}
