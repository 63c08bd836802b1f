/*
 * A perf map that is read as it grows. A form feed stands for a refresh, a vertical tab for a
 * truncation, and a bell for more text than one read takes.
 */
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "code/jit/perf_map.h"
#include "fuzz.h"

enum {
    LONG_TEXT = 70000,
    MOST_LONG_TEXTS = 2,
    MOST_REFRESHES = 16,
};

static void look_up(const struct perf_map *map, uint64_t time_ns)
{
    for (uint64_t address = 0xff8; address < 0x1100; address += 0x18) {
        struct perf_map_entry entry = perf_map_find(map, address, time_ns);
        if (!entry.id)
            continue;
        char *name = perf_map_name(map, entry);
        REQUIRE(address >= entry.start && strlen(name) > 0);
        free(name);
    }
}

void fuzz(struct input input)
{
    static const char events[] = {'\f', '\v', '\a'};
    static char long_text[LONG_TEXT];
    int fd = file_of((struct input){input.bytes, 0}), long_texts = 0;
    struct perf_map *map = perf_map_new(fd);
    for (uint64_t now_ns = 1; input.size && now_ns <= MOST_REFRESHES; now_ns++) {
        size_t length = 0;
        while (length < input.size && !memchr(events, input.bytes[length], sizeof(events)))
            length++;
        REQUIRE(write(fd, take_bytes(&input, length).bytes, length) == (ssize_t)length);
        uint64_t event = take_number(&input, 1);
        if (event == '\a' && long_texts++ < MOST_LONG_TEXTS) {
            memset(long_text, (int)take_number(&input, 1), LONG_TEXT);
            REQUIRE(write(fd, long_text, LONG_TEXT) == LONG_TEXT);
        }
        bool reused;
        REQUIRE(perf_map_refresh(map, now_ns, &reused, NULL) == 0);
        look_up(map, now_ns / 2);
        look_up(map, now_ns);
        if (event == '\v')
            REQUIRE(ftruncate(fd, 0) == 0);
    }
    perf_map_free(map);
}

void make_seeds(void)
{
    add_text_seed("1000 40 JS:*f /a.js:1:1\n0x1040 0x20 py::g:/b.py\n10\f60 8 late \r\n");
    add_text_seed("\xef\xbb\xbf 1000 80 old\n\f1010 10 new\n\v\f1000 ffffffffffffefff all\n");
    add_text_seed("1000 10 \ax\n1020 10 after\n\v1040 10 again\n");
}
