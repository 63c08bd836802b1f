/* A program that embeds CPython: C calls Python, which calls C. Its argument is a script. */
#if __has_include(<Python.h>) /* the linters are not told where it is */
#include <Python.h>

static __attribute__((noinline)) double crunch(void)
{
    volatile double total = 1;
    for (long i = 0; i < 60000000; i++)
        total = total * 0.5 + 1; // @crunch
    return total;
}

PyObject *host_callback(PyObject *self, PyObject *arguments)
{
    (void)self;
    (void)arguments;
    return PyFloat_FromDouble(crunch());
}

__attribute__((noinline)) int run_script(const char *path)
{
    static PyMethodDef callback = {"callback", host_callback, METH_NOARGS, NULL};
    PyObject_SetAttrString(PyImport_AddModule("__main__"), "callback",
                           PyCFunction_New(&callback, NULL));
    FILE *script = fopen(path, "r");
    return !script || PyRun_SimpleFileEx(script, path, 1);
}

int main(int count, char **arguments)
{
    Py_Initialize();
    int failed = count < 2 || run_script(arguments[1]);
    return Py_FinalizeEx() || failed;
}
#endif
