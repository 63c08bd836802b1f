/* Which parts of a name are sent to a server. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/stable_names.h"
#include "base/containers.h"

static void check(const char *name, const char *expected)
{
    char *stable = stable_container_name(name);
    assert_string_equal(stable, expected);
    free(stable);
}

static void test_what_changes_with_each_start_is_dropped(void **state)
{
    (void)state;
    check("session-42.scope", "session.scope");
    check("session-c3.scope", "session.scope");
    check("run-u17.service", "run.service");
    check("run-p812-i813.service", "run.service");
    check("run-r3f9a1c0de4b5467c8d2e0f1a2b3c4d5e.scope", "run.scope");
    check("app-gnome-firefox-4312.scope", "app-gnome-firefox.scope");
    check("vte-spawn-0b7c1f52-9d3e-4a68-b1c4-7e2f90a3d5c6.scope", "vte-spawn.scope");
    check("sshd@7-10.0.0.1:22-10.0.0.9:51234.service", "sshd@.service");
    check("sshd@8-fe80::1:22-fe80::2:51234.service", "sshd@.service");
    check("systemd-coredump@0-4312-0.service", "systemd-coredump@.service");
    check("backup@1767225600.service", "backup@.service");
    check("3f9a1c0de4b5", "unnamed");
    check("pod 0b7c1f52-9d3e-4a68-b1c4-7e2f90a3d5c6", "pod");
    check("jolly_hopper", "unnamed");
    check("shop-web-run-3f9a1c0de4b5", "shop-web-run");
    check("web.1.k3j9x0q8w7e6r5t4y3u2i1o0p", "web.1");
    check("slurm job 42", "slurm job");
    check("slurm job sEKNKTV3WPV500", "slurm job");
    check("/slurm/uid_1000/job_42/step_0", "/slurm/uid_1000/job");
    check("shop/web-7d9f8b6c5d-x2k4p/app", "shop/web/app");
    check("shop/report-29453760-8tq2z/app", "shop/report/app");
    check("kube-system/kube-proxy-x2k4p/kube-proxy", "kube-system/kube-proxy/kube-proxy");
}

static void test_names_that_people_chose_stay(void **state)
{
    (void)state;
    static const char *const names[] = {
        "nginx.service",
        "postgresql@15-main.service",
        "redis@6379.service",
        "php8.2-fpm.service",
        "init.scope",
        "user@1000.service",
        "shop-web-1",
        "elastic_search",
        "my_app",
        "cafe",
        "/",
        "/batch/queue-2",
        "shop/db-0/postgres",
        "kube-system/etcd-node1/etcd",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check(names[i], names[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_changes_with_each_start_is_dropped),
        cmocka_unit_test(test_names_that_people_chose_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
