/* The table of a Go 1.20 program with two functions, the first of which inlines a call. */
#include <stddef.h>
#include <stdint.h>

struct record {
    uint32_t entry, name, unused[2], frame_sizes, files, lines, stream_count, unit, first_line;
    uint8_t kind, flags, padding, data_count;
    uint32_t streams[3], data[4];
};

struct table {
    uint64_t header[9];
    char names[32], files[16];
    uint32_t units[2];
    uint8_t streams[24];
    uint32_t index[6];
    struct record records[2];
    uint32_t inlined_call[4];
};

#define RECORD(n) (offsetof(struct table, records[n]) - offsetof(struct table, index))

static const struct table table = {
    .header = {0x08010000fffffff1, 2, 0, 0, offsetof(struct table, names)},
    .names = "main.f\0main.g\0runtime.mcall",
    .files = "/a.go\0/b.go",
    .units = {0, 6},
    /* Frame sizes at 1, files at 6, lines at 11 and inlined calls at 16. */
    .streams = {0, 2, 4, 32, 28, 0, 2, 8, 2, 24, 0, 16, 8, 4, 24, 0, 0, 8, 2, 24, 0},
    .index = {0, RECORD(0), 32, RECORD(1), 48},
    .records = {{.frame_sizes = 1,
                 .files = 6,
                 .lines = 11,
                 .stream_count = 3,
                 .first_line = 5,
                 .data_count = 4,
                 .streams = {0, 0, 16}},
                {.entry = 32, .name = 14}},
    .inlined_call = {0, 7, 0, 9},
};

__asm__(".text; .globl _start; _start: .fill 48, 1, 0x90");
extern const char _start[];

__attribute__((section(".noptrdata"))) const void *module[44] = {
    &table,
    table.names,
    [4] = table.units,
    [7] = table.files,
    [10] = table.streams,
    [13] = table.index,
    [22] = _start,
    [40] = table.inlined_call,
};
