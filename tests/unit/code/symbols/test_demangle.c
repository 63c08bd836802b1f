#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/symbols/demangle.h"

static void test_names_are_split_from_their_parameters(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"_ZNK2ns1A3getEiPc", "ns::A::get", "int, char*"},
        {"_Z3maxIiET_S0_S0_", "max<int>", "int, int"},
        {"_Z1fPFviE.cold", "f", "void (*)(int)"},
        {"_Z1fv@plt", "f@plt", "none"},
        {"memcpy@@GLIBC_2.14", "memcpy", "none"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "none"},
        {"_Zbroken", "_Zbroken", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *signature, *name = demangle(cases[i][0], &signature);
        assert_string_equal(name, cases[i][1]);
        assert_string_equal(signature ? signature : "none", cases[i][2]);
        free(name);
        free(signature);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_are_split_from_their_parameters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
