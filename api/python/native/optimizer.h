/* ebb_optimizer. */
#ifndef EBB_PYTHON_OPTIMIZER_H
#define EBB_PYTHON_OPTIMIZER_H

#include "api/python/native/module.h"

extern const PyType_Spec py_optimizer_spec;

/* The runtime's method optimizer. */
PyObject *py_optimizer_create(PyObject *runtime, PyObject *arguments);

#endif
