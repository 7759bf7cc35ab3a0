#include "api/python/native/variable.h"

#include <structmember.h>

#include "api/python/native/array.h"
#include "api/python/native/function.h"
#include "api/python/native/records.h"

/* ---- The session ---- */

bool py_eager_begin(py_runtime *runtime, py_eager_call *out_call) {
    const py_state *state = py_state_of(runtime);
    PyObject *mode = NULL;
    if (PyContextVar_Get(state->imports[IMPORT_GRAD_ENABLED], NULL, &mode) < 0) {
        return false;
    }
    const bool no_grad = mode == Py_False;
    Py_XDECREF(mode);
    if (!py_runtime_hold(runtime)) {
        return false;
    }
    /* With the GIL, so that two threads cannot make one each. */
    if (!runtime->eager &&
        ebb_eager_create(runtime->handle, &runtime->eager, &out_call->error) != EBB_OK) {
        py_runtime_let_go(runtime);
        py_raise(state, &out_call->error);
        return false;
    }
    out_call->eager = runtime->eager;
    out_call->call = py_call_begin(runtime);
    out_call->was_no_grad = ebb_eager_set_no_grad(out_call->eager, no_grad);
    return true;
}

bool py_eager_end(py_eager_call *call, ebb_status status) {
    py_runtime *runtime = call->call.runtime;
    ebb_eager_set_no_grad(call->eager, call->was_no_grad);
    py_call_end(&call->call);
    py_runtime_let_go(runtime);
    py_functions_drop_released(runtime);
    return !PyErr_Occurred() && py_call_report(&call->call, status, &call->error);
}

static void write_holder(void *records, const ebb_holder_info *holder) {
    py_records_write(records, holder, sizeof *holder);
    py_records_write_text(records, holder->name);
}

static PyObject *read_holder(py_records *records) {
    ebb_holder_info holder;
    py_records_read(records, &holder, sizeof holder);
    return Py_BuildValue("O&NKK", py_decode, py_records_read_text(records),
                         PyBool_FromLong(holder.saved), (unsigned long long)holder.tensor_count,
                         (unsigned long long)holder.bytes);
}

PyObject *py_variable_holders(PyObject *runtime, PyObject *Py_UNUSED(nothing)) {
    py_runtime *self = (py_runtime *)runtime;
    if (!py_runtime_hold(self)) {
        return NULL;
    }
    py_records records = {0};
    ebb_eager *eager = self->eager;
    if (eager) {
        const py_call call = py_call_begin(self);
        ebb_eager_visit_holders(eager, write_holder, &records);
        py_call_end(&call);
    }
    py_runtime_let_go(self);
    PyObject *list = py_records_list(&records, read_holder);
    py_records_free(&records);
    return list;
}

/* ---- Handles as objects ---- */

PyObject *py_variable_set_type(PyObject *module, PyObject *type) {
    py_state *state = PyModule_GetState(module);
    if (!PyType_Check(type) ||
        !PyType_IsSubtype((PyTypeObject *)type, py_type(state, TYPE_VARIABLE))) {
        return PyErr_Format(PyExc_TypeError, "%R does not derive from Variable", type);
    }
    Py_XSETREF(state->tensor_type, Py_NewRef(type));
    Py_RETURN_NONE;
}

/* It keeps the GIL: a release is brief, and no thread waits for the GIL while it has a lock of the
 * library's. */
void py_variables_release(py_runtime *runtime, ebb_variable *const *handles, size_t count) {
    if (runtime->traffic.count > 0 && py_runtime_is_stranded(runtime)) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        ebb_variable_release(handles[i]);
    }
    py_functions_drop_released(runtime);
}

PyObject *py_variable_adopt(py_runtime *runtime, ebb_variable *handle) {
    if (!handle) {
        Py_RETURN_NONE;
    }
    const py_state *state = py_state_of(runtime);
    PyObject *type = state->tensor_type ? state->tensor_type : state->types[TYPE_VARIABLE];
    py_variable *self = (py_variable *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!self) {
        py_variables_release(runtime, &handle, 1);
        return NULL;
    }
    self->handle = handle;
    self->runtime = (py_runtime *)Py_NewRef(runtime);
    self->dtype = ebb_tensor_dtype(ebb_variable_description(handle));
    runtime->variable_count++;
    return (PyObject *)self;
}

PyObject *py_variables_adopt(py_runtime *runtime, ebb_variable *const *handles, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        PyObject *item = NULL;
        if (!tuple) {
            py_variables_release(runtime, &handles[i], 1);
        } else if ((item = py_variable_adopt(runtime, handles[i]))) {
            PyTuple_SET_ITEM(tuple, i, item);
        } else {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

bool py_variable_borrow(py_runtime *runtime, PyObject *object, ebb_variable **out_handle) {
    *out_handle = NULL;
    if (object == Py_None) {
        return true;
    }
    const py_state *state = py_state_of(runtime);
    if (!PyObject_TypeCheck(object, py_type(state, TYPE_VARIABLE))) {
        PyErr_Format(PyExc_TypeError, "expected an ebb.Tensor, not %s", Py_TYPE(object)->tp_name);
        return false;
    }
    const py_variable *variable = (py_variable *)object;
    if (variable->runtime != runtime) {
        py_raise(state, &(ebb_error){.status = EBB_ERROR_INPUT,
                                     .message = "the tensors belong to different runtimes: "
                                                "ebb.tensor(x, runtime=...) copies one over"});
        return false;
    }
    *out_handle = variable->handle;
    return true;
}

/* What a call gave, once it is known whether that succeeded. */
static PyObject *adopt_result(py_runtime *runtime, ebb_variable *handle, bool succeeded) {
    if (succeeded) {
        return py_variable_adopt(runtime, handle);
    }
    py_variables_release(runtime, &handle, 1);
    return NULL;
}

PyObject *py_variable_create(PyObject *runtime, PyObject *array) {
    py_runtime *owner = (py_runtime *)runtime;
    if (!Py_IS_TYPE(array, py_type(py_state_of(owner), TYPE_ARRAY))) {
        return PyErr_Format(PyExc_TypeError, "%R is not an Array", array);
    }
    py_eager_call call;
    if (!py_eager_begin(owner, &call)) {
        return NULL;
    }
    ebb_variable *handle = NULL;
    const ebb_status status =
        ebb_variable_create(call.eager, ((py_array *)array)->handle, &handle, &call.error);
    return adopt_result(owner, handle, py_eager_end(&call, status));
}

static void destroy(PyObject *object) {
    py_variable *self = (py_variable *)object;
    py_variables_release(self->runtime, &self->handle, 1);
    self->runtime->variable_count--;
    Py_XDECREF(self->shape);
    Py_DECREF(self->runtime);
    py_destroy(self);
}

/* ---- What still works once the runtime is closed ---- */

static PyObject *read_values(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    const py_variable *self = (py_variable *)object;
    if (!py_runtime_check_process(self->runtime)) {
        return NULL;
    }
    ebb_tensor *values = NULL;
    ebb_error error;
    const py_call call = py_call_begin(self->runtime);
    const ebb_status status = ebb_variable_read(self->handle, &values, &error);
    py_call_end(&call);
    if (!py_call_report(&call, status, &error)) {
        ebb_tensor_release(values);
        return NULL;
    }
    return py_array_adopt(self->runtime, values);
}

static PyObject *get_shape(PyObject *object, void *Py_UNUSED(closure)) {
    py_variable *self = (py_variable *)object;
    if (!self->shape) {
        const ebb_tensor *described = ebb_variable_description(self->handle);
        PyObject *shape = py_shape(ebb_tensor_dims(described), ebb_tensor_rank(described));
        Py_XSETREF(self->shape, shape);
    }
    return Py_XNewRef(self->shape);
}

static PyObject *get_role(PyObject *object, void *Py_UNUSED(closure)) {
    const py_variable *self = (py_variable *)object;
    return py_runtime_check_process(self->runtime)
               ? PyLong_FromLong(ebb_variable_grad_role(self->handle))
               : NULL;
}

static PyObject *get_grad(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    const py_variable *self = (py_variable *)object;
    return py_runtime_check_process(self->runtime)
               ? py_variable_adopt(self->runtime, ebb_variable_grad(self->handle))
               : NULL;
}

/* ---- The other methods ---- */

static PyObject *none_if(bool succeeded) {
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *detach(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    const py_variable *self = (py_variable *)object;
    py_eager_call call;
    if (!py_eager_begin(self->runtime, &call)) {
        return NULL;
    }
    ebb_variable *handle = NULL;
    const ebb_status status = ebb_variable_detach(self->handle, &handle, &call.error);
    return adopt_result(self->runtime, handle, py_eager_end(&call, status));
}

static PyObject *assign(PyObject *object, PyObject *arguments) {
    const py_variable *self = (py_variable *)object;
    PyObject *given_mask = NULL;
    PyObject *given_value = NULL;
    ebb_variable *mask = NULL;
    ebb_variable *value = NULL;
    py_eager_call call;
    return none_if(
        PyArg_ParseTuple(arguments, "OO", &given_mask, &given_value) &&
        py_variable_borrow(self->runtime, given_mask, &mask) &&
        py_variable_borrow(self->runtime, given_value, &value) &&
        py_eager_begin(self->runtime, &call) &&
        py_eager_end(&call, ebb_variable_assign(self->handle, mask, value, &call.error)));
}

static PyObject *set_requires_grad(PyObject *object, PyObject *arguments) {
    const py_variable *self = (py_variable *)object;
    int wanted = 0;
    py_eager_call call;
    return none_if(
        PyArg_ParseTuple(arguments, "p", &wanted) && py_eager_begin(self->runtime, &call) &&
        py_eager_end(&call, ebb_variable_set_requires_grad(self->handle, wanted, &call.error)));
}

static PyObject *set_grad(PyObject *object, PyObject *given) {
    const py_variable *self = (py_variable *)object;
    ebb_variable *grad = NULL;
    py_eager_call call;
    return none_if(py_variable_borrow(self->runtime, given, &grad) &&
                   py_eager_begin(self->runtime, &call) &&
                   py_eager_end(&call, ebb_variable_set_grad(self->handle, grad, &call.error)));
}

static PyObject *backward(PyObject *object, PyObject *arguments) {
    const py_variable *self = (py_variable *)object;
    PyObject *given = NULL;
    int keeps_tape = 0;
    ebb_variable *grad = NULL;
    py_eager_call call;
    if (!PyArg_ParseTuple(arguments, "Op", &given, &keeps_tape) ||
        !py_variable_borrow(self->runtime, given, &grad) || !py_eager_begin(self->runtime, &call)) {
        return NULL;
    }
    const uint32_t flags = keeps_tape ? EBB_BACKWARD_KEEP_TAPE : 0;
    return none_if(
        py_eager_end(&call, ebb_variable_backward(self->handle, grad, flags, &call.error)));
}

static const PyMethodDef methods[] = {
    {"_read", read_values, METH_NOARGS, NULL},
    {"_detach", detach, METH_NOARGS, NULL},
    {"_assign", assign, METH_VARARGS, NULL},
    {"_set_requires_grad", set_requires_grad, METH_VARARGS, NULL},
    {"_grad", get_grad, METH_NOARGS, NULL},
    {"_set_grad", set_grad, METH_O, NULL},
    {"_backward", backward, METH_VARARGS, NULL},
    {0},
};
static const PyMemberDef members[] = {
    {"_runtime", T_OBJECT_EX, offsetof(py_variable, runtime), READONLY, NULL},
    {"_type", T_INT, offsetof(py_variable, dtype), READONLY, NULL},
    {"_is_copy", T_BOOL, offsetof(py_variable, is_copy), 0, NULL},
    {0},
};
static const PyGetSetDef properties[] = {
    {.name = "shape", .get = get_shape},
    {.name = "_role", .get = get_role},
    {0},
};
static const PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy},
    {Py_tp_methods, (void *)methods},
    {Py_tp_members, (void *)members},
    {Py_tp_getset, (void *)properties},
    {0},
};
const PyType_Spec py_variable_spec = {"ebb._native.Variable", sizeof(py_variable), 0,
                                      PY_INTERNAL_TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
                                      (PyType_Slot *)slots};
