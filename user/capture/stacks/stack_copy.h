/* Copies of stacks: the pages that each CPU has sent ahead of its next sample, or that are read. */
#pragma once

#include "code/symbols/access.h"
#include "records.h"

struct stack_copies;

struct stack_copies *stack_copies_new(void);
void stack_copies_free(struct stack_copies *copies);

void stack_copies_add(struct stack_copies *copies, const struct stack_page_record *page);

/* Reads the pages of the sample that `cpu` took at `time_ns`. Valid until the next call. */
struct memory_reader stack_copies_reader(struct stack_copies *copies, uint32_t cpu,
                                         uint64_t time_ns);

/* Reads a stack that holds still from `memory`, a page at a time. Valid until the next call. */
struct memory_reader stack_copies_of_still(struct stack_copies *copies,
                                           struct memory_reader memory);
