/* Finds the CPython that a process runs, and the program that can run the same release again. */
#pragma once

#include "process/process.h"
#include "process/python.h"

/* Which the process keeps. NULL if it runs none that we can read. For the collecting thread. */
struct python *python_of(struct process *process);
