/* Prints what differs between an interpreter's own headers and what jitline finds in its binary. */
#if __has_include(<Python.h>) /* the linters are not told where it is */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <opcode.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION
#if MINOR >= 11
#include <internal/pycore_dict.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#endif

#include <fcntl.h>

#undef WAIT_LOCK /* jitline has one too */
#include "code/cpython/binary.h"

static const struct cpython_layout *found;

#define SAME(ours, theirs)                                                                         \
    if (found->ours != (theirs))                                                                   \
    printf(#ours " is %d, not %d\n", (int)(theirs), found->ours)
#define FIELD(ours, type, theirs) SAME(ours, offsetof(type, theirs))

static void compare_objects(void)
{
    PyASCIIObject string = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &string.state, sizeof(state));
    SAME(string_kind_shift, __builtin_ctz(state));
    SAME(string_ascii_data, sizeof(PyASCIIObject));
    SAME(string_other_data, sizeof(PyCompactUnicodeObject));
    FIELD(string_state, PyASCIIObject, state);
    FIELD(object_size, PyASCIIObject, length);
    FIELD(object_size, PyVarObject, ob_size);
    FIELD(object_type, PyObject, ob_type);
    FIELD(bytes_data, PyBytesObject, ob_sval);
}

static void compare_threads(void)
{
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(runtime_finaliser, _PyRuntimeState, _finalizing);
    FIELD(interpreter_next, PyInterpreterState, next);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_id, PyThreadState, thread_id);
#if MINOR < 11
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
    FIELD(thread_frame, PyThreadState, frame);
#else
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
#endif
#if MINOR == 11 || MINOR == 12
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(cframe_previous, _PyCFrame, previous);
#elif MINOR >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
#endif
}

static void compare_frames(void)
{
#if MINOR < 11
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_globals, PyFrameObject, f_globals);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
#else
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_globals, _PyInterpreterFrame, f_globals);
#endif
#if MINOR == 11
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif MINOR >= 12
    FIELD(frame_owner, _PyInterpreterFrame, owner);
#endif
#if MINOR == 11 || MINOR == 12
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif MINOR >= 13
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
    FIELD(frame_copy, _PyInterpreterFrame, tlbc_index);
    FIELD(code_copies, PyCodeObject, co_tlbc);
#endif
}

static void compare_code(void)
{
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if MINOR == 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif
#if MINOR < 11
    FIELD(code_name, PyCodeObject, co_name);
#else
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if MINOR >= 12
    FIELD(code_version, PyCodeObject, co_version);
#endif
}

static void compare_details(const struct cpython_details *found)
{
    SAME(no_operation, NOP);
    FIELD(tuple_items, PyTupleObject, ob_item);
    FIELD(type_size, PyTypeObject, tp_basicsize);
    FIELD(type_flags, PyTypeObject, tp_flags);
    FIELD(type_dictionary_offset, PyTypeObject, tp_dictoffset);
    FIELD(type_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(dictionary_values, PyDictObject, ma_values);
#if MINOR >= 11
    FIELD(values_items, PyDictValues, values);
#endif
    FIELD(code_constants, PyCodeObject, co_consts);
    FIELD(code_names, PyCodeObject, co_names);
#if MINOR < 11
    FIELD(code_bytecode, PyCodeObject, co_code);
    FIELD(code_locals[0], PyCodeObject, co_varnames);
    FIELD(code_locals[1], PyCodeObject, co_cellvars);
    FIELD(code_locals[2], PyCodeObject, co_freevars);
#else
    FIELD(code_locals[0], PyCodeObject, co_localsplusnames);
#endif
#if MINOR < 12
    FIELD(interpreter_modules, PyInterpreterState, modules);
#else
    FIELD(interpreter_modules, PyInterpreterState, imports.modules);
#endif
}

/* The argument is the binary. */
int main(int count, char **arguments)
{
    const struct cpython_binary *binary =
        count == 2 ? cpython_binary_new(elf_file_map(open(arguments[1], O_RDONLY), "", NULL))
                   : NULL;
    if (!binary || binary->problem || binary->version.minor != MINOR)
        return 1;
    found = &binary->version.layout;
    compare_objects();
    compare_threads();
    compare_frames();
    compare_code();
    compare_details(&binary->version.details);
    return 0;
}
#endif
