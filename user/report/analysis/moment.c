#include "report/analysis/moment.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/duration.h"

#define SECOND ((int64_t)NS_PER_S)

static bool parse_time_of_day(const char *text, struct moment *moment)
{
    struct tm fields = {0};
    const char *rest = strptime(text, "%H:%M", &fields);
    if (rest && *rest)
        rest = strptime(rest, ":%S", &fields);
    moment->kind = MOMENT_TIME_OF_DAY;
    moment->ns = (fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec) * SECOND;
    return rest && !*rest;
}

static bool parse_rfc3339(const char *text, struct moment *moment)
{
    struct tm fields = {.tm_isdst = -1}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (!rest || !*rest || !strchr("Tt ", *rest))
        return false;
    struct tm date = fields;
    timegm(&date);
    rest = strptime(rest + 1, "%H:%M:%S", &fields);
    /* Nanoseconds since the epoch overflow in 2262. */
    if (!rest || date.tm_mday != fields.tm_mday || fields.tm_year < 70 || fields.tm_year > 360)
        return false;
    int64_t fraction = 0;
    if (*rest == '.' && isdigit((unsigned char)rest[1]))
        for (int64_t unit = SECOND / 10; isdigit((unsigned char)*++rest); unit /= 10)
            fraction += (*rest - '0') * unit;
    bool local = !*rest;
    if (!local)
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    moment->kind = MOMENT_ABSOLUTE;
    moment->ns = (local ? mktime(&fields) : timegm(&fields) - zone.tm_gmtoff) * SECOND + fraction;
    return rest && !*rest;
}

bool moment_parse(const char *text, struct moment *moment)
{
    uint64_t ns;
    if (duration_parse(text, &ns) && ns <= INT64_MAX) {
        *moment = (struct moment){MOMENT_OFFSET, (int64_t)ns};
        return true;
    }
    return parse_time_of_day(text, moment) || parse_rfc3339(text, moment);
}

/* The time of day `moment`, `days` after the day of `time`. */
static time_t on_day(struct moment moment, time_t time, int days)
{
    struct tm fields;
    localtime_r(&time, &fields);
    int seconds = (int)(moment.ns / SECOND);
    fields.tm_mday += days;
    fields.tm_hour = seconds / 3600;
    fields.tm_min = seconds / 60 % 60;
    fields.tm_sec = seconds % 60;
    fields.tm_isdst = -1;
    return mktime(&fields);
}

static time_t latest_by(struct moment moment, time_t time)
{
    time_t today = on_day(moment, time, 0);
    return today <= time ? today : on_day(moment, time, -1);
}

static int64_t later_by(int64_t since_epoch, int64_t offset)
{
    return offset > INT64_MAX - since_epoch ? INT64_MAX : since_epoch + offset;
}

static int64_t offset_of(struct span recorded, time_t time)
{
    time = time > INT64_MAX / SECOND ? INT64_MAX / SECOND : time < 0 ? 0 : time;
    return time * SECOND - recorded.start_ns;
}

static int64_t resolve(struct span recorded, struct moment moment, time_t now)
{
    if (moment.kind != MOMENT_TIME_OF_DAY) {
        int64_t since_epoch = moment.ns < 0 ? 0 : moment.ns;
        return moment.kind == MOMENT_ABSOLUTE ? since_epoch - recorded.start_ns : moment.ns;
    }
    int64_t within = offset_of(recorded, latest_by(moment, recorded.end_ns / SECOND));
    return within >= 0 ? within : offset_of(recorded, latest_by(moment, now));
}

void moment_set_range(struct query *query, struct span recorded, struct moment since,
                      struct moment until, time_t now)
{
    query->has_since = since.kind != MOMENT_NONE;
    query->has_until = until.kind != MOMENT_NONE;
    query->since_ns = resolve(recorded, since, now);
    query->until_ns = resolve(recorded, until, now);
    if (since.kind == MOMENT_LAST) {
        int64_t end = recorded.end_ns - recorded.start_ns;
        end = query->has_until && query->until_ns < end ? query->until_ns : end;
        query->since_ns = end > since.ns ? end - since.ns : 0;
        return;
    }
    /* At 03:05, "03:00 until 03:10" does not end yesterday. */
    if (query->has_since && until.kind == MOMENT_TIME_OF_DAY && query->until_ns < query->since_ns) {
        time_t from = later_by(recorded.start_ns, query->since_ns) / SECOND;
        query->until_ns = offset_of(recorded, on_day(until, latest_by(until, from), 1));
    }
    /* Nor does it miss recordings that began at 03:02, days ago. */
    if (since.kind == MOMENT_TIME_OF_DAY && until.kind == MOMENT_TIME_OF_DAY &&
        query->since_ns > recorded.end_ns - recorded.start_ns) {
        time_t from = latest_by(since, recorded.end_ns / SECOND);
        int64_t end = offset_of(recorded, on_day(until, latest_by(until, from), 1));
        if (end > 0) {
            query->since_ns = offset_of(recorded, from);
            query->until_ns = end;
        }
    }
}

int moment_find_range(struct series *series, struct query *query, struct moment since,
                      struct moment until, struct span *range, struct error *err)
{
    struct span recorded;
    *range = ALL_TIME;
    if (since.kind == MOMENT_NONE && until.kind == MOMENT_NONE)
        return 0;
    if (series_span(series, &recorded, err) < 0)
        return -1;
    moment_set_range(query, recorded, since, until, time(NULL));
    if (query->has_since)
        range->start_ns = later_by(recorded.start_ns, query->since_ns);
    if (query->has_until)
        range->end_ns = later_by(recorded.start_ns, query->until_ns);
    return 0;
}

void moment_align(struct query *query, struct span range, const struct profile *profile)
{
    query->since_ns = range.start_ns - (int64_t)profile->capture.started_at_ns;
    query->until_ns = range.end_ns - (int64_t)profile->capture.started_at_ns;
}

struct profile *moment_load(struct series *series, struct query *query, struct moment since,
                            struct moment until, struct error *err)
{
    struct span range;
    if (moment_find_range(series, query, since, until, &range, err) < 0)
        return NULL;
    struct profile *profile = series_load(series, range, err);
    if (profile)
        moment_align(query, range, profile);
    return profile;
}
