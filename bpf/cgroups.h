/* Which cgroups a process is in, and the paths of new ones, which may be gone before they are read.
 */
#pragma once

#include "bpf/common.h"

#define MAX_CGROUP_DEPTH 32
#define NO_CONTROLLER (-1)

/* The index of a controller, or NO_CONTROLLER if the kernel was built without it. */
#define CONTROLLER(name)                                                                           \
    (bpf_core_enum_value_exists(enum cgroup_subsys_id, name)                                       \
         ? (__s32)bpf_core_enum_value(enum cgroup_subsys_id, name)                                 \
         : NO_CONTROLLER)

/* The target. The broker sets these, and a cgroup that is made at that path takes over. */
__u64 scope_cgroup;
__s32 scope_controller; /* of a v1 hierarchy; NO_CONTROLLER for v2 */
struct cgroup_path scope_path;

__u64 cgroups_made;
struct cgroup_path made_path; /* the kernel makes one cgroup at a time */

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct cgroup_key);
    __type(value, struct cgroup_path);
} new_cgroups SEC(".maps");

static __always_inline struct cgroup *cgroup_of(struct task_struct *task, __s32 controller)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    if (controller < 0)
        return BPF_CORE_READ(set, dfl_cgrp);
    struct cgroup_subsys_state *state = NULL;
    void **slots = (void *)set + bpf_core_field_offset(set->subsys);
    bpf_probe_read_kernel(&state, sizeof(state), slots + controller);
    return BPF_CORE_READ(state, cgroup);
}

static __always_inline bool in_scope_cgroup(struct task_struct *task)
{
    struct cgroup *cgroup = cgroup_of(task, scope_controller);
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == scope_cgroup)
            return true;
        struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
        cgroup = parent ? BPF_CORE_READ(parent, cgroup) : NULL;
    }
    return false;
}

static __always_inline __u64 cgroup_id(struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline void read_cgroup_ids(struct task_struct *task, __u64 *ids)
{
    __s32 cpu = CONTROLLER(cpu_cgrp_id), pids = CONTROLLER(pids_cgrp_id);
    ids[HIERARCHY_V2] = cgroup_id(cgroup_of(task, NO_CONTROLLER));
    ids[HIERARCHY_CPU] = cpu < 0 ? 0 : cgroup_id(cgroup_of(task, cpu));
    ids[HIERARCHY_PIDS] = pids < 0 ? 0 : cgroup_id(cgroup_of(task, pids));
}

static __always_inline bool is_in_v1(struct cgroup *cgroup, __s32 controller)
{
    return controller >= 0 && cgroup->root->hierarchy_id &&
           (cgroup->root->subsys_mask >> controller & 1);
}

static __always_inline void remember_path(struct cgroup *cgroup, enum known_hierarchy hierarchy)
{
    struct cgroup_key key = {hierarchy, cgroup->kn->id};
    bpf_map_update_elem(&new_cgroups, &key, &made_path, BPF_ANY);
}

static __always_inline bool is_scope_path(void)
{
    __u64 differences = 0;
    for (__u32 i = 0; i < sizeof(made_path.words) / sizeof(__u64); i++)
        differences |= made_path.words[i] ^ scope_path.words[i];
    return !differences;
}

/* No process can be in the cgroup yet, so a target that is started again loses no sample. */
SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(follow_new_cgroup, struct cgroup *cgroup, const char *path)
{
    cgroups_made++;
    __builtin_memset(&made_path, 0, sizeof(made_path));
    long size = bpf_probe_read_kernel_str(&made_path, sizeof(made_path), path);
    if (size <= 0 || size == sizeof(made_path))
        return 0;
    bool is_v2 = !cgroup->root->hierarchy_id;
    if (is_scope_path() && (scope_controller < 0 ? is_v2 : is_in_v1(cgroup, scope_controller))) {
        scope_cgroup = cgroup->kn->id;
        report_unrest();
    }
    if (is_v2)
        remember_path(cgroup, HIERARCHY_V2);
    if (is_in_v1(cgroup, CONTROLLER(cpu_cgrp_id)))
        remember_path(cgroup, HIERARCHY_CPU);
    if (is_in_v1(cgroup, CONTROLLER(pids_cgrp_id)))
        remember_path(cgroup, HIERARCHY_PIDS);
    return 0;
}
