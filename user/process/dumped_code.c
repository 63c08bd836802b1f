#include "process/dumped_code.h"

#include "base/clock.h"
#include "base/containers.h"
#include "code/jit/jitdump.h"
#include "process/mapped_file.h"

#define MOST_DUMPS 4

struct open_dump {
    uint64_t inode;
    struct jitdump *reader;
    struct {
        uint64_t key;         /* an entry's serial */
        struct module *value; /* NULL if its record is damaged */
    } * modules;
};

void dumped_code_clear(struct dumped_code *code)
{
    array_each (dump, code->dumps) {
        map_each (entry, dump->modules)
            module_release(entry->value);
        hmfree(dump->modules);
        jitdump_free(dump->reader);
    }
    arrfree(code->dumps);
}

static bool is_open(const struct dumped_code *code, uint64_t inode)
{
    array_each (dump, code->dumps) {
        if (dump->inode == inode)
            return true;
    }
    return false;
}

static void search_mappings(struct dumped_code *code, struct process *process)
{
    array_each (mapping, process->mappings.all) {
        if (arrlen(code->dumps) == MOST_DUMPS || !jitdump_is_named(mapping->path) ||
            is_open(code, mapping->inode))
            continue;
        const char *name;
        process_inspect(process);
        int fd = mapped_file_open(process, mapping, &name);
        if (fd >= 0)
            arrput(code->dumps, ((struct open_dump){mapping->inode, jitdump_new(fd), NULL}));
    }
}

bool dumped_code_follow(struct dumped_code *code, struct process *process)
{
    if (!code->dumps)
        return false;
    code->read_ns = monotonic_ns();
    array_each (dump, code->dumps)
        process->layout_changes += jitdump_refresh(dump->reader, code->read_ns);
    return true;
}

static struct module *get_module(struct open_dump *dump, const struct jitdump_entry *entry,
                                 struct process *process)
{
    if (hmgeti(dump->modules, entry->serial) < 0) {
        size_t size;
        struct module_origin origin = process_origin(process);
        void *image = jitdump_image(dump->reader, entry, &size);
        struct module *module = image ? modules_get_image(process->context->modules,
                                                          MODULE_JIT_OBJECT, image, size, &origin)
                                      : NULL;
        hmput(dump->modules, entry->serial, module);
    }
    return hmget(dump->modules, entry->serial);
}

struct module *dumped_code_find(struct dumped_code *code, struct process *process, uint64_t address,
                                uint64_t time_ns, uint64_t *start)
{
    if (code->files_searched != process->mappings.files_added) {
        code->files_searched = process->mappings.files_added;
        code->read_ns = 0;
        search_mappings(code, process);
    }
    if (code->read_ns <= time_ns)
        dumped_code_follow(code, process);
    array_each (dump, code->dumps) {
        const struct jitdump_entry *entry = jitdump_find(dump->reader, address, time_ns);
        if (entry) {
            *start = entry->start;
            return get_module(dump, entry, process);
        }
    }
    return NULL;
}
