/* The code that a process describes in jitdump files, which it announces by mapping them. */
#pragma once

#include "process/process.h"

/* All zero is empty. */
struct dumped_code {
    struct open_dump *dumps;
    uint32_t files_searched;
    uint64_t read_ns;
};

void dumped_code_clear(struct dumped_code *code);

/* Reads what was added to the files that have been found. Returns false if there are none. */
bool dumped_code_follow(struct dumped_code *code, struct process *process);

/* The function at `address` at `time_ns`, which `code` keeps, and where it starts; or NULL. */
struct module *dumped_code_find(struct dumped_code *code, struct process *process, uint64_t address,
                                uint64_t time_ns, uint64_t *start);
