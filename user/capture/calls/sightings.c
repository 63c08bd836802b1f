#include "capture/calls/sightings.h"

#include "base/containers.h"

static bool find_bias(const struct process *process, const struct module *module, uint64_t *bias)
{
    *bias = 0;
    if (module->kind != MODULE_FILE || module->cpython)
        return module->kind == MODULE_JIT_OBJECT;
    for (size_t i = arrlenu(process->mappings.all); i-- > 0;) {
        *bias = process->mappings.all[i].bias;
        if (process->mappings.all[i].module == module)
            return true;
    }
    return false;
}

size_t sightings_add_stack(struct sightings *sightings, struct sighted_stack stack,
                           const struct process *process, const struct site *sites, size_t count)
{
    const struct module *module = NULL;
    uint64_t bias = 0;
    bool is_wanted = false;
    stack.first_site = arrlenu(sightings->sites);
    for (size_t i = 0; i < count; i++) {
        if (sites[i].module != module) {
            module = sites[i].module;
            is_wanted = module && find_bias(process, module, &bias);
        }
        if (is_wanted)
            arrput(sightings->sites, ((struct sighted_site){sites[i], bias}));
    }
    stack.site_count = arrlenu(sightings->sites) - stack.first_site;
    arrput(sightings->stacks, stack);
    return arrlenu(sightings->stacks) - 1;
}

void sightings_clear(struct sightings *sightings)
{
    arrfree(sightings->all);
    arrfree(sightings->stacks);
    arrfree(sightings->sites);
}
