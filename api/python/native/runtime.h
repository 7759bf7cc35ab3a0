/* ebb_runtime. Models, variables and device arrays hold this object, since the library writes to
 * its log for as long as they live. */
#ifndef EBB_PYTHON_RUNTIME_H
#define EBB_PYTHON_RUNTIME_H

#include "api/python/native/log.h"

typedef struct py_runtime {
    PyObject base;
    ebb_runtime *handle;
    int users; /* of `handle`; once it is closed, the last of them releases it */
    bool is_closed;
    py_traffic traffic; /* its models' and arrays' calls too */
    py_log log;
    ebb_eager *eager;      /* made when it is first wanted, and held as `handle` is */
    size_t variable_count; /* and optimizers */
    _Atomic(struct py_function *) released_functions;
} py_runtime;

extern const PyType_Spec py_runtime_spec;

/* Keeps `handle` valid until py_runtime_let_go, whoever closes it meanwhile. */
bool py_runtime_hold(py_runtime *runtime);
void py_runtime_let_go(py_runtime *runtime);

#endif
