/* ebb_model: its life and description here, and its calls in request.c. */
#ifndef EBB_PYTHON_MODEL_H
#define EBB_PYTHON_MODEL_H

#include "api/python/native/runtime.h"

typedef struct py_model {
    PyObject base;
    ebb_model *handle;
    int users; /* of `handle`; once it is closed, the last of them releases it */
    bool is_closed;
    py_runtime *runtime;
} py_model;

extern const PyType_Spec py_model_spec;

/* Keeps `handle` valid until py_model_let_go, whoever closes it meanwhile. */
bool py_model_hold(py_model *model);
void py_model_let_go(py_model *model);

/* The runtime's methods load_file and load_bytes. */
PyObject *py_model_load_file(PyObject *runtime, PyObject *arguments);
PyObject *py_model_load_bytes(PyObject *runtime, PyObject *arguments);

/* The model's methods run and plan. */
PyObject *py_model_run(PyObject *model, PyObject *arguments);
PyObject *py_model_plan(PyObject *model, PyObject *arguments);

#endif
