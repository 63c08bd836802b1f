#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "host/container_names.h"

#define ID(digit) digit "bcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789"
#define TASKS "/run/containerd/io.containerd.runtime.v2.task/"
#define STORAGE "/containers/storage/overlay-containers/"
#define POD_UID "6f0c1b1e-5a4d-4c3b-9e2f-0123456789ab"
#define POD "/kubepods/burstable/pod" POD_UID
#define POD_SLICE "/kubepods.slice/kubepods-pod6f0c1b1e_5a4d_4c3b_9e2f_0123456789ab.slice"
#define SLURM "/system.slice/slurmstepd.scope"
#define CRI(pod, more)                                                                             \
    "{\"annotations\": {\"io.kubernetes.cri.sandbox-namespace\": \"shop\", "                       \
    "\"io.kubernetes.cri.sandbox-name\": \"" pod "\"" more "}}"
#define NAMED(name) ", \"io.kubernetes.cri.container-name\": \"" name "\""
#define LABELS                                                                                     \
    "{\"io.kubernetes.pod.namespace\": \"lab\", \"io.kubernetes.pod.name\": \"fit-0\", "           \
    "\"io.kubernetes.container.name\": \"solver\"}"

static const struct {
    const char *path, *text;
} files[] = {
    {"/var/lib/docker/containers/" ID("0") "/config.v2.json",
     "{\"Name\": \"/web\", \"Config\": {\"Labels\": null}}"},
    {"/var/lib/docker/containers/" ID("1") "/config.v2.json",
     "{\"Name\": \"/k8s_solver\", \"Config\": {\"Labels\": " LABELS "}}"},
    {TASKS "k8s.io/" ID("2") "/config.json", CRI("cart-1", NAMED("api"))},
    {TASKS "k8s.io/" ID("3") "/config.json", CRI("cart-1", "")},
    {TASKS "default/" ID("4") "/config.json",
     "{\"limit\": 18446744073709551615, \"annotations\": {\"nerdctl/name\": \"cache\"}}"},
    {"/run" STORAGE ID("5") "/userdata/config.json", "{\"annotations\": " LABELS "}"},
    {"/var/lib" STORAGE "containers.json",
     "[{\"id\": \"" ID("f") "\", \"names\": [\"other\"]}, {\"id\": \"" ID(
         "6") "\", \"names\": [\"db\"]}]"},
    {"/var/lib" STORAGE "volatile-containers.json",
     "[{\"id\": \"" ID("7") "\", \"names\": [\"once\"]}]"},
    {"/var/lib/docker/containers/" ID("8") "/config.v2.json", "{\"Name\": \"/cut sho"},
    {"/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/" ID("9") "/config.json",
     CRI("cart-2", NAMED("api"))},
    {"/run/k0s/containerd/io.containerd.runtime.v2.task/k8s.io/" ID("b") "/config.json",
     CRI("zero-1", NAMED("app"))},
    {"/var/snap/microk8s/common" TASKS "k8s.io/" ID("c") "/config.json",
     CRI("micro-1", NAMED("app"))},
    {"/run/crun/plain/status", "{\"cgroup-path\": \"/plain\"}"},
};

static char root[] = "/tmp/jitline-runtimes-XXXXXX";

static int open_in_tree(void *context, enum runtime_file file, const char *path)
{
    (void)context;
    return container_open_state(root, file, path);
}

static const struct runtime_reader reader = {open_in_tree, NULL};

static int make_tree(void **state)
{
    (void)state;
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *path = xasprintf("%s%s", root, files[i].path);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        FILE *file = fopen(path, "w");
        assert_non_null(file);
        fputs(files[i].text, file);
        fclose(file);
        free(path);
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static int remove_tree(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void test_each_runtimes_layout_gives_its_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/docker/" ID("0"), "web"},
        {"/system.slice/docker-" ID("0") ".scope/init.scope", "web"},
        {"/../docker-" ID("0") ".scope", "web"},
        {POD "/" ID("1"), "lab/fit-0/solver"},
        {POD_SLICE "/cri-containerd-" ID("2") ".scope", "shop/cart-1/api"},
        {"/system.slice/containerd.service/kubepods.slice:cri-containerd:" ID("2"),
         "shop/cart-1/api"},
        {"/docker/" ID("0") POD "/" ID("2"), "shop/cart-1/api"},
        {POD "/" ID("3"), "shop/cart-1/POD"},
        {"/system.slice/nerdctl-" ID("4") ".scope", "cache"},
        {POD_SLICE "/crio-" ID("5") ".scope/container", "lab/fit-0/solver"},
        {POD_SLICE "/crio-conmon-" ID("5") ".scope", "pod " POD_UID},
        {"/machine.slice/libpod-" ID("6") ".scope/container", "db"},
        {"/libpod_parent/libpod-" ID("7"), "once"},
        {"/docker/" ID("8"), "8bcdef012345"},
        {POD "/" ID("9"), "shop/cart-2/api"},
        {"/docker/" ID("a"), "abcdef012345"},
        {"/system.slice/cron.service/worker", "cron.service"},
        {"/user.slice/user-1000.slice/user@1000.service/app.slice/edit.scope", "edit.scope"},
        {POD "/" ID("b"), "shop/zero-1/app"},
        {POD "/" ID("c"), "shop/micro-1/app"},
        {SLURM "/job_42/step_0/user/task_0", "slurm job 42"},
        {"/system.slice/n1_slurmstepd.scope/s8FXM671P7DM00/step_batch", "slurm job s8FXM671P7DM00"},
        {"/slurm_n1/uid_1000/job_7/step_batch", "slurm job 7"},
        {SLURM "/system", "slurmstepd.scope"},
        {SLURM "/job_42/step_0/user/libpod-" ID("7"), "once"},
        {"/batch/job_42", "/batch/job_42"},
        {"/plain", "plain"},
        {"/batch/plain", "/batch/plain"},
        {"/batch/job 7", "/batch/job 7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = container_name(cases[i][0], &reader);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
    assert_int_equal(container_layout("/").kind, LAYOUT_ROOT);
}

static void test_a_word_finds_one_container_pod_or_unit(void **state)
{
    (void)state;
    static const char *const all[] = {"/docker",
                                      "/docker/" ID("0"),
                                      "/docker/" ID("0") "/sub",
                                      POD,
                                      POD "/" ID("2"),
                                      POD "/" ID("3"),
                                      POD_SLICE "/" ID("9"),
                                      "/docker/" ID("0"),
                                      "/a/web.service",
                                      SLURM "/job_42",
                                      SLURM "/job_42/step_0",
                                      SLURM "/job_421",
                                      "/system.slice/cron.service"};
    static const char *const cases[][2] = {
        {"web", "/docker/" ID("0")},
        {"0bcd", "/docker/" ID("0")},
        {"cron", "/system.slice/cron.service"},
        {"42", SLURM "/job_42"},
        {"slurm job 421", SLURM "/job_421"},
        {"cart-1", POD},
        {"shop/cart-1", POD},
        {"cart-1/api", POD "/" ID("2")},
    };
    struct error err;
    enum closeness closeness;
    char **paths = NULL;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        arrput(paths, (char *)all[i]);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *path = container_search(paths, cases[i][0], &reader, &closeness, &err);
        assert_non_null(path);
        assert_string_equal(path, cases[i][1]);
        free(path);
    }
    assert_null(container_search(paths, "api", &reader, &closeness, &err));
    assert_non_null(strstr(err.message, "shop/cart-1/api"));
    assert_non_null(strstr(err.message, "shop/cart-2/api"));
    assert_null(container_search(paths, "0b", &reader, &closeness, &err));
    assert_non_null(strstr(err.message, "no container"));
    arrfree(paths);
}

static void test_an_id_is_only_ever_one_name_in_a_path(void **state)
{
    (void)state;
    assert_int_equal(runtime_file_open(root, RUNTIME_OCI, "../crun/plain", 0), -1);
    assert_int_equal(runtime_file_open(root, RUNTIME_OCI, "pl*", 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_runtimes_layout_gives_its_name),
        cmocka_unit_test(test_a_word_finds_one_container_pod_or_unit),
        cmocka_unit_test(test_an_id_is_only_ever_one_name_in_a_path),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
