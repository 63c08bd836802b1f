#include "process/python.h"

#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"
#include "broker/client.h"
#include "code/cpython/objects.h"

#define LARGEST_ENVIRONMENT (1 << 20)

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct python *python = context;
    return address < USER_ADDRESS_LIMIT &&
           pread(python->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

struct cpython_interpreter python_interpreter(struct python *python)
{
    return (struct cpython_interpreter){&python->version, python->runtime, {read_memory, python}};
}

/* Reading an address that is not mapped is an error, unless there is no address space any more. */
bool python_is_alive(const struct python *python)
{
    char byte;
    return python->memory >= 0 && pread(python->memory, &byte, 1, 0) != 0;
}

struct python *python_use(struct python *python)
{
    if (python)
        python->users++;
    return python;
}

void python_release(struct python *python)
{
    if (!python || --python->users > 0)
        return;
    if (python->memory >= 0)
        close(python->memory);
    cpython_cells_free(python->cells);
    free(python->command);
    free(python);
}

char *python_variable(const struct python *python, struct broker *broker, const char *name)
{
    size_t size = 0, length = strlen(name);
    int fd = python_is_alive(python)
                 ? broker_open_process_file(broker, python->pid, "environ", NULL)
                 : -1;
    char *all = slurp(fd, LARGEST_ENVIRONMENT, &size), *found = NULL;
    for (size_t at = 0; all && at < size && !found; at += strlen(all + at) + 1)
        if (starts_with(all + at, name) && all[at + length] == '=')
            found = xstrdup(all + at + length + 1);
    free(all);
    return found;
}
