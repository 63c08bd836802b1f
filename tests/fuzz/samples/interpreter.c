/* The symbols by which CPython 3.13 and a JIT's list are found. Never run. */
#include <stdint.h>

char PyCode_Type[256];
const uint32_t Py_Version = 0x030d00f0;
uint64_t _PyRuntime[64] = {
    0x7970677562656478, 0x030d00f0, [29] = 8, [31] = 56, [33] = 70, [37] = 128, [43] = 200,
};
uint64_t __jit_debug_descriptor[3] = {1};

int _PyEval_EvalFrameDefault(int frame)
{
    return frame + 1;
}

int PyEval_EvalCode(int code)
{
    return _PyEval_EvalFrameDefault(code) + 1;
}
