/*
 * Each line is "START SIZE NAME", with the numbers in hexadecimal. Other lines are passed over.
 *
 * A map may have millions of lines, so all that is kept of one is its name and a range. The range's
 * value is the entry's id:
 *
 *   | the name's place in the store, plus one | a hash of the name |
 */
#include "code/jit/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bisect.h"
#include "base/containers.h"
#include "base/range_index.h"
#include "base/strings.h"
#include "code/jit/name_store.h"

enum {
    READ_SIZE = 65536, /* also the longest line */
    HASH_BITS = 32,
    MAX_NAME_BYTES = 1 << 28,
    MAX_ENTRIES = 1 << 21,
    MAX_FILE_BYTES = 1 << 30,
    MAX_OVERLAPS_COMPARED = 64,
};

/* A time, and the least id that an entry read from then on can have. */
struct moment {
    uint64_t ns;
    uint64_t first_id;
};

struct perf_map {
    int fd;
    off_t offset;
    bool in_long_line;
    char tail[128]; /* the bytes before `offset`, to notice a file that was written again */
    size_t tail_size;
    struct range_index index;
    struct name_store names;
    struct moment *readings; /* the refreshes that found entries */
    struct moment *restarts; /* the file was started afresh, and earlier entries no longer hold */
};

struct perf_map *perf_map_new(int fd)
{
    struct perf_map *map = xcalloc(1, sizeof(*map));
    map->fd = fd;
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    close(map->fd);
    name_store_clear(&map->names);
    arrfree(map->readings);
    arrfree(map->restarts);
    range_index_clear(&map->index);
    free(map);
}

static uint64_t first_id_at(size_t place)
{
    return (uint64_t)(place + 1) << HASH_BITS;
}

char *perf_map_name(const struct perf_map *map, struct perf_map_entry entry)
{
    return name_store_get(&map->names, (entry.id >> HASH_BITS) - 1);
}

/* Reads a number and the blanks after it. */
static bool parse_number(const char **text, uint64_t *number)
{
    char *end;
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, &end, 16);
    *text = end + strspn(end, " \t");
    return errno == 0 && *text > end;
}

struct overlap_search {
    uint32_t hash;
    int compared;
    bool renamed;
};

static bool compare_names(void *context, const struct range *range)
{
    struct overlap_search *search = context;
    search->renamed =
        ++search->compared > MAX_OVERLAPS_COMPARED || (uint32_t)range->value != search->hash;
    return !search->renamed;
}

/* Returns whether it gives another name to an address of an earlier refresh. */
static bool parse_line(struct perf_map *map, const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    text += strspn(text, " \t");
    uint64_t start, size;
    if (!parse_number(&text, &start) || !parse_number(&text, &size) || size == 0 ||
        size > UINT64_MAX - start)
        return false;
    size_t length = strnlen(text, LONGEST_STORED_NAME);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length == 0)
        return false;
    struct overlap_search search = {.hash = (uint32_t)XXH3_64bits(text, length)};
    range_index_visit(&map->index, start, start + size, compare_names, &search);
    range_index_add(&map->index, start, start + size,
                    first_id_at(name_store_add(&map->names, text, length)) | search.hash);
    return search.renamed;
}

/* Returns how many bytes are done with. */
static size_t parse_lines(struct perf_map *map, char *text, size_t size, bool *renamed)
{
    char *line = text;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        *end = '\0';
        /* A writer that keeps its position after a truncation leaves zeros before its line. */
        while (line < end && !*line)
            line++;
        if (!map->in_long_line)
            *renamed |= parse_line(map, line);
        map->in_long_line = false;
        *end = '\n';
    }
    if (line > text || size < READ_SIZE)
        return (size_t)(line - text);
    size_t zeros = 0;
    while (zeros < size && !text[zeros])
        zeros++;
    map->in_long_line |= zeros == 0;
    return zeros ? zeros : size;
}

static bool was_rewritten(const struct perf_map *map)
{
    char now[sizeof(map->tail)];
    if (map->tail_size == 0)
        return false;
    ssize_t size = pread(map->fd, now, map->tail_size, map->offset - (off_t)map->tail_size);
    return size >= 0 &&
           ((size_t)size < map->tail_size || memcmp(now, map->tail, map->tail_size) != 0);
}

static int read_new_lines(struct perf_map *map, bool *renamed, struct error *err)
{
    char text[READ_SIZE];
    for (;;) {
        if (map->offset > MAX_FILE_BYTES || arrlen(map->index.ranges) > MAX_ENTRIES ||
            name_store_size(&map->names) > MAX_NAME_BYTES)
            return error_set(err, "the perf map is too large: newer code will have no names");
        ssize_t size = pread(map->fd, text, sizeof(text), map->offset);
        if (size < 0)
            return error_set_errno(err, "cannot read the perf map");
        size_t done = parse_lines(map, text, (size_t)size, renamed);
        if (done == 0)
            return 0;
        map->offset += (off_t)done;
        map->tail_size = done < sizeof(map->tail) ? done : sizeof(map->tail);
        memcpy(map->tail, text + done - map->tail_size, map->tail_size);
        if ((size_t)size < sizeof(text))
            return 0;
    }
}

int perf_map_refresh(struct perf_map *map, uint64_t now_ns, bool *reused, struct error *err)
{
    size_t stored = name_store_size(&map->names);
    struct moment now = {now_ns, first_id_at(stored)};
    *reused = was_rewritten(map);
    if (*reused) {
        if (!map->restarts || arrlast(map->restarts).first_id < now.first_id)
            arrput(map->restarts, now);
        map->offset = 0;
        map->tail_size = 0;
        map->in_long_line = false;
    }
    int result = read_new_lines(map, reused, err);
    range_index_commit(&map->index);
    if (name_store_size(&map->names) > stored)
        arrput(map->readings, now);
    return result;
}

struct time_search {
    const struct perf_map *map;
    uint64_t time_ns;
    uint64_t first_id;
    struct perf_map_entry best;
    uint64_t best_late_ns;
};

static bool keep_best(void *context, const struct range *range)
{
    struct time_search *search = context;
    const struct moment *readings = search->map->readings;
    size_t begun = bisect(i, arrlenu(readings), readings[i].first_id <= range->value);
    uint64_t seen_ns = readings[begun - 1].ns;
    uint64_t late_ns = seen_ns > search->time_ns ? seen_ns - search->time_ns : 0;
    if (range->value >= search->first_id &&
        (late_ns < search->best_late_ns ||
         (late_ns == search->best_late_ns && range->value > search->best.id))) {
        search->best = (struct perf_map_entry){range->value, range->start};
        search->best_late_ns = late_ns;
    }
    return true;
}

struct perf_map_entry perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns)
{
    struct time_search search = {.map = map, .time_ns = time_ns, .best_late_ns = UINT64_MAX};
    for (ptrdiff_t i = arrlen(map->restarts) - 1; i >= 0 && !search.first_id; i--)
        if (map->restarts[i].ns <= time_ns)
            search.first_id = map->restarts[i].first_id;
    range_index_visit(&map->index, address, address + 1, keep_best, &search);
    return search.best;
}
