/* Custom functions. The package runs `forward` itself, and then has its results recorded. */
#ifndef EBB_PYTHON_FUNCTION_H
#define EBB_PYTHON_FUNCTION_H

#include "api/python/native/runtime.h"

/* The runtime's method record. */
PyObject *py_function_record(PyObject *runtime, PyObject *arguments);

/* The library may release a function with the GIL or without it, and in the middle of taking a tape
 * apart. So that only lists it, and this drops the Python objects, after each call that could have
 * released one. It leaves an exception as it is. */
void py_functions_drop_released(py_runtime *runtime);

#endif
