#include "process/find_python.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/binary.h"
#include "code/cpython/objects.h"
#include "process/mapped_file.h"

#define DELETED " (deleted)"

/* Takes over `path`, and returns it if the file there now is an interpreter. */
static char *if_command(struct process *process, char *path)
{
    struct module_origin origin = process_origin(process);
    int fd = broker_open_from_vantage(process->context->broker, process->vantage, path);
    struct module *module =
        fd < 0 ? NULL : modules_get_file(process->context->modules, fd, path, &origin);
    bool is_command = module && module_is_python_command(module, path);
    module_release(module);
    if (is_command)
        return path;
    free(path);
    return NULL;
}

/* A file's path as the process sees it. An upgrade may have put another file there. */
static char *path_of(const struct process *process, const struct mapping *mapping)
{
    const char *name;
    int fd = mapped_file_open(process, mapping, &name);
    if (fd >= 0)
        close(fd);
    return xstrndup(name, strlen(name) - (ends_with(name, DELETED) ? strlen(DELETED) : 0));
}

static char *command_under(struct process *process, const struct python *python, const char *prefix)
{
    return if_command(process, xasprintf("%s/bin/python3.%u%s", prefix, python->version.minor,
                                         python->version.free_threaded ? "t" : ""));
}

/* PREFIX/lib/libpython3.11.so, or PREFIX/lib/x86_64-linux-gnu/libpython3.11.so. */
static char *command_beside(struct process *process, const struct python *python,
                            const struct mapping *library)
{
    char *prefix = path_of(process, library), *command = NULL, *slash;
    for (int up = 0; up < 3 && !command && (slash = strrchr(prefix, '/')); up++) {
        bool is_lib = strcmp(slash, "/lib") == 0 || strcmp(slash, "/lib64") == 0;
        *slash = '\0';
        command = is_lib ? command_under(process, python, prefix) : NULL;
    }
    free(prefix);
    return command;
}

/* Its own program, or where that only embeds Python, the interpreter that was installed with it. */
static char *find_command(struct process *process, struct python *python,
                          const struct mapping *holder)
{
    char *command = NULL;
    array_each (mapping, process->mappings.all) {
        const char *name = mapping->kind == MAPPING_FILE ? path_name(mapping->path) : "";
        if (!command && (starts_with(name, "python") || starts_with(name, "platform-python")))
            command = if_command(process, path_of(process, mapping));
    }
    if (command || (command = command_beside(process, python, holder)))
        return command;
    struct cpython_interpreter interpreter = python_interpreter(python);
    char *prefix = cpython_module_string(&interpreter, "sys", "base_prefix");
    command = prefix && prefix[0] == '/' ? command_under(process, python, prefix) : NULL;
    free(prefix);
    return command;
}

static struct python *open_python(struct process *process, const struct mapping *mapping,
                                  bool must_run)
{
    const struct cpython_binary *binary = mapping->module ? mapping->module->cpython : NULL;
    if (!binary || binary->problem)
        return NULL;
    struct python found = {
        .users = 1,
        .pid = process->identity.pid,
        .memory = process->memory,
        .version = binary->version,
        .runtime = binary->runtime - mapping->bias,
        .hash_secret = binary->hash_secret ? binary->hash_secret - mapping->bias : 0,
    };
    struct cpython_interpreter interpreter = python_interpreter(&found);
    if (must_run &&
        !cpython_read_word(&interpreter, found.runtime + found.version.layout.runtime_interpreters))
        return NULL;
    found.memory = fcntl(process->memory, F_DUPFD_CLOEXEC, 0);
    struct python *python = xmemdup(&found, sizeof(found));
    if (process->context->runs_helpers)
        python->command = find_command(process, python, mapping);
    return python;
}

struct python *python_of(struct process *process)
{
    process_inspect(process);
    /* Of several interpreters, the one that matters is running, unless the process is ending. */
    for (int must_run = 1; must_run >= 0; must_run--)
        for (size_t i = 0; !process->python && i < arrlenu(process->mappings.all); i++)
            process->python = open_python(process, &process->mappings.all[i], must_run);
    return process->python;
}
