/* What the writer and the loader agree on. docs/reference/recording.md explains the tables. */
#pragma once

enum {
    SCHEMA_APPLICATION_ID = 0x4a49544c, /* "JITL" */
    SCHEMA_VERSION = 2,
    /* The most that a block of stacks may hold once inflated, in bytes. */
    SCHEMA_STACK_BLOCK_LIMIT = 1 << 20,
    /* The most bytes that a deflated value may hold for each that it takes in the file. */
    SCHEMA_INFLATION_LIMIT = 32,
    /* The most bytes in a value, once inflated. */
    SCHEMA_VALUE_LIMIT = 256 << 20,
    /* The most columns that are read from a table. */
    SCHEMA_COLUMN_LIMIT = 24,
    /* The most locations in a stack, and the most frames in a location. */
    SCHEMA_DEPTH_LIMIT = 1 << 14,
};

/* Creates the tables of the format that we write. */
extern const char *const schema_sql;

/* A name for `path` that SQLite cannot take for a URI or for ":memory:". The caller frees it. */
char *schema_file_name(const char *path);
