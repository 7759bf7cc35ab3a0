/* ebb_tensor, with whatever keeps its memory alive. One on the host offers its bytes as a buffer,
 * so that a NumPy array can be made over it. */
#ifndef EBB_PYTHON_ARRAY_H
#define EBB_PYTHON_ARRAY_H

#include "api/python/native/runtime.h"

typedef struct py_array {
    PyObject base;
    ebb_tensor *handle;
    py_runtime *runtime; /* NULL on the host */
    Py_buffer view;      /* of the object whose memory it wraps, if `view.obj` */
    PyObject *capsule;   /* or of DLPack, or NULL */
} py_array;

extern const PyType_Spec py_array_spec;

/* Takes over `tensor`, even when it fails. `runtime` is the one that may have it on a device. */
PyObject *py_array_adopt(py_runtime *runtime, ebb_tensor *tensor);
/* Releases a tensor, which may be NULL, that no array has. */
void py_tensor_release(py_runtime *runtime, ebb_tensor *tensor);

/* The module's functions wrap and describe, and the runtime's method upload. */
PyObject *py_array_wrap(PyObject *module, PyObject *arguments);
PyObject *py_array_describe(PyObject *module, PyObject *arguments);
PyObject *py_array_upload(PyObject *runtime, PyObject *arguments);

#endif
