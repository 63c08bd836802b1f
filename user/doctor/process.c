#include "doctor/checkup.h"

#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/binary.h"
#include "code/numba/classify.h"
#include "process/jit_code.h"
#include "process/lifetime.h"
#include "process/mapped_file.h"

static bool has_section(const struct module *module, const char *name)
{
    GElf_Shdr header;
    return module && module->elf && elf_file_section_named(module->elf, name, &header);
}

static void check_python(const struct checkup *checkup, const struct process *process)
{
    array_each (mapping, process->mappings.all) {
        const struct cpython_binary *python = mapping->module ? mapping->module->cpython : NULL;
        if (!python)
            continue;
        if (python->problem)
            checkup_report(checkup, "Python", HEALTH_LIMITED,
                           "Python lines need CPython 3.9 to 3.15. All other code is still shown.",
                           "%s %s", mapping->path, python->problem);
        else
            checkup_report(checkup, "Python", HEALTH_OK, "", "CPython 3.%u%s in %s",
                           python->version.minor,
                           python->version.free_threaded ? ", free-threaded," : "", mapping->path);
        return;
    }
    checkup_report(checkup, "Python", HEALTH_OK, "", "there is no CPython in this process");
}

static void check_symbols(const struct checkup *checkup, const struct process *process)
{
    size_t binaries = 0;
    bool all_named = true;
    array_each (mapping, process->mappings.all) {
        const struct module *module = mapping->module;
        if (mapping->kind != MAPPING_FILE)
            continue;
        binaries++;
        if (!module || !module->elf)
            checkup_report(checkup, "symbols", HEALTH_LIMITED,
                           "If it was deleted or replaced, only root can still read it.",
                           "%s cannot be read", mapping->path);
        else if (classify_native(mapping->path, NULL, module->cpython).user &&
                 !starts_with(mapping->path, "/usr/lib") && !has_section(module, ".symtab") &&
                 !has_section(module, ".gopclntab"))
            checkup_report(checkup, "symbols", HEALTH_LIMITED,
                           "For names and lines, keep it unstripped, install its debug file, or "
                           "pass --debuginfod.",
                           "%s is stripped", mapping->path);
        else
            continue;
        all_named = false;
    }
    if (all_named)
        checkup_report(checkup, "symbols", HEALTH_OK, "", "all %zu binaries can be read", binaries);
}

static void check_numba(const struct checkup *checkup, struct process *process)
{
    bool has_numba = false;
    array_each (mapping, process->mappings.all)
        has_numba |= strstr(mapping->path, "/numba/") != NULL;
    struct gdb_jit *list = jit_code_list(process);
    size_t count = 0, with_lines = 0;
    const struct gdb_jit_entry *entries = list ? gdb_jit_entries(list, &count) : NULL;
    if (!count) {
        checkup_report(
            checkup, "Numba", has_numba ? HEALTH_LIMITED : HEALTH_OK,
            "Check that this is the process that calls the compiled functions, and that it has.",
            "%s",
            has_numba ? "it is imported, but no compiled code was found" : "it is not imported");
        return;
    }
    for (size_t i = 0; i < count; i++)
        with_lines += has_section(jit_code_load(process, &entries[i]), ".debug_line");
    checkup_report(checkup, "Numba", HEALTH_OK, "", "%zu compiled objects", count);
    checkup_report(checkup, "Numba lines", HEALTH_OK, "", "%s",
                   with_lines ? "it has line tables"
                              : "it has no line tables, so 'record -p' will recompile its hot "
                                "functions to recover them");
}

void checkup_process(const struct checkup *checkup, struct broker *broker, int pid)
{
    struct process_context context = {
        .broker = broker, .modules = modules_new(broker), .use_gdb_jit = true};
    struct process *process = process_new(&context, pid, 1);
    process_list_mappings(process);
    array_each (mapping, process->mappings.all)
        process_open_mapping(process, mapping);
    check_python(checkup, process);
    check_numba(checkup, process);
    check_symbols(checkup, process);
    process_free(process);
    modules_free(context.modules);
}
