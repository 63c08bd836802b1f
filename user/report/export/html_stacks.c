#include "report/export/html_stacks.h"

#include "base/containers.h"
#include "report/export/exports.h"
#include "report/export/gzip.h"

struct packer {
    const struct profile *profile;
    struct html_stacks stacks;
    struct gzip *gzip;
    uint32_t *frame_sites; /* by frame: 1 + its site, once known */
    /* An entry's place here is its place in the list. */
    struct {
        struct page_site key;
        bool value;
    } * sites;
    struct {
        char *key;
        bool value;
    } * beneath;
};

static void put(struct packer *packer, uint64_t number)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    gzip_add(packer->gzip, bytes, size);
}

static uint32_t site_number(struct packer *packer, uint32_t frame, bool with_line)
{
    struct html_stacks *stacks = &packer->stacks;
    const struct frame_row *row = &packer->profile->frames[frame];
    uint32_t merged = packer->profile->functions[row->function].merged;
    if (!stacks->function_numbers[merged]) {
        arrput(stacks->functions, merged);
        arrput(stacks->users, false);
        stacks->function_numbers[merged] = (uint32_t)arrlen(stacks->functions);
    }
    struct page_site site = {.function = stacks->function_numbers[merged] - 1};
    if (with_line && row->source && row->line) {
        site.source = row->source;
        site.line = row->line;
    }
    if (hmgeti(packer->sites, site) < 0) {
        hmput(packer->sites, site, true);
        arrput(stacks->sites, site);
    }
    return (uint32_t)hmgeti(packer->sites, site);
}

static uint32_t frame_site(struct packer *packer, uint32_t frame)
{
    if (!packer->frame_sites[frame])
        packer->frame_sites[frame] = site_number(packer, frame, true) + 1;
    return packer->frame_sites[frame] - 1;
}

static size_t beneath_number(struct packer *packer, const struct beneath *item)
{
    if (!item->name)
        return 0;
    char *key = xasprintf("%u %u %s", item->source, item->line, item->name);
    if (shgeti(packer->beneath, key) < 0) {
        shput(packer->beneath, key, true);
        arrput(packer->stacks.beneath, *item);
    }
    size_t number = (size_t)shgeti(packer->beneath, key) + 1;
    free(key);
    return number;
}

/* As html/samples.js numbers them. */
static unsigned page_kind(enum sample_kind kind, bool idle)
{
    enum {
        USER,
        SYS,
        FIRST_WAIT
    };
    if (sample_is_cpu(kind))
        return kind == SAMPLE_USER ? USER : SYS;
    return FIRST_WAIT + (idle ? WAIT_CAUSE_COUNT : sample_kinds[kind].cause);
}

/* 0 for a fault, which has no length. */
static uint64_t amount(const struct sample_row *sample)
{
    struct cost cost = {0};
    cost_add_sample(&cost, sample);
    return cost_cpu(&cost) + cost.wait_ns;
}

static void pack(const struct trace *trace, const struct charge *charge, void *context)
{
    struct packer *packer = context;
    struct counted_frames counted = export_frames(trace, charge);
    if (trace->cost.peak_bytes || trace->cost.kept_bytes) { /* its line may have no time at all */
        uint32_t site = site_number(packer, counted.frames[counted.paying], charge->has_line);
        packer->stacks.users[packer->stacks.sites[site].function] |= trace_is_projects(trace);
    }
    if (!cost_cpu(&trace->cost) && !trace->cost.wait_ns)
        return;
    put(packer, counted.depth);
    for (size_t i = 0; i < counted.depth; i++) {
        uint32_t site = frame_site(packer, counted.frames[i]);
        put(packer, site);
        /* A package's function that pays on one stack must not be in the way on all others. */
        if (!trace->interrupt && trace_can_pay(trace, i) &&
            (trace->standings[i] == STANDING_PROJECT || (trace_marks(trace, i) & HAS_NUMBA)))
            packer->stacks.users[packer->stacks.sites[site].function] = true;
    }
    put(packer, trace->category);
    put(packer, trace->phase != PHASE_WORK);
    put(packer, site_number(packer, counted.frames[counted.paying], charge->has_line));
    put(packer, beneath_number(packer, &charge->beneath));

    size_t rows = 0;
    for (size_t i = 0; i < trace->sample_count; i++)
        rows += amount(&trace->samples[i]->row) > 0;
    put(packer, rows);
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample *sample = trace->samples[i];
        if (!amount(&sample->row))
            continue;
        put(packer, sample->row.thread);
        put(packer, sample->interval);
        put(packer, page_kind(sample->row.kind, charge->idle[i]));
        put(packer, amount(&sample->row));
    }
}

struct html_stacks html_stacks_build(const struct profile *profile, const struct query *query)
{
    struct packer packer = {
        .profile = profile,
        .stacks.function_numbers = xcalloc(arrlenu(profile->functions), sizeof(uint32_t)),
        .gzip = gzip_new(),
        .frame_sites = xcalloc(arrlenu(profile->frames), sizeof(uint32_t)),
    };
    sh_new_arena(packer.beneath);
    arrput(packer.stacks.beneath, (struct beneath){0});
    struct tally *tally = tally_build_observed(profile, query, pack, &packer);
    packer.stacks.tally = tally;
    packer.stacks.stream = gzip_finish(packer.gzip, &packer.stacks.stream_size);
    free(packer.frame_sites);
    hmfree(packer.sites);
    shfree(packer.beneath);
    return packer.stacks;
}

void html_stacks_free(struct html_stacks *stacks)
{
    tally_free(stacks->tally);
    arrfree(stacks->functions);
    free(stacks->function_numbers);
    arrfree(stacks->users);
    arrfree(stacks->sites);
    arrfree(stacks->beneath);
    free(stacks->stream);
}
