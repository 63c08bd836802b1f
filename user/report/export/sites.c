#include "report/export/sites.h"

#include "base/containers.h"

uint32_t *sites_locate_frames(const struct profile *profile)
{
    uint32_t *locations = xcalloc(arrlenu(profile->frames), sizeof(*locations));
    for (uint32_t id = 1; id < arrlenu(profile->locations); id++) {
        const struct location *location = &profile->locations[id];
        for (uint32_t i = 0; location->first_frame && i < location->frame_count; i++)
            locations[location->first_frame + i] = id;
    }
    return locations;
}

/* In recursion an address follows itself, but its frames then start again. */
static bool is_inlined(const uint32_t *frame_locations, uint32_t caller, uint32_t callee)
{
    return caller < callee && frame_locations[caller] == frame_locations[callee];
}

size_t site_start(const uint32_t *frame_locations, const struct trace *trace, size_t end)
{
    size_t start = end - 1;
    while (start > 0 && is_inlined(frame_locations, trace->frames[start - 1], trace->frames[start]))
        start--;
    return start;
}
