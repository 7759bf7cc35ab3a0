/* Arrays to and from other libraries' tensors, in DLPack's capsules of version 1 and before. */
#ifndef EBB_PYTHON_DLPACK_H
#define EBB_PYTHON_DLPACK_H

#include "api/python/native/module.h"

/* The runtime's method from_dlpack, and an array's to_dlpack. */
PyObject *py_dlpack_import(PyObject *runtime, PyObject *arguments);
PyObject *py_dlpack_export(PyObject *array, PyObject *arguments);

#endif
