/*
 * Writes a recording as a capture goes. What was added up to the last commit survives a crash.
 *
 * The adding functions return the row's id and do not fail: the first error is kept, later calls do
 * nothing, and the next commit reports it. Strings may hold any bytes. One thread at a time.
 */
#pragma once

#include "base/error.h"
#include "profile/types.h"

struct writer;

/*
 * Creates `path` with mode 0600, keeping a previous recording as `path`.old, and commits an empty
 * one. It opens every file that it will need, so the caller may drop its rights afterwards.
 */
struct writer *writer_create(const char *path, struct error *err);

/* The same, but a previous one is only put aside: placement_settle() or _undo() must follow. */
struct writer *writer_create_on_trial(const char *path, struct error *err);

/*
 * As writer_create(), for a small file that is written in one go. It takes less room, but a source
 * comes with its text, of at most WRITER_DENSE_TEXT_LIMIT bytes, and keeps it.
 */
struct writer *writer_create_dense(const char *path, struct error *err);

#define WRITER_DENSE_TEXT_LIMIT (1 << 20)

/* Commits, closes, and waits for the disk. Accepts NULL. */
int writer_close(struct writer *writer, struct error *err);

int writer_commit(struct writer *writer, struct error *err);

/* Commits, and waits for the disk. */
int writer_sync(struct writer *writer, struct error *err);

/* A later call replaces an earlier one. */
void writer_set_capture(struct writer *writer, const struct capture_row *capture);

/* Says that the capture, or this recording's part of it, went on to its end. */
void writer_mark_ended(struct writer *writer);

/* Equal rows get the same id, except that a stack last added long ago may get another. */
uint32_t writer_add_container(struct writer *writer, const struct container_row *container);
uint32_t writer_add_source(struct writer *writer, const struct source_row *source);
uint32_t writer_add_mapping(struct writer *writer, const struct mapping_row *mapping);
uint32_t writer_add_function(struct writer *writer, const struct function_row *function);
uint32_t writer_add_thread(struct writer *writer, const struct thread_row *thread);
uint32_t writer_add_stack(struct writer *writer, const uint32_t *locations, size_t count);
uint32_t writer_add_note(struct writer *writer, const char *code, const char *message);
void writer_add_note_subject(struct writer *writer, uint32_t note, int32_t pid, const char *name);

/* Rewrites the note in row `*note`. If that is 0, adds one and sets it. */
void writer_set_note(struct writer *writer, uint32_t *note, const char *code, const char *message);

/* Each call makes a new row. */
uint32_t writer_begin_source(struct writer *writer, const char *path);
uint32_t writer_add_process(struct writer *writer, const struct process_row *process);
uint32_t writer_add_code(struct writer *writer, const struct code_row *code);
uint32_t writer_add_location(struct writer *writer, const struct location_row *location);
void writer_add_obstacle(struct writer *writer, uint32_t code, const struct obstacle_row *row);

/*
 * A later call replaces an earlier one, which is how recovered lines reach earlier samples. With a
 * `count` of 0 it does nothing.
 */
void writer_set_source_text(struct writer *writer, uint32_t source, const char *bytes, size_t size);
void writer_set_frames(struct writer *writer, uint32_t location, const struct frame_row *frames,
                       size_t count);
void writer_set_code_lines(struct writer *writer, uint32_t code, const struct code_line_row *lines,
                           size_t count);

/* Starts an interval. The rows below belong to the latest. Equal samples are added together. */
void writer_add_interval(struct writer *writer, const struct interval_row *interval);
void writer_add_sample(struct writer *writer, const struct sample_row *sample);
void writer_add_usage(struct writer *writer, const struct usage_row *usage);
void writer_add_throttling(struct writer *writer, uint32_t container, uint64_t throttled_ns);
void writer_add_calls(struct writer *writer, const struct call_row *row);
void writer_add_compilation(struct writer *writer, const struct compilation_row *row);
void writer_add_footprint(struct writer *writer, const struct footprint_row *row);

/* It belongs to the latest footprint. */
void writer_add_holding(struct writer *writer, const struct holding_row *row);
