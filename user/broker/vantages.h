/* Opens files as a target would: inside its root directory, and with its user's rights. */
#pragma once

#include <stdint.h>

struct vantages;

struct vantages *vantages_new(void);
void vantages_free(struct vantages *vantages);

/* These are the broker's side of the calls of the same names in client.h, which counts users. */
int vantages_get(struct vantages *vantages, int pid);
void vantages_release(struct vantages *vantages, int number);
int vantages_open(struct vantages *vantages, int number, const char *path);
int vantages_path_history(struct vantages *vantages, int number, const char *path,
                          uint64_t since_ns);
int vantages_open_mapped(struct vantages *vantages, int pid, uint64_t start, uint64_t end);
