/* What the writer and the loader agree on. docs/recording.md explains the tables. */
#pragma once

enum {
    SCHEMA_APPLICATION_ID = 0x4a49544c, /* "JITL" */
    SCHEMA_VERSION = 1,
    /* The most that a block of stacks may hold once inflated, in bytes. */
    SCHEMA_STACK_BLOCK_LIMIT = 1 << 20,
    /* The most locations in a stack, and the most frames in a location. */
    SCHEMA_DEPTH_LIMIT = 1 << 14,
};

/* Creates the tables. */
extern const char *const schema_sql;

/* A name for `path` that SQLite cannot take for a URI or for ":memory:". The caller frees it. */
char *schema_file_name(const char *path);
