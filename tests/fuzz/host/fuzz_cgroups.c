/*
 * Cgroup paths, and the files of container runtimes.
 *
 *   | mountinfo NUL | /proc/PID/cgroup NUL | a word to search for NUL | a runtime's file |
 */
#include <string.h>

#include "base/containers.h"
#include "fuzz.h"
#include "host/container_names.h"

struct state_file {
    enum runtime_file kind;
    struct input contents;
};

static int open_state(void *context, enum runtime_file kind, const char *path)
{
    const struct state_file *file = context;
    char *id = container_id(path);
    use_text(id);
    free(id);
    return kind == file->kind ? file_of(file->contents) : -1;
}

static void examine_mounts(const struct hierarchy *hierarchies, const char *membership,
                           char ***paths)
{
    static const char *const controllers[] = {CGROUP_V2, "cpu"};
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        char *path = cgroups_path_of(hierarchies, membership, controllers[i]);
        char *directory = hierarchy_directory(cgroups_find(hierarchies, controllers[i]), path);
        const struct hierarchy *holder = directory ? cgroups_holding(hierarchies, directory) : NULL;
        if (holder)
            use_text(hierarchy_controller(holder));
        free(directory);
        if (path)
            arrput(*paths, path);
    }
}

void fuzz(struct input input)
{
    char *mountinfo = take_text(&input), *membership = take_text(&input), *word = take_text(&input);
    char **paths = NULL;
    struct hierarchy *hierarchies = cgroups_parse_mounts(mountinfo);
    examine_mounts(hierarchies, membership, &paths);
    array_each (hierarchy, hierarchies) {
        free(hierarchy->namespace_path);
        hierarchy->namespace_path = xstrdup("/pods/own");
    }
    examine_mounts(hierarchies, membership, &paths);

    struct state_file file = {take_number(&input, 1) % RUNTIME_FILE_COUNT, input};
    struct runtime_reader reader = {open_state, &file};
    array_each (path, paths) {
        REQUIRE(container_layout(*path).length <= strlen(*path));
        char *name = container_name(*path, &reader);
        REQUIRE(name);
        free(name);
    }
    struct error err = {0};
    enum closeness closeness;
    char *found = container_search(paths, word, &reader, &closeness, &err);
    REQUIRE(found || (err.message[0] && err.remedy[0]));
    free(found);
    array_each (path, paths)
        free(*path);
    arrfree(paths);
    cgroups_free(hierarchies);
    free(word);
    free(membership);
    free(mountinfo);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "/kubepods.slice/kubepods-pod6f0c1b1e_5a4d_4c3b_9e2f_0123456789ab.slice"
#define LABELS "{\"io.kubernetes.pod.namespace\": \"lab\", \"io.kubernetes.pod.name\": \"fit\"}"

static void add_case(const char *membership, const char *word, uint8_t kind, const char *state)
{
    static const char mountinfo[] = "30 20 0:26 / /sys/fs/cgroup rw shared:9 - cgroup2 none rw\n"
                                    "32 20 0:28 /docker /my\\040cpu rw - cgroup none rw,cpu\n";
    uint8_t *seed = NULL;
    put(&seed, mountinfo, sizeof(mountinfo));
    put(&seed, membership, strlen(membership) + 1);
    put(&seed, word, strlen(word) + 1);
    put(&seed, &kind, 1);
    put(&seed, state, strlen(state));
    add_seed(seed, arrlenu(seed));
    arrfree(seed);
}

void make_seeds(void)
{
    add_case("3:cpu,cpuacct:/docker/" ID "\n0::/../docker-" ID ".scope\n", "web", RUNTIME_DOCKER,
             "{\"Name\": \"/web\", \"Config\": {\"Labels\": {}}}");
    add_case("0::" POD "/crio-" ID ".scope\n1:cpu:" POD "\n", "fit", RUNTIME_CRIO,
             "{\"annotations\": " LABELS "}");
    add_case("0::/user.slice/user-1000.slice/libpod-" ID "\n", "0123", RUNTIME_PODMAN,
             "[{\"id\": \"" ID "\", \"names\": [\"db\"]}]");
    add_case("0::/plain\n1:cpu:/system.slice/cron.service\n", "cron", RUNTIME_OCI,
             "{\"cgroup-path\": \"/plain\"}");
}
