#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/containers.h"
#include "capture/collector/cpus.h"
#include "host/cgroups.h"

/* Frees `actual`. */
static void expect(char *actual, const char *expected)
{
    assert_string_equal(actual ? actual : "(none)", expected);
    free(actual);
}

static void test_a_hybrid_host_has_a_path_for_each_controller(void **state)
{
    (void)state;
    struct hierarchy *all = cgroups_parse_mounts(
        "20 1 0:19 / /sys rw shared:7 - sysfs sysfs rw\n"
        "30 20 0:26 / /sys/fs/cgroup/unified rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
        "31 20 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 20 0:28 /docker/a /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 20 0:29 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n");
    const char *membership =
        "4:cpuset:/set\n3:cpu,cpuacct:/docker/a/b:c\n1:name=systemd:/x\n0::/\n";
    expect(cgroups_path_of(all, membership, "cpu"), "/docker/a/b:c");
    expect(cgroups_path_of(all, membership, "cpuacct"), "/docker/a/b:c");
    expect(cgroups_path_of(all, membership, CGROUP_V2), "/");
    expect(cgroups_path_of(all, membership, "memory"), "(none)");

    expect(hierarchy_directory(cgroups_find(all, "cpu"), "/docker/a/b"), "/my cpu/b");
    expect(hierarchy_directory(cgroups_find(all, "cpu"), "/docker/ab"), "(none)");
    expect(hierarchy_directory(cgroups_find(all, CGROUP_V2), "/"), "/sys/fs/cgroup/unified");
    assert_string_equal(hierarchy_controller(cgroups_holding(all, "/my cpu/b")), "cpu");
    assert_null(hierarchy_controller(cgroups_holding(all, "/sys/fs/cgroup/systemd/x")));
    cgroups_free(all);
}

static void test_paths_seen_from_a_cgroup_namespace_start_at_the_top(void **state)
{
    (void)state;
    struct hierarchy *all = cgroups_parse_mounts("1 0 0:1 / /sys/fs/cgroup rw - cgroup2 none rw");
    expect(cgroups_path_of(all, "0::/../other\n", CGROUP_V2), "/../other");
    expect(hierarchy_directory(all, "/../other"), "(none)");

    free(all->namespace_path);
    all->namespace_path = xstrdup("/pods/own");
    expect(cgroups_path_of(all, "0::/\n", CGROUP_V2), "/pods/own");
    expect(cgroups_path_of(all, "0::/../other\n", CGROUP_V2), "/pods/other");
    expect(cgroups_path_of(all, "0::/../../..x\n", CGROUP_V2), "/..x");
    expect(cgroups_path_of(all, "0::/../..\n", CGROUP_V2), "/");
    cgroups_free(all);
}

static void test_a_list_of_cpus_may_have_gaps(void **state)
{
    (void)state;
    const int expected[] = {0, 1, 2, 5, 8, 9};
    int *cpus = cpus_parse_list("0-2,5,8-9\n");
    assert_int_equal(arrlen(cpus), COUNT_OF(expected));
    assert_memory_equal(cpus, expected, sizeof(expected));
    arrfree(cpus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_hybrid_host_has_a_path_for_each_controller),
        cmocka_unit_test(test_paths_seen_from_a_cgroup_namespace_start_at_the_top),
        cmocka_unit_test(test_a_list_of_cpus_may_have_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
