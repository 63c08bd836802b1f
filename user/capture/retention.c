#include "capture/retention.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"

#define MINUTE_S 60.0
#define HOUR_S 3600.0
#define DAY_S 86400.0
#define MEMORY_S (6 * HOUR_S)
#define NOTABLE_FACTOR 1.5

static char *size_text(double bytes)
{
    return bytes >= 1 << 30   ? xasprintf("%.1f GB", bytes / (1 << 30))
           : bytes >= 1 << 20 ? xasprintf("%.1f MB", bytes / (1 << 20))
                              : xasprintf("%.0f kB", bytes / (1 << 10));
}

static char *time_text(double seconds)
{
    return seconds >= 2 * DAY_S      ? xasprintf("%.1f days", seconds / DAY_S)
           : seconds >= 2 * HOUR_S   ? xasprintf("%.0f hours", seconds / HOUR_S)
           : seconds >= 2 * MINUTE_S ? xasprintf("%.0f minutes", seconds / MINUTE_S)
                                     : xasprintf("%.0f s", seconds);
}

void retention_add_trim(struct retention *retention, struct shelf_trim trim)
{
    if (trim.bytes_found > retention->trim.bytes_left)
        retention->added += trim.bytes_found - retention->trim.bytes_left;
    retention->trim = trim;
}

void retention_start(struct retention *retention, uint64_t now_ns)
{
    retention->added = 0;
    retention->estimated_ns = now_ns;
}

bool retention_estimate(struct retention *retention, struct shelf_limits limits, uint64_t now_ns,
                        struct error *news)
{
    struct shelf_trim trim = retention->trim;
    double seconds = (double)(now_ns - retention->estimated_ns) / NS_PER_S;
    double weight = exp(-seconds / MEMORY_S);
    retention->bytes = retention->bytes * weight + (double)retention->added;
    retention->seconds = retention->seconds * weight + seconds;
    retention_start(retention, now_ns);
    if (retention->bytes <= 0 || retention->seconds <= 0)
        return false;

    double rate = retention->bytes / retention->seconds, age_s = (double)limits.age_ns / NS_PER_S;
    double kept_s = fmin((double)trim.capacity / rate, age_s);
    if (kept_s < retention->told_s * NOTABLE_FACTOR && kept_s > retention->told_s / NOTABLE_FACTOR)
        return false;
    retention->told_s = kept_s;
    char *minute = size_text(rate * MINUTE_S), *room = size_text((double)trim.room);
    char *kept = time_text(kept_s);
    if (kept_s >= age_s)
        error_set(news, "recordings take %s a minute, and are kept for %s (--max-age)", minute,
                  kept);
    else
        error_set(news, "recordings take %s a minute, so %s (%s) holds about %s", minute, room,
                  trim.room < limits.bytes ? "what the disk can spare" : "--max-size", kept);
    free(minute);
    free(room);
    free(kept);
    return true;
}
