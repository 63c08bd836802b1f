#include "report/advice/signs.h"

#include "base/containers.h"
#include "base/strings.h"

/* By the start of the name, since compilers add suffixes. */
static const struct {
    const char *prefix;
    uint8_t signs;
} names[] = {
    {"NRT_MemInfo_alloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"NRT_MemInfo_call_dtor", SIGN_ALLOCATOR},
    {"NRT_MemInfo_destroy", SIGN_ALLOCATOR},
    {"NRT_Allocate", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"NRT_Free", SIGN_ALLOCATOR},
    {"NRT_dealloc", SIGN_ALLOCATOR},
    {"malloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"cfree", SIGN_ALLOCATOR},
    {"__libc_malloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"__libc_free", SIGN_ALLOCATOR},
    {"_int_malloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"_int_free", SIGN_ALLOCATOR},

    {"PyArray_NewFromDescr", SIGN_NUMPY_SET_UP},
    {"PyArray_Scalar", SIGN_NUMPY_SET_UP},
    {"PyArray_PromoteTypes", SIGN_NUMPY_SET_UP},
    {"PyArray_ResultType", SIGN_NUMPY_SET_UP},
    {"PyArrayIdentityHash_GetItem", SIGN_NUMPY_SET_UP},
    {"PyUFunc_CheckOverride", SIGN_NUMPY_SET_UP},
    {"NpyIter_AdvancedNew", SIGN_NUMPY_SET_UP},
    {"array_dealloc", SIGN_NUMPY_SET_UP},
    {"promote_and_get_ufuncimpl", SIGN_NUMPY_SET_UP},
    {"resolve_descriptors", SIGN_NUMPY_SET_UP},
    {"get_wrapped_legacy_ufunc_loop", SIGN_NUMPY_SET_UP},
    {"npy_apply_wrap", SIGN_NUMPY_SET_UP},
    {"npy_find_array_wrap", SIGN_NUMPY_SET_UP},
    {"npy_clear_floatstatus", SIGN_NUMPY_SET_UP},
    {"npy_get_floatstatus", SIGN_NUMPY_SET_UP},
    {"_check_ufunc_fperr", SIGN_NUMPY_SET_UP},
    {"_get_bufsize_errmask", SIGN_NUMPY_SET_UP},
    {"ufunc_generic_fastcall", SIGN_NUMPY_CALL},
    {"try_trivial_single_output_loop", SIGN_NUMPY_CALL},
    {"PyUFunc_GenericFunction", SIGN_NUMPY_CALL},
};

static bool is_maths_library(const char *object)
{
    const char *name = path_name(object);
    return starts_with(name, "libm.so") || starts_with(name, "libm-") ||
           starts_with(name, "libmvec") || starts_with(name, "libsvml");
}

uint8_t signs_of(const struct function_row *function)
{
    if (function->kind == KIND_KERNEL)
        return 0;
    if (function->kind == KIND_PYTHON)
        return function->role == ROLE_COMPILE && ends_with(function->name, "load_overload")
                   ? SIGN_CACHE_LOAD
                   : 0;
    if (function->kind == KIND_NATIVE && function->role == ROLE_NUMBA && function->object &&
        strstr(function->object, "/np/ufunc/"))
        return SIGN_POOL;
    if (function->object && is_maths_library(function->object))
        return SIGN_MATHS_LIBRARY;
    if (strcmp(function->name, "free") == 0)
        return SIGN_ALLOCATOR;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(function->name, names[i].prefix))
            return names[i].signs;
    /* Where Numba's runtime is stripped, its name is all that there is to go by. */
    return starts_with(function->name, "_nrt_python.") ? SIGN_ALLOCATOR : 0;
}
