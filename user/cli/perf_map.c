/* jitline perf-map: prints a process's Numba symbols for other profilers. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/target.h"
#include "code/numba/names.h"
#include "code/symbols/object.h"
#include "process/jit_code.h"
#include "process/lifetime.h"

static const char help[] =
    "Usage: jitline perf-map PID > /tmp/perf-PID.map\n"
    "Print a perf map of a process's Numba code, so that perf can name it.\n";

static void print_symbol(uint64_t start, uint64_t size, const char *symbol)
{
    struct numba_name name;
    char *text = NULL;
    if (numba_name_parse(symbol, NULL, &name)) {
        symbol = text = numba_name_format(&name);
        numba_name_clear(&name);
    }
    char *safe = plain_text(symbol, strlen(symbol));
    printf("%" PRIx64 " %" PRIx64 " %s\n", start, size, safe);
    free(safe);
    free(text);
}

static void print_entry(const struct gdb_jit_entry *entry, const struct memory_reader *memory)
{
    void *image = gdb_jit_copy_image(entry, memory, NULL);
    struct object *object = image ? object_from_image(image, entry->image_size, NULL) : NULL;
    for (uint64_t address = entry->code_start; object && address < entry->code_end; address++) {
        struct object_symbol symbol;
        if (object_find_symbol(object, address, &symbol) && symbol.name && symbol.size) {
            print_symbol(symbol.start, symbol.size, symbol.name);
            address = symbol.start + symbol.size - 1;
        }
    }
    object_free(object);
    free(image);
}

static int print_map(struct broker *broker, int pid, struct error *err)
{
    struct process_context context = {
        .broker = broker, .modules = modules_new(broker), .use_gdb_jit = true};
    struct process *process = process_new(&context, pid, 1);
    process_list_mappings(process);
    struct gdb_jit *list = jit_code_list(process);
    struct memory_reader memory = process_memory(process);
    size_t count = 0;
    const struct gdb_jit_entry *entries = list ? gdb_jit_entries(list, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        print_entry(&entries[i], &memory);
    process_free(process);
    modules_free(context.modules);

    if (fflush(stdout) || ferror(stdout))
        return error_set_errno(err, "cannot write the map");
    if (count)
        return 0;
    error_set(err, "process %d has no Numba code", pid);
    return error_remedy(err, "Check that it is the Python process itself, and that it has called "
                             "a compiled function.");
}

int command_perf_map(int argc, char **argv)
{
    struct error err;
    struct scope scope = {.kind = SCOPE_PROCESSES};
    if (argc == 2 && (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0))
        return fputs(help, stdout) < 0;
    if (argc != 2 || strchr(argv[1], ','))
        return cli_usage_error("perf-map", "give one process id");
    int status = target_parse_pids(&scope, "perf-map", argv[1]);
    if (status)
        return status;

    int socket = broker_launch(false, &err);
    if (socket < 0)
        return cli_fail(&err);
    privileges_become_invoker();
    privileges_drop();
    cli_confine(0);
    struct broker *broker = broker_connect(socket);
    if (broker_set_scope(broker, &scope, &err) || print_map(broker, scope.pids[0], &err))
        status = cli_fail(&err);
    broker_disconnect(broker);
    return status;
}
