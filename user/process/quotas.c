#include "process/quotas.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"

#define LARGEST_STATISTICS 4096

struct meter {
    char *key;      /* the cgroup's path */
    int statistics; /* its cpu.stat, or -1 */
    uint64_t total_ns, interval_ns;
    bool is_used;
};

struct quotas {
    const struct hierarchy *hierarchy;
    struct meter *meters; /* a hash map */
};

struct quotas *quotas_new(const struct hierarchy *hierarchies)
{
    struct quotas *quotas = xcalloc(1, sizeof(*quotas));
    quotas->hierarchy = cgroups_find(hierarchies, "cpu") ?: cgroups_find(hierarchies, CGROUP_V2);
    return quotas;
}

static void close_meter(struct meter *meter)
{
    if (meter->statistics >= 0)
        close(meter->statistics);
    meter->statistics = -1;
}

void quotas_free(struct quotas *quotas)
{
    if (!quotas)
        return;
    map_each (meter, quotas->meters) {
        close_meter(meter);
        free(meter->key);
    }
    shfree(quotas->meters);
    free(quotas);
}

static uint64_t parse_total_ns(const char *statistics)
{
    static const struct {
        const char *field;
        uint64_t unit_ns;
    } forms[] = {{"\nthrottled_usec ", 1000}, {"\nthrottled_time ", 1}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *line = strstr(statistics, forms[i].field);
        if (line)
            return strtoull(line + strlen(forms[i].field), NULL, 10) * forms[i].unit_ns;
    }
    return 0;
}

/* A cgroup that cannot be read has been removed. One that is made in its place counts from 0. */
static void update(const struct quotas *quotas, struct meter *meter)
{
    char *text = slurp_borrowed(meter->statistics, LARGEST_STATISTICS, NULL);
    if (!text) {
        char *file = xasprintf("%s/cpu.stat", meter->key);
        char *path = hierarchy_directory(quotas->hierarchy, file);
        close_meter(meter);
        meter->statistics = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        meter->total_ns = 0;
        text = slurp_borrowed(meter->statistics, LARGEST_STATISTICS, NULL);
        free(path);
        free(file);
    }
    uint64_t total_ns = text ? parse_total_ns(text) : 0;
    meter->interval_ns = total_ns - MIN(meter->total_ns, total_ns);
    meter->total_ns = total_ns;
    free(text);
}

static uint64_t read_one(struct quotas *quotas, const char *path)
{
    struct meter *meter = shgetp_null(quotas->meters, path);
    if (!meter) {
        struct meter fresh = {.key = xstrdup(path), .statistics = -1};
        update(quotas, &fresh);
        fresh.interval_ns = 0;
        shputs(quotas->meters, fresh);
        meter = shgetp_null(quotas->meters, path);
    }
    meter->is_used = true;
    return meter->interval_ns;
}

struct throttled quotas_read(struct quotas *quotas, const char *path)
{
    struct throttled throttled = {read_one(quotas, path), 0};
    char *above = xstrdup(path);
    for (char *slash; (slash = strrchr(above, '/')) && slash > above;) {
        *slash = '\0';
        uint64_t ns = read_one(quotas, above);
        throttled.above_ns = MAX(throttled.above_ns, ns);
    }
    free(above);
    return throttled;
}

void quotas_watch(struct quotas *quotas, const char *path)
{
    quotas_read(quotas, path);
}

void quotas_turn(struct quotas *quotas)
{
    for (ptrdiff_t i = shlen(quotas->meters) - 1; i >= 0; i--) {
        struct meter *meter = &quotas->meters[i];
        if (meter->is_used) {
            update(quotas, meter);
            meter->is_used = false;
            continue;
        }
        char *path = meter->key;
        close_meter(meter);
        (void)shdel(quotas->meters, path);
        free(path);
    }
}
