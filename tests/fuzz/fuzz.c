/* `fuzz_NAME --seeds DIRECTORY SAMPLES` writes a target's seeds. Other arguments are libFuzzer's.
 */
#include "fuzz.h"

#include <elf.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"

static const char *seed_directory, *sample_directory;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    json_object_seed(1);
    if (*argc != 4 || strcmp((*argv)[1], "--seeds") != 0)
        return 0;
    seed_directory = (*argv)[2];
    sample_directory = (*argv)[3];
    make_seeds();
    exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz((struct input){bytes, size});
    return 0;
}

void broken_promise(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void add_seed(const void *bytes, size_t size)
{
    static int count;
    char *path = xasprintf("%s/%03d", seed_directory, count++);
    FILE *file = fopen(path, "w");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    free(path);
}

void add_text_seed(const char *text)
{
    add_seed(text, strlen(text));
}

void put(uint8_t **bytes, const void *data, size_t size)
{
    if (size)
        memcpy(arraddnptr(*bytes, size), data, size);
}

uint8_t *read_sample(const char *name)
{
    size_t size;
    char *path = xasprintf("%s/%s", sample_directory, name);
    char *contents = slurp_at(AT_FDCWD, path, 1 << 20, &size);
    REQUIRE(contents && size);
    uint8_t *bytes = NULL;
    put(&bytes, contents, size);
    free(contents);
    free(path);
    return bytes;
}

void load_sections(uint8_t *object, uint64_t address)
{
    const Elf64_Ehdr *header = (Elf64_Ehdr *)object;
    Elf64_Shdr *sections = (Elf64_Shdr *)(object + header->e_shoff);
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_flags & SHF_ALLOC)
            sections[i].sh_addr = address + sections[i].sh_offset;
    }
}

struct input take_bytes(struct input *input, size_t size)
{
    struct input taken = {input->bytes, size < input->size ? size : input->size};
    input->bytes += taken.size;
    input->size -= taken.size;
    return taken;
}

uint64_t take_number(struct input *input, size_t width)
{
    uint64_t number = 0;
    struct input taken = take_bytes(input, width);
    memcpy(&number, taken.bytes, taken.size);
    return number;
}

char *take_text(struct input *input)
{
    char *text = xstrndup((const char *)input->bytes, input->size);
    take_bytes(input, strlen(text) + 1);
    return text;
}

int file_of(struct input contents)
{
    int fd = memfd_create("input", 0);
    REQUIRE(pwrite(fd, contents.bytes, contents.size, 0) == (ssize_t)contents.size);
    return fd;
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct input *contents = context;
    uint64_t offset = address - MEMORY_BASE;
    if (offset > contents->size || size > contents->size - offset)
        return false;
    memcpy(buffer, contents->bytes + offset, size);
    return true;
}

struct memory_reader memory_of(struct input *contents)
{
    return (struct memory_reader){read_memory, contents};
}

void use_bytes(const void *bytes, size_t size)
{
    static void *volatile copy;
    copy = bytes ? xmemdup(bytes, size) : NULL;
    free(copy);
}

void use_text(const char *text)
{
    use_bytes(text, text ? strlen(text) : 0);
}
