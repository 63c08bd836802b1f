#include "process/jit_code.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "code/jit/perf_map.h"
#include "process/dumped_code.h"
#include "process/mapped_file.h"

#define RETRY_NS (10 * NS_PER_MS)
#define CLOCK_SLACK_NS (20 * NS_PER_MS)
#define MOST_UNNAMED 32768
#define MAP_WRITING_NS (5 * NS_PER_S) /* for a JIT to list all its code at once */

struct loaded_object {
    uint64_t start, end;
    uint64_t fingerprint;
    uint64_t gone_ns; /* 0 while it is in place */
    struct module *module;
};

struct jit_code {
    struct gdb_jit *list;
    uint64_t listed_ns;
    uint32_t files_searched;
    struct loaded_object *objects;

    struct dumped_code dumped;

    struct perf_map *perf_map;
    uint64_t perf_map_tried_ns, perf_map_opened_ns;
    struct {
        uint64_t key; /* the entry's id */
        struct module *value;
    } * entries;

    struct module *unnamed;
    struct {
        uint64_t key; /* an address */
        bool value;
    } * awaited;
};

struct jit_code *jit_code_inherit(const struct jit_code *parent)
{
    if (!parent)
        return NULL;
    struct jit_code *jit = xcalloc(1, sizeof(*jit));
    array_each (object, parent->objects) {
        module_use(object->module);
        arrput(jit->objects, *object);
    }
    return jit;
}

void jit_code_free(struct jit_code *jit)
{
    if (!jit)
        return;
    array_each (object, jit->objects)
        module_release(object->module);
    map_each (entry, jit->entries)
        module_release(entry->value);
    arrfree(jit->objects);
    hmfree(jit->entries);
    module_release(jit->unnamed);
    hmfree(jit->awaited);
    gdb_jit_free(jit->list);
    dumped_code_clear(&jit->dumped);
    perf_map_free(jit->perf_map);
    free(jit);
}

static struct jit_code *jit_of(struct process *process)
{
    if (!process->jit)
        process->jit = xcalloc(1, sizeof(*process->jit));
    return process->jit;
}

static void search_mappings(struct process *process, struct jit_code *jit)
{
    array_each (mapping, process->mappings.all) {
        struct module *module =
            mapping->kind == MAPPING_FILE ? process_open_mapping(process, mapping) : NULL;
        const struct gdb_jit_place *found = module && module->elf ? module_jit_list(module) : NULL;
        if (!found)
            continue;
        struct gdb_jit_place place = *found;
        place.address -= mapping->bias;
        if (!jit->list)
            jit->list = gdb_jit_new();
        gdb_jit_add_place(jit->list, place);
    }
}

struct gdb_jit *jit_code_list(struct process *process)
{
    struct jit_code *jit = jit_of(process);
    if (!process->context->use_gdb_jit)
        return NULL;
    if (jit->files_searched != process->mappings.files_added) {
        jit->files_searched = process->mappings.files_added;
        search_mappings(process, jit);
    }
    struct memory_reader memory = process_memory(process);
    jit->listed_ns = monotonic_ns();
    if (jit->list)
        gdb_jit_refresh(jit->list, &memory, NULL);
    return jit->list;
}

static struct module *find_loaded(const struct jit_code *jit, uint64_t address, uint64_t time_ns)
{
    array_each (object, jit->objects) {
        if (address >= object->start && address < object->end &&
            (!object->gone_ns || time_ns < object->gone_ns))
            return object->module;
    }
    return NULL;
}

struct module *jit_code_load(struct process *process, const struct gdb_jit_entry *entry)
{
    struct jit_code *jit = jit_of(process);
    struct module *module = find_loaded(jit, entry->code_start, UINT64_MAX);
    if (module)
        return module;
    struct memory_reader memory = process_memory(process);
    struct module_origin origin = process_origin(process);
    void *image = gdb_jit_copy_image(entry, &memory, NULL);
    if (!image)
        return NULL;
    module = modules_get_image(process->context->modules, MODULE_JIT_OBJECT, image,
                               entry->image_size, &origin);
    if (!module->registered)
        module->registered = entry->serial + 1;
    struct loaded_object object = {entry->code_start, entry->code_end, entry->fingerprint, 0,
                                   module};
    arrput(jit->objects, object);
    return module;
}

void jit_code_mapping_added(struct process *process, uint64_t start, uint64_t end)
{
    struct jit_code *jit = process->jit;
    if (!jit)
        return;
    /* The kernel reports a mapping merged with its neighbours, so an overlap alone proves nothing.
     */
    struct gdb_jit *list = NULL;
    jit->listed_ns = 0;
    array_each (object, jit->objects) {
        if (object->gone_ns || object->end <= start || end <= object->start)
            continue;
        list = list ? list : jit_code_list(process);
        const struct gdb_jit_entry *entry = list ? gdb_jit_find(list, object->start) : NULL;
        if (entry && entry->fingerprint != object->fingerprint) {
            object->gone_ns = monotonic_ns();
            process->layout_changes++;
        }
    }
}

static struct module *find_registered(struct process *process, uint64_t address, uint64_t time_ns)
{
    struct jit_code *jit = jit_of(process);
    struct module *module = find_loaded(jit, address, time_ns);
    if (module)
        return module;
    /* Code is registered before it runs, so a list read after the sample has it or never will. */
    struct gdb_jit *list = jit->listed_ns > time_ns ? jit->list : jit_code_list(process);
    const struct gdb_jit_entry *entry = list ? gdb_jit_find(list, address) : NULL;
    return entry ? jit_code_load(process, entry) : NULL;
}

/* A file in /tmp may be anyone's, or be left from an earlier process with this pid. */
static void open_perf_map(struct process *process, struct jit_code *jit)
{
    char path[64];
    struct stat status;
    process_inspect(process);
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", process->identity.ns_pid);
    int fd = process->vantage
                 ? broker_open_from_vantage(process->context->broker, process->vantage, path)
                 : -1;
    if (fd < 0)
        return;
    jit->perf_map_opened_ns = monotonic_ns();
    if (fstat(fd, &status) == 0 && (status.st_uid == process->uid || status.st_uid == 0) &&
        timespec_ns(status.st_mtim) + CLOCK_SLACK_NS >= process->started_ns)
        jit->perf_map = perf_map_new(fd);
    else
        close(fd);
}

bool jit_code_follow_perf_map(struct process *process)
{
    struct jit_code *jit = process->jit;
    bool reused = false;
    if (!jit)
        return false;
    bool has_dumps = dumped_code_follow(&jit->dumped, process);
    if (!jit->perf_map)
        return has_dumps;
    jit->perf_map_tried_ns = monotonic_ns();
    perf_map_refresh(jit->perf_map, jit->perf_map_tried_ns, &reused, NULL);
    process->layout_changes += reused;
    return true;
}

static struct perf_map_entry find_in_perf_map(struct process *process, uint64_t address,
                                              uint64_t time_ns)
{
    struct jit_code *jit = jit_of(process);
    struct perf_map_entry entry = {0};
    if (jit->perf_map)
        entry = perf_map_find(jit->perf_map, address, time_ns);
    /* How to unwind a page is learnt when it is first met, so an open map must be up to date. */
    bool is_behind = jit->perf_map && jit->perf_map_tried_ns < time_ns;
    if (!entry.id && (is_behind || monotonic_ns() - jit->perf_map_tried_ns > RETRY_NS)) {
        jit->perf_map_tried_ns = monotonic_ns();
        if (!jit->perf_map)
            open_perf_map(process, jit);
        if (jit->perf_map && jit_code_follow_perf_map(process))
            entry = perf_map_find(jit->perf_map, address, time_ns);
    }
    return entry;
}

static struct site site_of_entry(struct process *process, struct perf_map_entry entry)
{
    struct jit_code *jit = process->jit;
    struct module *module = hmget(jit->entries, entry.id);
    if (!module) {
        struct module_origin origin = {.pid = process->identity.pid};
        char *name = perf_map_name(jit->perf_map, entry);
        module = modules_get_perf_map_entry(process->context->modules, name, &origin);
        free(name);
        hmput(jit->entries, entry.id, module);
    }
    return (struct site){module, 0};
}

struct site jit_code_locate(struct process *process, uint64_t address, uint64_t time_ns)
{
    struct module *module = find_registered(process, address, time_ns);
    if (module)
        return (struct site){module, address};
    /* A jitdump says more, but JITs buffer it, so where the two disagree it is the stale one. */
    uint64_t start = 0;
    struct perf_map_entry entry = find_in_perf_map(process, address, time_ns);
    module = dumped_code_find(&process->jit->dumped, process, address, time_ns, &start);
    if (module && (!entry.id || entry.start == start))
        return (struct site){module, address};
    return entry.id ? site_of_entry(process, entry) : (struct site){0};
}

struct site jit_code_await_name(struct process *process, uint64_t address, uint64_t time_ns)
{
    struct jit_code *jit = jit_of(process);
    if ((jit->perf_map && time_ns > jit->perf_map_opened_ns) ||
        (hmlen(jit->awaited) == MOST_UNNAMED && hmgeti(jit->awaited, address) < 0))
        return (struct site){0};
    if (!jit->unnamed)
        jit->unnamed = modules_get_unnamed(process->context->modules, process->identity.serial);
    hmput(jit->awaited, address, true);
    return (struct site){jit->unnamed, address};
}

void jit_code_name_late(struct process *process, struct late_name **names)
{
    struct jit_code *jit = process->jit;
    if (!jit || !hmlen(jit->awaited))
        return;
    if (!jit->perf_map)
        open_perf_map(process, jit);
    jit_code_follow_perf_map(process);
    for (ptrdiff_t i = hmlen(jit->awaited) - 1; jit->perf_map && i >= 0; i--) {
        uint64_t address = jit->awaited[i].key;
        struct perf_map_entry entry = perf_map_find(jit->perf_map, address, 0);
        if (!entry.id)
            continue;
        arrput(*names,
               ((struct late_name){{jit->unnamed, address}, site_of_entry(process, entry)}));
        (void)hmdel(jit->awaited, address);
    }
    /* What the map gains after that is newer code, even at the same address. */
    if (jit->perf_map && monotonic_ns() > jit->perf_map_opened_ns + MAP_WRITING_NS)
        hmfree(jit->awaited);
}
