/*
 * Says whether live code objects fit texts.
 *     python_fit BINARY PID
 * Each line of input is: the addresses of the code and its table of lines, its first line, its
 * name, and a file. Each answer is "fits" or "differs".
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "code/cpython/binary.h"
#include "code/cpython/fit.h"
#include "code/cpython/objects.h"
#include "host/procfs.h"

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    return pread(*(int *)context, buffer, size, (off_t)address) == (ssize_t)size;
}

static bool fits(const struct cpython_interpreter *interpreter, char *request)
{
    uint64_t code = strtoull(request, &request, 10), lines = strtoull(request, &request, 10);
    struct cpython_body body = {.first_line = (uint32_t)strtoul(request, &request, 10)};
    strsep(&request, "\t");
    body.name = xstrdup(strsep(&request, "\t"));
    size_t size = 0;
    uint8_t *table = cpython_read_bytes(interpreter, lines, &size);
    for (size_t i = 0; table && i < size; i++)
        arrput(body.table, table[i]);
    free(table);
    cpython_body_read(interpreter, code, &body);

    char *bytes = slurp_at(AT_FDCWD, strsep(&request, "\n"), 1 << 24, &size);
    struct source_lines text = source_lines_of(bytes, size);
    bool result = body.is_whole && cpython_fits(&body, interpreter->version, &text);
    source_lines_clear(&text);
    free(bytes);
    cpython_body_clear(&body);
    return result;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    const struct cpython_binary *binary =
        cpython_binary_new(elf_file_map(open(arguments[1], O_RDONLY), "", NULL));
    int memory = procfs_open((int)strtol(arguments[2], NULL, 10), "mem");
    struct cpython_interpreter interpreter = {&binary->version, 0, {read_memory, &memory}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char request[8192]; fgets(request, sizeof(request), stdin);)
        puts(fits(&interpreter, request) ? "fits" : "differs");
    return 0;
}
