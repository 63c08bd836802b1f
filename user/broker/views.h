/* Opens files as a target would: inside its root directory, and with its user's rights. */
#pragma once

#include <stdint.h>

struct views;

struct views *views_new(void);
void views_free(struct views *views);

/* These are the broker's side of the calls of the same names in client.h. */
int views_get(struct views *views, int pid);
int views_keep(struct views *views, int number);
void views_release(struct views *views, int number);
int views_open(struct views *views, int number, const char *path);
int views_path_history(struct views *views, int number, const char *path, uint64_t since_ns);
int views_open_mapped(struct views *views, int pid, uint64_t start, uint64_t end);
