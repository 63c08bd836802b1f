#include "process/container_table.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "host/container_names.h"
#include "process/cgroup_paths.h"
#include "process/quotas.h"

/* runc writes its state only once the container's first process is running. */
#define NAMING_NS (5 * NS_PER_S)

/* A quota above a container stops only those that run. Under a tight one, samples are rare. */
#define RUNNING_NS (10 * NS_PER_S)

struct container_table {
    struct broker *broker;
    struct hierarchy *hierarchies;
    struct cgroup_paths *paths;
    struct quotas *quotas;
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
    table->paths = cgroup_paths_new(broker, table->hierarchies);
    table->quotas = quotas_new(table->hierarchies);
    return table;
}

static void container_free(struct container *container)
{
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
    quotas_free(table->quotas);
    cgroup_paths_free(table->paths);
    cgroups_free(table->hierarchies);
    free(table);
}

struct asker {
    struct broker *broker;
    int pid;
};

static int open_through_broker(void *context, enum runtime_file file, const char *path)
{
    const struct asker *asker = context;
    return broker_open_runtime_file(asker->broker, asker->pid, file, path);
}

/* Of a process's paths in several hierarchies, the one that says the most. The first of equals. */
struct choice {
    enum layout_kind kind;
    char *cgroup;
};

static void consider(struct choice *choice, const char *path)
{
    struct layout layout = container_layout(path ? path : "");
    if (layout.kind > choice->kind) {
        free(choice->cgroup);
        *choice = (struct choice){layout.kind, xstrndup(path, layout.length)};
    }
}

/* Takes over `cgroup`, which may be NULL. */
static struct container *get(struct container_table *table, int pid, char *cgroup)
{
    if (!cgroup)
        return NULL;
    struct container *container = shget(table->by_cgroup, cgroup);
    if (container) {
        free(cgroup);
    } else {
        container = xcalloc(1, sizeof(*container));
        *container =
            (struct container){.cgroup = cgroup, .met_ns = monotonic_ns(), .may_get_name = true};
        shput(table->by_cgroup, cgroup, container);
        quotas_watch(table->quotas, cgroup);
    }
    if (container->may_get_name) {
        struct asker asker = {table->broker, pid};
        free(container->name);
        container->name = container_name(container->cgroup,
                                         &(struct runtime_reader){open_through_broker, &asker});
        container->may_get_name = container_lacks_name(container->cgroup, container->name) &&
                                  monotonic_ns() - container->met_ns < NAMING_NS;
    }
    return container_use(container);
}

struct container *container_table_get(struct container_table *table, int pid,
                                      const char *membership)
{
    struct choice choice = {LAYOUT_ROOT, NULL};
    for (const char *const *controller = container_controllers; *controller; controller++) {
        char *path = cgroups_path_of(table->hierarchies, membership, *controller);
        consider(&choice, path);
        free(path);
    }
    return get(table, pid, choice.cgroup);
}

bool container_table_get_sampled(struct container_table *table, const struct sample_record *sample,
                                 struct container **container)
{
    struct choice choice = {LAYOUT_ROOT, NULL};
    bool knows_all = true;
    for (enum known_hierarchy i = 0; i < KNOWN_HIERARCHIES; i++) {
        const char *path =
            cgroup_paths_get(table->paths, (struct cgroup_key){i, sample->cgroup_ids[i]});
        knows_all &= path != NULL;
        consider(&choice, path);
    }
    *container = get(table, (int)sample->pid, choice.cgroup);
    return knows_all || *container;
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
    uint64_t now = monotonic_ns();
    quotas_turn(table->quotas);
    for (ptrdiff_t i = shlen(table->by_cgroup) - 1; i >= 0; i--) {
        struct container *container = table->by_cgroup[i].value;
        struct throttled throttled = quotas_read(table->quotas, container->cgroup);
        bool runs = container->sampled_ns && now - container->sampled_ns < RUNNING_NS;
        /* Not their sum: a pod's quota is often its container's, and both run out at once. */
        uint64_t ns = MAX(throttled.own_ns, runs ? throttled.above_ns : 0);
        if (ns) {
            struct container_throttling throttling = {xstrdup(container->name),
                                                      xstrdup(container->cgroup), ns};
            arrput(*throttlings, throttling);
        }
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
