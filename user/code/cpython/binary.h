/* The CPython interpreter in a binary: `python` itself, libpython, or a program that embeds it. */
#pragma once

#include "code/cpython/versions.h"
#include "code/symbols/elf_file.h"

/* Addresses are the binary's own. Nothing changes once it is made, so threads may share it. */
struct cpython_binary {
    char *problem; /* why its frames cannot be read, to follow its path in a sentence; or NULL */
    struct cpython_version version;
    uint64_t runtime;
    uint64_t hash_secret;          /* by which it hashes strings; 0 if it does not say */
    uint64_t loop_start, loop_end; /* the evaluation loop, without any part that was split off */
    struct cpython_stretch *stretches;
};

/* NULL if the file holds no interpreter. Accepts NULL, as does the next. */
struct cpython_binary *cpython_binary_new(const struct elf_file *file);
void cpython_binary_free(struct cpython_binary *binary);

/* Whether the file is CPython's own program, which takes -c, rather than one that embeds it. */
bool cpython_is_command(const struct elf_file *file, const char *path);

/* Whether the code at `address` is the interpreter's, rather than the embedding program's. */
bool cpython_binary_owns(const struct cpython_binary *binary, uint64_t address);
