#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "code/numba/classify.h"

#define DEBIAN "/usr/lib/python3/dist-packages/"
#define VENV "/home/a b/.venv/lib/python3.12/site-packages/"
#define CONDA "/opt/conda/envs/numba/lib/"
#define PYENV "/home/a/.pyenv/versions/3.13.1t/lib/"
#define SYSTEM "/usr/lib/x86_64-linux-gnu/"
#define MODULE ".cpython-312-x86_64-linux-gnu.so"

#define PATHS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void expect_sources(bool user, const char *const *paths)
{
    for (; *paths; paths++) {
        if (classify_source_is_user(*paths) != user)
            fail_msg("%s should%s be the user's", *paths, user ? "" : " not");
    }
}

static void expect_objects(enum function_role role, bool user, const char *const *paths)
{
    for (; *paths; paths++) {
        struct native_class found = classify_native(*paths, NULL, false);
        if (found.role != role || found.user != user)
            fail_msg("%s has role %d and user %d", *paths, found.role, found.user);
    }
}

static void test_runtime_sources_are_not_the_users_however_installed(void **state)
{
    (void)state;
    expect_sources(
        false, PATHS(DEBIAN "numba/np/arraymath.py", VENV "numba/cpython/mathimpl.py",
                     VENV "numpy/ma/core.py", CONDA "python3.13/site-packages/llvmlite/utils.py",
                     "/usr/lib/python3.11/random.py", PYENV "python3.13t/json/decoder.py",
                     "/usr/lib64/python3.9/os.py", "/opt/app/lib/python311.zip/os.py",
                     "/src/numba/numba/np/arrayobj.py", "<frozen importlib._bootstrap>"));
}

static void test_system_headers_are_not_the_users(void **state)
{
    (void)state;
    expect_sources(false, PATHS("/usr/include/c++/12/bits/stl_algo.h", "/usr/include/stdlib.h",
                                "/usr/lib/gcc/x86_64-linux-gnu/12/include/emmintrin.h",
                                "/usr/lib/llvm-14/lib/clang/14.0.6/include/avxintrin.h",
                                "/opt/conda/x86_64-conda-linux-gnu/include/c++/13.2.0/vector",
                                VENV "numpy/_core/include/numpy/npy_math.h"));
}

static void test_other_libraries_and_lookalike_directories_are_the_users(void **state)
{
    (void)state;
    expect_sources(true,
                   PATHS("dither.py", "", "<string>", "/home/a/numpy/exercise.py",
                         "/home/a/numba/kernel.py", "/home/a/my-numpy/core/x.py",
                         "/home/a/numpy_tricks/numba.py", "/home/a/lib/python3-tools/x.py",
                         "/home/a/usr/include/x.h", VENV "stumpy/core.py", VENV "numbagg/moving.py",
                         VENV "numpy_groupies/utils.py", VENV "pandas/core/numba/core/x.py",
                         DEBIAN "scipy/linalg/_misc.py", CONDA "python3.13/site-packages/app.py"));
}

static void test_runtimes_leave_the_category_to_their_caller(void **state)
{
    (void)state;
    expect_objects(ROLE_SUPPORT, false,
                   PATHS(SYSTEM "libc.so.6", SYSTEM "libm.so.6 (deleted)", "/lib64/libc-2.17.so",
                         SYSTEM "ld-linux-x86-64.so.2", "/lib64/ld-2.28.so",
                         "/lib/ld-musl-x86_64.so.1", "/lib/libc.musl-x86_64.so.1", "[vdso]",
                         CONDA "libstdc++.so.6.0.33", CONDA "libgomp.so.1.0.0", CONDA "libomp.so",
                         CONDA "libtbb.so.12.13", VENV "torch.libs/libgomp-a34b3233.so.1",
                         VENV "numpy.libs/libgfortran-040039e1-0352e75f.so.5.0.0",
                         DEBIAN "numba/_helperlib" MODULE,
                         VENV "numba/core/runtime/_nrt_python" MODULE));
}

static void test_cpython_and_its_own_modules_are_the_interpreter(void **state)
{
    (void)state;
    expect_objects(ROLE_INTERPRETER, false,
                   PATHS("/usr/bin/python3.11", PYENV "libpython3.13t.so.1.0",
                         PYENV "python3.13t/lib-dynload/math" MODULE));
    assert_int_equal(classify_native("/usr/bin/uwsgi", "x", true).role, ROLE_INTERPRETER);
    assert_false(classify_native("/usr/bin/uwsgi", "x", true).user);
}

static void test_numbas_parts_compile_dispatch_or_run(void **state)
{
    (void)state;
    expect_objects(ROLE_COMPILE, false, PATHS(VENV "llvmlite/binding/libllvmlite.so"));
    expect_objects(ROLE_DISPATCH, false,
                   PATHS(DEBIAN "numba/_dispatcher" MODULE, "/opt/deps/numba/_dispatcher" MODULE,
                         VENV "numba/core/typeconv/_typeconv" MODULE,
                         VENV "numba/np/ufunc/_internal" MODULE));
    expect_objects(ROLE_NUMBA, false, PATHS(VENV "numba/np/ufunc/omppool" MODULE));
}

static void test_numpy_and_blas_are_native_but_not_the_users(void **state)
{
    (void)state;
    expect_objects(ROLE_NATIVE, false,
                   PATHS(VENV "numpy/_core/_multiarray_umath" MODULE,
                         VENV "numpy.libs/libscipy_openblas64_-32a4b2a6.so",
                         VENV "scipy/linalg/cython_blas" MODULE, CONDA "libmkl_avx2.so.2",
                         SYSTEM "openblas-pthread/libopenblasp-r0.3.21.so",
                         SYSTEM "blas/libblas.so.3.11.0"));
}

static void test_a_foreign_call_is_native_but_not_the_users(void **state)
{
    (void)state;
    expect_objects(ROLE_NATIVE, false, PATHS(SYSTEM "libffi.so.8.1.2", CONDA "libffi.so.8"));
}

static void test_any_other_binary_is_the_users(void **state)
{
    (void)state;
    expect_objects(ROLE_NATIVE, true,
                   PATHS("/usr/bin/ld", "/usr/bin/node", "/usr/bin/python-like", "/srv/v", "",
                         SYSTEM "libc-client.so.2007e", SYSTEM "libmagic.so.1",
                         "/home/a/numpy/fast" MODULE, VENV "pandas/_libs/algos" MODULE));
    assert_true(classify_native(NULL, NULL, false).user);
}

static void test_a_linker_stub_leaves_the_time_to_its_caller(void **state)
{
    (void)state;
    assert_false(classify_native("/srv/app", "sin@plt", false).user);
}

static void test_only_a_runtimes_barrier_is_an_idle_worker(void **state)
{
    (void)state;
    const char *gomp = SYSTEM "libgomp.so.1";
    assert_int_equal(classify_native(gomp, "gomp_barrier_wait_end", false).role, ROLE_IDLE_WORKER);
    assert_int_equal(classify_native(gomp, "GOMP_parallel", false).role, ROLE_SUPPORT);
    assert_int_equal(classify_native("/srv/app", "queue_state_wait", false).role, ROLE_NATIVE);
}

static void test_an_overlong_name_is_classified(void **state)
{
    (void)state;
    char path[5000] = {0};
    memset(path, '-', sizeof(path) - 1);
    memcpy(path + 100, ".so", sizeof(".so") - 1);
    assert_true(classify_native(path, path, false).user);
    assert_true(classify_source_is_user(path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_runtime_sources_are_not_the_users_however_installed),
        cmocka_unit_test(test_system_headers_are_not_the_users),
        cmocka_unit_test(test_other_libraries_and_lookalike_directories_are_the_users),
        cmocka_unit_test(test_runtimes_leave_the_category_to_their_caller),
        cmocka_unit_test(test_cpython_and_its_own_modules_are_the_interpreter),
        cmocka_unit_test(test_numbas_parts_compile_dispatch_or_run),
        cmocka_unit_test(test_numpy_and_blas_are_native_but_not_the_users),
        cmocka_unit_test(test_a_foreign_call_is_native_but_not_the_users),
        cmocka_unit_test(test_any_other_binary_is_the_users),
        cmocka_unit_test(test_a_linker_stub_leaves_the_time_to_its_caller),
        cmocka_unit_test(test_only_a_runtimes_barrier_is_an_idle_worker),
        cmocka_unit_test(test_an_overlong_name_is_classified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
