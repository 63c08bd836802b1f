/*
 * What `top` shows at one level, as rows of cells. The profile is read anew every second and its
 * ids change, so things are chosen by keys that last.
 */
#pragma once

#include "profile/profile.h"
#include "report/text/cells.h"

enum level {
    LEVEL_CONTAINERS,
    LEVEL_PROCESSES,
    LEVEL_FUNCTIONS,
    LEVEL_LINES,
};

enum ranking {
    RANK_CPU,
    RANK_USER,
    RANK_SYS,
    RANK_TOTAL, /* with callees; as RANK_CPU for anything but functions */
    RANK_NAME,
    RANKING_COUNT,
};

struct sheet_request {
    enum level level;
    const char *chosen[LEVEL_LINES]; /* the key of a row at each level above; NULL for all rows */
    enum ranking ranking;
    bool each_process;  /* rather than a row for each program */
    const char **mine;  /* as a query has them */
    const char *search; /* a table keeps the rows that contain it */
    uint64_t window_ns; /* how much of the profile's end counts */
    size_t columns;
};

struct sheet_row {
    struct cell_line line;
    char *key;  /* NULL for a row that leads nowhere */
    char *name; /* what searching and sorting see: plain text, and never cut */
    uint64_t weight, total;
};

struct sheet {
    struct cell_line totals, heading;
    struct sheet_row *rows; /* an stb_ds array */
    size_t hottest;         /* of the rows */
};

struct sheet sheet_build(const struct profile *profile, const struct sheet_request *request);
void sheet_free(struct sheet *sheet);
