#include "top/feed.h"

#include <unistd.h>

#include "base/containers.h"
#include "profile/save.h"
#include "profile/series.h"

enum {
    /* However much there is to read, reading takes no more than a twentieth of a CPU. */
    REST_PER_WORK = 20,
};

/* A recording is up to a second behind, and the window ends where it does. */
#define LAG_NS (2 * NS_PER_S)

static struct profile *load(const struct feed *feed, struct span range, struct error *err)
{
    int fd = profile_open(feed->directory, err);
    struct series *series = fd < 0 ? NULL : series_open(fd, feed->directory, err);
    struct profile *profile = series ? series_load(series, range, err) : NULL;
    series_close(series);
    if (fd >= 0)
        close(fd);
    return profile;
}

void feed_read(struct feed *feed)
{
    uint64_t before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    bool frozen = feed->paused || feed->ended;
    struct span range = ALL_TIME;
    if (!frozen)
        range.start_ns = (int64_t)(clock_ns(CLOCK_REALTIME) - feed->window_ns - LAG_NS);
    struct profile *profile = load(feed, range, NULL);
    if (profile && arrlen(profile->intervals) > 1) {
        profile_free(feed->profile);
        feed->profile = profile;
    } else {
        profile_free(profile);
    }
    uint64_t rest = REST_PER_WORK * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before);
    uint64_t least = feed->profile ? NS_PER_S : NS_PER_S / 5;
    feed->next_read_ns = frozen ? UINT64_MAX : monotonic_ns() + (rest > least ? rest : least);
}

int feed_save(const struct feed *feed, const char *path, uint64_t *length_ns, struct error *err)
{
    if (!feed->profile)
        return error_set(err, "nothing has been recorded yet");
    struct profile *fresh = feed->paused || feed->ended ? NULL : load(feed, ALL_TIME, err);
    const struct profile *profile = feed->paused || feed->ended ? feed->profile : fresh;
    if (!profile)
        return -1;
    *length_ns = arrlast(profile->intervals).end_ns;
    int result = profile_save(profile, path, err);
    profile_free(fresh);
    return result;
}
