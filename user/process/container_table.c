#include "process/container_table.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "host/container_names.h"

#define LARGEST_STATISTICS 4096

/* The hierarchies that runtimes and systemd arrange processes in. The first of equals wins. */
static const char *const controllers[] = {CGROUP_V2, "cpu", "cpuacct", "name=systemd", "pids"};

struct container_table {
    struct broker *broker;
    struct hierarchy *hierarchies;
    struct {
        char *key; /* the container's own `cgroup` */
        struct container *value;
    } * by_cgroup;
};

struct container_table *container_table_new(struct broker *broker)
{
    struct container_table *table = xcalloc(1, sizeof(*table));
    table->broker = broker;
    table->hierarchies = cgroups_mounted();
    return table;
}

static void container_free(struct container *container)
{
    if (container->statistics >= 0)
        close(container->statistics);
    free(container->name);
    free(container->cgroup);
    free(container);
}

void container_table_free(struct container_table *table)
{
    if (!table)
        return;
    map_each (entry, table->by_cgroup)
        container_free(entry->value);
    shfree(table->by_cgroup);
    cgroups_free(table->hierarchies);
    free(table);
}

struct asker {
    struct broker *broker;
    int pid;
};

static int open_through_broker(void *context, enum runtime_file file, const char *id, uid_t user)
{
    const struct asker *asker = context;
    struct request request = {
        .type = REQUEST_RUNTIME_FILE, .id = asker->pid, .first = file, .second = user};
    struct descriptors received;
    strncpy(request.path, id, sizeof(request.path) - 1);
    bool found = broker_call(asker->broker, &request, NULL, &received, NULL) == 0;
    return found && received.count == 1 ? received.fds[0] : -1;
}

static char *container_path(const struct container_table *table, const char *membership)
{
    enum layout_kind best = LAYOUT_ROOT;
    char *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        char *path = cgroups_path_of(table->hierarchies, membership, controllers[i]);
        struct layout layout = container_layout(path ? path : "");
        if (layout.kind > best) {
            best = layout.kind;
            free(chosen);
            chosen = xstrndup(path, layout.length);
        }
        free(path);
    }
    return chosen;
}

static uint64_t read_throttled_ns(const struct container *container)
{
    static const struct {
        const char *field;
        uint64_t unit_ns;
    } forms[] = {{"\nthrottled_usec ", 1000}, {"\nthrottled_time ", 1}};
    char *text = slurp_borrowed(container->statistics, LARGEST_STATISTICS, NULL);
    uint64_t throttled_ns = container->throttled_ns;
    for (size_t i = 0; text && i < COUNT_OF(forms); i++) {
        const char *line = strstr(text, forms[i].field);
        if (line) {
            throttled_ns = strtoull(line + strlen(forms[i].field), NULL, 10) * forms[i].unit_ns;
            break;
        }
    }
    free(text);
    return throttled_ns;
}

static int open_statistics(const struct container_table *table, const char *cgroup)
{
    const struct hierarchy *v1 = cgroups_find(table->hierarchies, "cpu");
    char *file = xasprintf("%s/cpu.stat", cgroup);
    char *path = hierarchy_directory(v1 ? v1 : cgroups_find(table->hierarchies, CGROUP_V2), file);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    free(file);
    return fd;
}

struct container *container_table_get(struct container_table *table, int pid,
                                      const char *membership)
{
    char *cgroup = container_path(table, membership);
    struct container *container = cgroup ? shget(table->by_cgroup, cgroup) : NULL;
    if (container || !cgroup) {
        free(cgroup);
        return container_use(container);
    }
    struct asker asker = {table->broker, pid};
    container = xcalloc(1, sizeof(*container));
    container->name = container_name(cgroup, &(struct runtime_reader){open_through_broker, &asker});
    container->cgroup = cgroup;
    container->statistics = open_statistics(table, cgroup);
    container->throttled_ns = read_throttled_ns(container);
    shput(table->by_cgroup, cgroup, container);
    return container_use(container);
}

struct container *container_use(struct container *container)
{
    if (container)
        container->users++;
    return container;
}

void container_release(struct container *container)
{
    if (container)
        container->users--;
}

void container_table_turn(struct container_table *table, struct container_throttling **throttlings)
{
    for (ptrdiff_t i = shlen(table->by_cgroup) - 1; i >= 0; i--) {
        struct container *container = table->by_cgroup[i].value;
        uint64_t total = read_throttled_ns(container);
        if (total > container->throttled_ns) {
            struct container_throttling throttling = {xstrdup(container->name),
                                                      xstrdup(container->cgroup),
                                                      total - container->throttled_ns};
            arrput(*throttlings, throttling);
        }
        container->throttled_ns = total;
        if (!container->users) {
            (void)shdel(table->by_cgroup, container->cgroup);
            container_free(container);
        }
    }
}

void container_throttlings_free(struct container_throttling *throttlings)
{
    array_each (throttling, throttlings) {
        free(throttling->name);
        free(throttling->cgroup);
    }
    arrfree(throttlings);
}

char *container_locate(struct broker *broker, const char *word, struct error *err)
{
    struct hierarchy *hierarchies = cgroups_mounted();
    char **paths = NULL;
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        const struct hierarchy *hierarchy = cgroups_find(hierarchies, controllers[i]);
        char **more = hierarchy ? hierarchy_paths(hierarchy) : NULL;
        array_each (path, more)
            arrput(paths, *path);
        arrfree(more);
    }
    struct asker asker = {broker, 0};
    char *found =
        container_search(paths, word, &(struct runtime_reader){open_through_broker, &asker}, err);
    char *directory = found ? cgroups_choose(hierarchies, found, err) : NULL;
    free(found);
    array_each (path, paths)
        free(*path);
    arrfree(paths);
    cgroups_free(hierarchies);
    return directory;
}
