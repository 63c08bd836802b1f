/*
 * Groups processes by the program that they run, for people to read.
 *
 * A recording has a row for each program in each process, so a shell that starts a command leaves
 * one for the instant between fork and exec. Here the command's row stands for that one too.
 */
#pragma once

#include "report/analysis/totals.h"

/* The processes of one program in one container. */
struct program_tally {
    char *name;
    uint32_t container;
    struct cost cost;
    struct owner_tally *processes; /* an stb_ds array, ranked as the tally's are */
};

struct programs {
    struct program_tally *ranked; /* an stb_ds array, the most CPU time first */
    /* By process id. The second is a place in `ranked`, and only for the tally's processes. */
    uint32_t *standing, *places;
};

struct programs programs_of(const struct tally *tally);
void programs_clear(struct programs *programs);

/* By process id, the row that stands for it: mostly itself. For the caller to free. */
uint32_t *programs_standing(const struct profile *profile);

/* The command of a program's processes, if they agree; or else its name. For the caller to free. */
char *program_label(const struct profile *profile, const struct program_tally *program);
