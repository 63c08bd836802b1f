#include "report/reading/signs.h"

#include "base/containers.h"
#include "base/strings.h"

/* By the start of the name, since compilers add suffixes. */
static const struct {
    const char *prefix;
    uint32_t signs;
} names[] = {
    {"NRT_MemInfo_alloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"NRT_MemInfo_call_dtor", SIGN_ALLOCATOR | SIGN_FREES},
    {"NRT_MemInfo_destroy", SIGN_ALLOCATOR | SIGN_FREES},
    {"NRT_Allocate", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"NRT_Free", SIGN_ALLOCATOR | SIGN_FREES},
    {"NRT_dealloc", SIGN_ALLOCATOR | SIGN_FREES},
    {"malloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"cfree", SIGN_ALLOCATOR | SIGN_FREES},
    {"__libc_malloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"__libc_free", SIGN_ALLOCATOR | SIGN_FREES},
    {"_int_malloc", SIGN_ALLOCATOR | SIGN_ALLOCATES},
    {"_int_free", SIGN_ALLOCATOR | SIGN_FREES},
    {"NRT_decref", SIGN_RELEASES},

    {"PyArray_NewFromDescr", SIGN_NUMPY_SET_UP},
    {"PyArray_Scalar", SIGN_NUMPY_SET_UP},
    {"PyArray_PromoteTypes", SIGN_NUMPY_SET_UP},
    {"PyArray_ResultType", SIGN_NUMPY_SET_UP},
    {"PyArrayIdentityHash_GetItem", SIGN_NUMPY_SET_UP},
    {"PyUFunc_CheckOverride", SIGN_NUMPY_SET_UP},
    {"NpyIter_AdvancedNew", SIGN_NUMPY_SET_UP},
    {"array_dealloc", SIGN_NUMPY_SET_UP | SIGN_FREES},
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

    {"_PyEval_EvalFrameDefault", SIGN_BYTECODE},
    {"_TAIL_CALL_", SIGN_BYTECODE},
    {"_PyTier2Interpreter", SIGN_BYTECODE},
    {"py::", SIGN_BYTECODE},
    {"Py_Initialize", SIGN_STARTS},
    {"pymain_init", SIGN_STARTS},
    {"_dl_start", SIGN_STARTS},
    {"_dl_sysdep_start", SIGN_STARTS},
    {"Py_Finalize", SIGN_EXITS},
    {"_Py_Finalize", SIGN_EXITS},
    {"Py_Exit", SIGN_EXITS},
    {"__run_exit_handlers", SIGN_EXITS},
    {"blas_thread_server", SIGN_SPINS},

    {"__Pyx_", SIGN_GLUE},
    {"__pyx_", SIGN_GLUE},
    {"dispatcher_vectorcall", SIGN_GLUE},
    {"nanobind::", SIGN_GLUE},
    {"pybind11::", SIGN_GLUE},
    {"pyo3::", SIGN_GLUE},
    {"CPyPy_", SIGN_GLUE},
};

static uint32_t signs_of_python(const struct function_row *function)
{
    if (ends_with(function->name, "._find_and_load") ||
        ends_with(function->name, "._handle_fromlist"))
        return SIGN_IMPORT;
    if (starts_with(function->name, "concurrent.futures.thread.") &&
        ends_with(function->name, ".run"))
        return SIGN_JOB;
    if (function->role != ROLE_COMPILE)
        return 0;
    if (!starts_with(function->name, "numba.core.caching."))
        return starts_with(function->name, "numba.core.compiler.") ? SIGN_COMPILER : 0;
    return ends_with(function->name, "load_overload")   ? SIGN_CACHE_LOOKUP
           : ends_with(function->name, ".rebuild")      ? SIGN_CACHE_HIT
           : ends_with(function->name, "save_overload") ? SIGN_CACHE_MISS
                                                        : 0;
}

bool object_is_threading_layer(const char *object)
{
    static const char *const layers[] = {"libgomp", "libomp", "libiomp", "libtbb"};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (starts_with(path_name(object), layers[i]))
            return true;
    return false;
}

static bool is_maths_library(const char *object)
{
    const char *name = path_name(object);
    return starts_with(name, "libm.so") || starts_with(name, "libm-") ||
           starts_with(name, "libmvec") || starts_with(name, "libsvml");
}

uint32_t signs_of(const struct function_row *function)
{
    if (function->kind == KIND_KERNEL)
        return strcmp(function->name, "do_exit") == 0 ? SIGN_EXITS : 0;
    if (function->kind == KIND_PYTHON)
        return signs_of_python(function);
    /* A stripped threading layer names what programs call. The rest is where its threads wait. */
    if (function->object && starts_with(function->name, path_name(function->object)) &&
        object_is_threading_layer(function->object))
        return SIGN_SPINS;
    if (function->kind == KIND_NATIVE && function->role == ROLE_NUMBA && function->object &&
        strstr(function->object, "/np/ufunc/"))
        return SIGN_POOL;
    if (function->object && is_maths_library(function->object))
        return SIGN_MATHS_LIBRARY;
    if (strcmp(function->name, "free") == 0)
        return SIGN_ALLOCATOR | SIGN_FREES;
    if (strcmp(function->name, "exit") == 0)
        return SIGN_EXITS;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (function->name[0] == names[i].prefix[0] && starts_with(function->name, names[i].prefix))
            return names[i].signs;
    /* Where Numba's runtime is stripped, its name is all that there is to go by. */
    return starts_with(function->name, "_nrt_python.") ? SIGN_ALLOCATOR : 0;
}
