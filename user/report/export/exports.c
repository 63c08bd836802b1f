#include "report/export/exports.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "report/text/page.h"

enum {
    TITLE_BYTES = 90
};

const struct shade_style shade_styles[SHADE_COUNT] = {
    [SHADE_NUMBA] = {"numba", "Numba", "#6fcf97"},
    [SHADE_PYTHON] = {"python", "Python", "#7db8f5"},
    [SHADE_DISPATCH] = {"dispatch", "dispatch", "#7fdbda"},
    [SHADE_COMPILE] = {"compile", "compiling", "#c5a3f0"},
    [SHADE_INTERPRETER] = {"interpreter", "interpreter", "#a9c4e4"},
    [SHADE_NATIVE] = {"native", "native", "#f2cd6b"},
    [SHADE_JIT] = {"jit", "other JIT", "#f29fc5"},
    [SHADE_KERNEL] = {"kernel", "kernel", "#f59a72"},
};

char *export_text(const char *bytes)
{
    return bytes ? plain_text(bytes, strlen(bytes)) : xstrdup("");
}

char *export_function_name(const struct function_row *function)
{
    const char *name = *function->name ? function->name : "[unknown]";
    char *raw =
        function->signature ? xasprintf("%s(%s)", name, function->signature) : xstrdup(name);
    char *plain = export_text(raw);
    free(raw);
    return plain;
}

char *export_caption(const struct profile *profile, const struct scale *scale)
{
    char samples[64] = "";
    if (!weights[scale->weight].per_unit)
        snprintf(samples, sizeof(samples), " in %s sample%s", count_text(scale->whole).text,
                 scale->whole == 1 ? "" : "s");
    char *title = export_text(profile->capture.title);
    size_t shown = strnlen(title, TITLE_BYTES);
    while ((title[shown] & 0xc0) == 0x80)
        shown--;
    char *caption = xasprintf("%.*s%s%s%.2f %s of %s%s", (int)shown, title, title[shown] ? "…" : "",
                              *title ? ": " : "", (double)scale->whole / (double)scale->per_unit,
                              scale_unit(scale), weights[scale->weight].noun, samples);
    free(title);
    return caption;
}

enum shade shade_of(const struct function_row *function)
{
    if (function->kind == KIND_KERNEL)
        return SHADE_KERNEL;
    if (function->role == ROLE_COMPILE)
        return SHADE_COMPILE;
    if (function->role == ROLE_DISPATCH)
        return SHADE_DISPATCH;
    if (function->kind == KIND_PYTHON)
        return SHADE_PYTHON;
    if (function->kind == KIND_NUMBA || function->role == ROLE_NUMBA)
        return SHADE_NUMBA;
    if (function->kind == KIND_JIT)
        return SHADE_JIT;
    return function->role == ROLE_INTERPRETER ? SHADE_INTERPRETER : SHADE_NATIVE;
}

struct counted_frames export_frames(const struct trace *trace, const struct charge *charge)
{
    static const uint32_t unknown_frame = 0;
    if (charge->first == trace->depth)
        return (struct counted_frames){&unknown_frame, 1, 0};
    return (struct counted_frames){trace->frames + charge->first, trace->depth - charge->first,
                                   charge->paying - charge->first};
}

struct export_span export_span(const struct profile *profile, const struct query *query)
{
    uint64_t start = UINT64_MAX, end = 0;
    for (size_t id = 1; id < arrlenu(profile->intervals); id++) {
        const struct interval_row *interval = &profile->intervals[id];
        if (!query_keeps_interval(query, interval))
            continue;
        start = interval->start_ns < start ? interval->start_ns : start;
        end = interval->end_ns > end ? interval->end_ns : end;
    }
    start = start < end ? start : end;
    return (struct export_span){profile->capture.started_at_ns + start, end - start};
}

struct export_span export_span_from(struct export_span span, uint64_t earliest_ns)
{
    if (earliest_ns <= span.start_ns)
        return span;
    uint64_t delay = earliest_ns - span.start_ns;
    return (struct export_span){earliest_ns, delay < span.length_ns ? span.length_ns - delay : 1};
}
