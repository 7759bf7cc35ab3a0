/* ebb_variable, as the base class of ebb.Tensor, and the session that a runtime's variables share.
 */
#ifndef EBB_PYTHON_VARIABLE_H
#define EBB_PYTHON_VARIABLE_H

#include "api/python/native/call.h"

typedef struct py_variable {
    PyObject base;
    ebb_variable *handle;
    py_runtime *runtime;
    PyObject *shape; /* made when it is first wanted */
    ebb_dtype dtype;
    char is_copy; /* the package's mark: PyTorch would have made a view */
} py_variable;

extern const PyType_Spec py_variable_spec;

/* A call into a runtime's session, without the GIL and under the context's no_grad. */
typedef struct py_eager_call {
    py_call call;
    ebb_eager *eager;
    bool was_no_grad;
    ebb_error error;
} py_eager_call;

/* Makes the session if there is none. */
bool py_eager_begin(py_runtime *runtime, py_eager_call *out_call);
/* Raises unless `status` is EBB_OK: what a custom function raised, or else the call's error. */
bool py_eager_end(py_eager_call *call, ebb_status status);

/* These take over the handles, even when they fail. NULL becomes None. */
PyObject *py_variable_adopt(py_runtime *runtime, ebb_variable *handle);
PyObject *py_variables_adopt(py_runtime *runtime, ebb_variable *const *handles, size_t count);
/* With the GIL. The handles may be NULL. */
void py_variables_release(py_runtime *runtime, ebb_variable *const *handles, size_t count);
/* Borrows the handle of one of the runtime's variables, or gives NULL for None. */
bool py_variable_borrow(py_runtime *runtime, PyObject *object, ebb_variable **out_handle);

/* The module's function set_tensor_type, and the runtime's methods variable and holders. */
PyObject *py_variable_set_type(PyObject *module, PyObject *type);
PyObject *py_variable_create(PyObject *runtime, PyObject *array);
PyObject *py_variable_holders(PyObject *runtime, PyObject *nothing);

#endif
