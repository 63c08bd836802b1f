#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/containers.h"
#include "broker/kernel_check.h"

static void test_bpf_is_kept_from_kernels_that_are_old_or_can_lock_up(void **state)
{
    static const struct {
        const char *release, *version, *complaint;
    } kernels[] = {
        {"4.18.0-553.el8", "#1 SMP", "too old"},
        {"5.15.0-91-generic", "#101-Ubuntu SMP", "too old"},
        {"5.17.0", "#1", NULL},
        {"5.18.19", "#1", NULL},
        {"5.19.0", "#1", "lock up"},
        {"6.1.35", "#1", "lock up"},
        {"6.1.36", "#1", NULL},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "lock up"},
        {"6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", NULL},
        {"6.2.0-39-generic", "#40-Ubuntu SMP", "lock up"},
        {"6.3.9", "#1", "lock up"},
        {"6.3.10", "#1", NULL},
        {"6.4-rc7", "#1", NULL},
        {"7.0.0", "#1", NULL},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        struct error err;
        int result = kernel_check_bpf(kernels[i].release, kernels[i].version, &err);
        assert_int_equal(result, kernels[i].complaint ? -1 : 0);
        if (kernels[i].complaint)
            assert_non_null(strstr(err.message, kernels[i].complaint));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bpf_is_kept_from_kernels_that_are_old_or_can_lock_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
