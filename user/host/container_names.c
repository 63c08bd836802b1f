#include "host/container_names.h"

#include <jansson.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"

#define HEX "0123456789abcdef"
#define DIGITS "0123456789"
#define LARGEST_STATE_FILE (16 << 20)

enum {
    SHORT_ID = 12,
    SHORTEST_ID = 4,
    SHORTEST_POD_UID = 32,
    LONGEST_NAME = 512,
    SLUID_LENGTH = 14,
};

const char *const container_controllers[] = {CGROUP_V2, "cpu",     "cpuacct", "name=systemd",
                                             "pids",    "freezer", NULL};

/* ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. conmon only watches over a container. */
static bool find_id(const char *name, char *id)
{
    size_t end = strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0);
    if (end < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
        return false;
    const char *start = name + end - CONTAINER_ID_LENGTH;
    if (strspn(start, HEX) != CONTAINER_ID_LENGTH || (start > name && !strchr("-:", start[-1])))
        return false;
    memcpy(id, start, CONTAINER_ID_LENGTH);
    id[CONTAINER_ID_LENGTH] = '\0';
    return true;
}

/* podUID, or kubepods-CLASS-podUID.slice with underscores for dashes. */
static bool find_pod_uid(const char *name, char *uid)
{
    const char *dash = strrchr(name, '-');
    const char *pod = dash && ends_with(name, ".slice") ? dash + 1 : name;
    size_t length = starts_with(pod, "pod") ? strspn(pod + strlen("pod"), HEX "-_") : 0;
    if (length < SHORTEST_POD_UID || length > CONTAINER_ID_LENGTH)
        return false;
    pod += strlen("pod");
    for (size_t i = 0; i < length; i++)
        uid[i] = (char)(pod[i] == '_' ? '-' : pod[i]);
    uid[length] = '\0';
    return true;
}

/*
 * Under v2, [NODE_]slurmstepd.scope/job_ID, or since Slurm 26.05 the job's SLUID in place of that.
 * Under v1, slurm[_NODE]/uid_UID/job_ID.
 */
static bool find_job(const char *parent, const char *name, char *id)
{
    bool is_v2 = ends_with(parent, "slurmstepd.scope");
    if (!is_v2 && !starts_with(parent, "uid_"))
        return false;
    const char *number = starts_with(name, "job_") ? name + strlen("job_") : "";
    bool is_number = *number && !number[strspn(number, DIGITS)];
    bool is_sluid = is_v2 && name[0] == 's' && strlen(name) == SLUID_LENGTH &&
                    !name[1 + strspn(name + 1, DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
    if (is_number || is_sluid)
        snprintf(id, CONTAINER_ID_LENGTH + 1, "%s", is_number ? number : name);
    return is_number || is_sluid;
}

static enum layout_kind kind_of(const char *parent, const char *name, char *id)
{
    if (find_id(name, id))
        return LAYOUT_CONTAINER;
    if (find_pod_uid(name, id))
        return LAYOUT_POD;
    if (find_job(parent, name, id))
        return LAYOUT_JOB;
    if (ends_with(name, ".service") || ends_with(name, ".scope"))
        return LAYOUT_UNIT;
    return *name && strcmp(name, "..") != 0 ? LAYOUT_UNKNOWN : LAYOUT_ROOT;
}

/* The innermost container wins, as for Kubernetes in Docker; a unit inside one does not. */
struct layout container_layout(const char *path)
{
    struct layout best = {.kind = LAYOUT_ROOT};
    char *copy = xstrdup(path);
    const char *parent = "";
    for (char *rest = copy; rest;) {
        struct layout layout = {.kind = LAYOUT_ROOT};
        const char *name = strsep(&rest, "/");
        layout.kind = kind_of(parent, name, layout.id);
        layout.length = (size_t)(name - copy) + strlen(name);
        if (layout.kind >= best.kind)
            best = layout;
        parent = name;
    }
    free(copy);
    return best;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text && strlen(text) < LONGEST_NAME ? text : NULL;
}

static char *name_in_pod(const json_t *labels)
{
    static const struct {
        const char *space, *pod, *container;
    } dialects[] = {
        {"io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name",
         "io.kubernetes.cri.container-name"},
        {"io.kubernetes.pod.namespace", "io.kubernetes.pod.name", "io.kubernetes.container.name"},
    };
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        const char *space = text_at(labels, dialects[i].space);
        const char *pod = text_at(labels, dialects[i].pod);
        const char *container = text_at(labels, dialects[i].container);
        if (space && pod) /* the container that only holds the pod's namespaces may have no name */
            return xasprintf("%s/%s/%s", space, pod, container ? container : "POD");
    }
    return NULL;
}

static char *name_in_docker(const json_t *state)
{
    char *name = name_in_pod(json_object_get(json_object_get(state, "Config"), "Labels"));
    const char *own = text_at(state, "Name");
    return name || !own ? name : xstrdup(own + (own[0] == '/'));
}

static char *name_in_bundle(const json_t *state)
{
    const json_t *annotations = json_object_get(state, "annotations");
    char *name = name_in_pod(annotations);
    return name ? name : xstrdup(text_at(annotations, "nerdctl/name"));
}

static char *name_in_list(const json_t *list, const char *id)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *own = text_at(entry, "id");
        const char *name = json_string_value(json_array_get(json_object_get(entry, "names"), 0));
        if (own && name && *name && strcmp(own, id) == 0)
            return xstrndup(name, LONGEST_NAME);
    }
    return NULL;
}

/* Whose rootless runtime it would be: systemd puts those under user-UID.slice. */
static uid_t user_of(const char *path)
{
    const char *slice = strstr(path, "/user-");
    return slice ? (uid_t)strtoul(slice + strlen("/user-"), NULL, 10) : 0;
}

char *container_id(const char *path)
{
    struct layout layout = container_layout(path);
    return xstrdup(layout.kind == LAYOUT_CONTAINER ? layout.id : path_name(path));
}

/* The container around another, as a node of kind or k3d is around its pods. NULL if none is. */
static char *node_around(const char *path)
{
    struct layout layout = container_layout(path);
    char *above = xstrndup(path, layout.length), *slash = strrchr(above, '/');
    *(slash ? slash : above) = '\0';
    layout = container_layout(above);
    char *node = layout.kind == LAYOUT_CONTAINER ? xstrndup(above, layout.length) : NULL;
    free(above);
    return node;
}

/* One whose root is the node's. Under v2, a cgroup with children has no processes of its own. */
static int process_of_node(const char *node)
{
    static const char *const homes[] = {"/init.scope", "/init", ""};
    struct hierarchy *hierarchies = cgroups_mounted();
    int pid = 0;
    for (const char *const *controller = container_controllers; *controller; controller++) {
        for (size_t i = 0; i < COUNT_OF(homes) && !pid; i++) {
            char *path = xasprintf("%s%s", node, homes[i]);
            char *directory = hierarchy_directory(cgroups_find(hierarchies, *controller), path);
            pid = directory ? cgroup_first_process(directory) : 0;
            free(directory);
            free(path);
        }
    }
    cgroups_free(hierarchies);
    return pid;
}

int container_open_state(const char *root, enum runtime_file file, const char *path)
{
    char *id = container_id(path);
    int fd = root ? runtime_file_open(root, file, id, user_of(path))
                  : runtime_file_open_on_host(file, id, user_of(path));
    char *node = fd < 0 && !root && file == RUNTIME_CONTAINERD ? node_around(path) : NULL;
    int pid = node ? process_of_node(node) : 0;
    if (pid > 0)
        fd = runtime_file_open_in_node(pid, id);
    free(node);
    free(id);
    return fd;
}

static char *read_state(const struct runtime_reader *reader, enum runtime_file file,
                        const char *path)
{
    return slurp(reader->open(reader->context, file, path), LARGEST_STATE_FILE, NULL);
}

static char *name_by_id(const char *path, const char *id, const struct runtime_reader *reader)
{
    char *name = NULL;
    for (enum runtime_file file = 0; file < RUNTIME_OCI && !name; file++) {
        char *text = read_state(reader, file, path);
        /* Limits of 2^64 - 1 are common, and too large for Jansson's integers. */
        json_t *state = text ? json_loads(text, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
        name = file == RUNTIME_DOCKER ? name_in_docker(state)
               : json_is_array(state) ? name_in_list(state, id)
                                      : name_in_bundle(state);
        json_decref(state);
        free(text);
    }
    return name ? name : xstrndup(id, SHORT_ID);
}

/* runc, crun and ctr name the cgroup after the container, and their state names the cgroup. */
static bool is_oci_container(const char *path, const struct runtime_reader *reader)
{
    char *state = read_state(reader, RUNTIME_OCI, path);
    char *quoted = xasprintf("%s\"", path);
    bool found = state && strstr(state, quoted);
    free(quoted);
    free(state);
    return found;
}

char *container_name(const char *path, const struct runtime_reader *reader)
{
    struct layout layout = container_layout(path);
    if (layout.kind == LAYOUT_CONTAINER)
        return name_by_id(path, layout.id, reader);
    if (layout.kind == LAYOUT_POD)
        return xasprintf("pod %s", layout.id);
    if (layout.kind == LAYOUT_JOB)
        return xasprintf("slurm job %s", layout.id);
    char *own = xstrndup(path, layout.length);
    bool is_named = layout.kind == LAYOUT_UNIT || is_oci_container(own, reader);
    char *name = xstrdup(is_named ? path_name(own) : own);
    free(own);
    return name;
}

bool container_lacks_name(const char *path, const char *name)
{
    struct layout layout = container_layout(path);
    if (layout.kind == LAYOUT_CONTAINER)
        return strlen(name) == SHORT_ID && starts_with(layout.id, name);
    return layout.kind == LAYOUT_UNKNOWN && name[0] == '/';
}

/* Whether `word` is the last part or parts of the first `length` bytes of `name`. */
static bool is_tail(const char *name, size_t length, const char *word)
{
    size_t size = strlen(word);
    return size <= length && strncmp(name + length - size, word, size) == 0 &&
           (size == length || name[length - size - 1] == '/');
}

static enum closeness compare(const struct layout *layout, const char *name, const char *word)
{
    size_t size = strlen(word);
    if (strcmp(name, word) == 0)
        return EXACTLY;
    if (layout->kind == LAYOUT_CONTAINER && strchr(name, '/') &&
        is_tail(name, (size_t)(path_name(name) - 1 - name), word))
        return AS_POD;
    bool is_unit = starts_with(name, word) && strcmp(name + size, ".service") == 0;
    bool is_id = layout->kind >= LAYOUT_POD && size >= SHORTEST_ID && starts_with(layout->id, word);
    bool is_job = layout->kind == LAYOUT_JOB && strcmp(layout->id, word) == 0;
    return is_unit || is_id || is_job || is_tail(name, strlen(name), word) ? PARTLY : NO_MATCH;
}

struct search {
    enum closeness closeness;
    char *path, *name;
    char *rival; /* the name of another that matches as well */
};

/* Takes over `path`. */
static void consider(struct search *search, enum closeness closeness, char *path, const char *name)
{
    if (closeness > search->closeness) {
        free(search->path);
        free(search->name);
        free(search->rival);
        *search = (struct search){closeness, path, xstrdup(name), NULL};
        return;
    }
    if (search->path && closeness == search->closeness && !search->rival &&
        strcmp(path, search->path) != 0)
        search->rival = xasprintf("%s (%s)", name, path);
    free(path);
}

char *container_search(char **paths, const char *word, const struct runtime_reader *reader,
                       enum closeness *best, struct error *err)
{
    struct search search = {.closeness = NO_MATCH};
    array_each (path, paths) {
        struct layout layout = container_layout(*path);
        if (layout.length != strlen(*path))
            continue;
        char *name = container_name(*path, reader), *chosen = xstrdup(*path);
        enum closeness closeness = compare(&layout, name, word);
        if (closeness == AS_POD) {
            *strrchr(chosen, '/') = '\0';
            closeness = container_layout(chosen).kind >= LAYOUT_POD ? AS_POD : NO_MATCH;
        }
        consider(&search, closeness, chosen, name);
        free(name);
    }
    if (!search.path) {
        error_set(err, "no container, pod or unit '%s' is running", word);
        error_remedy(err, "'jitline record -a -d 5' shows the names of those that are busy.");
    } else if (search.rival) {
        error_set(err, "'%s' could be %s (%s) or %s", word, search.name, search.path, search.rival);
        error_remedy(err, "Give more of its name, or its id, or use --cgroup.");
        free(search.path);
        search.path = NULL;
    }
    free(search.name);
    free(search.rival);
    *best = search.closeness;
    return search.path;
}
