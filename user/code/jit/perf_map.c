/* Each line is "START SIZE NAME", with the numbers in hexadecimal. Other lines are passed over. */
#include "code/jit/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/range_index.h"
#include "base/strings.h"

enum {
    READ_SIZE = 65536, /* also the longest line */
    MAX_NAME = 4096,
    NAME_BLOCK = 65536,
    MAX_NAME_BLOCKS = 4096,
    MAX_ENTRIES = 1 << 21,
    MAX_FILE_BYTES = 1 << 30,
    MAX_OVERLAPS_COMPARED = 64,
};

/* The file was started afresh: from then on, the entries before `first_entry` no longer hold. */
struct restart {
    uint64_t seen_ns;
    size_t first_entry;
};

struct perf_map {
    int fd;
    off_t offset;
    bool in_long_line;
    char tail[128]; /* the bytes before `offset`, to notice a file that was written again */
    size_t tail_size;
    struct perf_map_entry *entries;
    struct range_index index; /* values index `entries` */
    struct restart *restarts;
    char **name_blocks;
    size_t block_used;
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
    array_each (block, map->name_blocks)
        free(*block);
    arrfree(map->name_blocks);
    arrfree(map->entries);
    arrfree(map->restarts);
    range_index_clear(&map->index);
    free(map);
}

static const char *keep_name(struct perf_map *map, const char *name, size_t length)
{
    if (!map->name_blocks || map->block_used + length >= NAME_BLOCK) {
        arrput(map->name_blocks, xcalloc(1, NAME_BLOCK));
        map->block_used = 0;
    }
    char *copy = memcpy(arrlast(map->name_blocks) + map->block_used, name, length);
    map->block_used += length + 1;
    return copy;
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

static void parse_line(struct perf_map *map, const char *text, uint64_t now_ns)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    text += strspn(text, " \t");
    struct perf_map_entry entry = {.serial = arrlenu(map->entries) + 1, .seen_ns = now_ns};
    if (!parse_number(&text, &entry.start) || !parse_number(&text, &entry.size) ||
        entry.size == 0 || entry.size > UINT64_MAX - entry.start)
        return;
    size_t length = strnlen(text, MAX_NAME);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length == 0)
        return;
    entry.name = keep_name(map, text, length);
    range_index_add(&map->index, entry.start, entry.start + entry.size, arrlenu(map->entries));
    arrput(map->entries, entry);
}

/* Returns how many bytes are done with. */
static size_t parse_lines(struct perf_map *map, char *text, size_t size, uint64_t now_ns)
{
    char *line = text;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        *end = '\0';
        /* A writer that keeps its position after a truncation leaves zeros before its line. */
        while (line < end && !*line)
            line++;
        if (!map->in_long_line)
            parse_line(map, line, now_ns);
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

static int read_new_lines(struct perf_map *map, uint64_t now_ns, struct error *err)
{
    char text[READ_SIZE];
    for (;;) {
        if (map->offset > MAX_FILE_BYTES || arrlen(map->entries) > MAX_ENTRIES ||
            arrlen(map->name_blocks) > MAX_NAME_BLOCKS)
            return error_set(err, "the perf map is too large: newer code will have no names");
        ssize_t size = pread(map->fd, text, sizeof(text), map->offset);
        if (size < 0)
            return error_set_errno(err, "cannot read the perf map");
        size_t done = parse_lines(map, text, (size_t)size, now_ns);
        if (done == 0)
            return 0;
        map->offset += (off_t)done;
        map->tail_size = done < sizeof(map->tail) ? done : sizeof(map->tail);
        memcpy(map->tail, text + done - map->tail_size, map->tail_size);
        if ((size_t)size < sizeof(text))
            return 0;
    }
}

struct overlap_search {
    const struct perf_map *map;
    size_t entry;
    int compared;
    bool renamed;
};

static bool compare_names(void *context, const struct range *range)
{
    struct overlap_search *search = context;
    const struct perf_map_entry *entries = search->map->entries;
    search->renamed = ++search->compared > MAX_OVERLAPS_COMPARED ||
                      strcmp(entries[range->value].name, entries[search->entry].name) != 0;
    return !search->renamed;
}

static bool any_renamed(const struct perf_map *map, size_t first)
{
    for (size_t i = first; i < arrlenu(map->entries); i++) {
        const struct perf_map_entry *entry = &map->entries[i];
        struct overlap_search search = {.map = map, .entry = i};
        range_index_visit(&map->index, entry->start, entry->start + entry->size, compare_names,
                          &search);
        if (search.renamed)
            return true;
    }
    return false;
}

int perf_map_refresh(struct perf_map *map, uint64_t now_ns, bool *reused, struct error *err)
{
    size_t first = arrlenu(map->entries);
    bool restarted = was_rewritten(map);
    if (restarted) {
        if (!map->restarts || arrlast(map->restarts).first_entry < first)
            arrput(map->restarts, ((struct restart){now_ns, first}));
        map->offset = 0;
        map->tail_size = 0;
        map->in_long_line = false;
    }
    int result = read_new_lines(map, now_ns, err);
    range_index_commit(&map->index);
    if (reused)
        *reused = restarted || any_renamed(map, first);
    return result;
}

struct time_search {
    const struct perf_map *map;
    uint64_t time_ns;
    size_t first_entry;
    const struct perf_map_entry *best;
};

static bool is_better(const struct perf_map_entry *entry, const struct perf_map_entry *best,
                      uint64_t time_ns)
{
    bool seen = entry->seen_ns <= time_ns, best_seen = best->seen_ns <= time_ns;
    if (seen != best_seen)
        return seen;
    if (!seen && entry->seen_ns != best->seen_ns)
        return entry->seen_ns < best->seen_ns;
    return entry->serial > best->serial;
}

static bool keep_best(void *context, const struct range *range)
{
    struct time_search *search = context;
    const struct perf_map_entry *entry = &search->map->entries[range->value];
    if (range->value >= search->first_entry &&
        (!search->best || is_better(entry, search->best, search->time_ns)))
        search->best = entry;
    return true;
}

const struct perf_map_entry *perf_map_find(const struct perf_map *map, uint64_t address,
                                           uint64_t time_ns)
{
    struct time_search search = {.map = map, .time_ns = time_ns};
    for (ptrdiff_t i = arrlen(map->restarts) - 1; i >= 0 && !search.first_entry; i--)
        if (map->restarts[i].seen_ns <= time_ns)
            search.first_entry = map->restarts[i].first_entry;
    range_index_visit(&map->index, address, address + 1, keep_best, &search);
    return search.best;
}
