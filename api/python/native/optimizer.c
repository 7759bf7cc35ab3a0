#include "api/python/native/optimizer.h"

#include "api/python/native/function.h"
#include "api/python/native/variable.h"

typedef struct py_optimizer {
    PyObject base;
    ebb_optimizer *handle;
    py_runtime *runtime;
} py_optimizer;

static bool create(py_optimizer *self, ebb_optimizer_method method, PyObject *parameters,
                   ebb_variable **handles) {
    const size_t count = (size_t)PyTuple_GET_SIZE(parameters);
    for (size_t i = 0; i < count; i++) {
        if (!py_variable_borrow(self->runtime, PyTuple_GET_ITEM(parameters, i), &handles[i])) {
            return false;
        }
    }
    py_eager_call call;
    return py_eager_begin(self->runtime, &call) &&
           py_eager_end(&call,
                        ebb_optimizer_create(method, handles, count, &self->handle, &call.error));
}

PyObject *py_optimizer_create(PyObject *runtime, PyObject *arguments) {
    int method = 0;
    PyObject *parameters = NULL;
    if (!PyArg_ParseTuple(arguments, "iO!", &method, &PyTuple_Type, &parameters)) {
        return NULL;
    }
    ebb_variable **handles = PyMem_Calloc((size_t)PyTuple_GET_SIZE(parameters), sizeof *handles);
    if (!handles) {
        return PyErr_NoMemory();
    }
    py_optimizer *self = py_create(py_state_of(runtime), TYPE_OPTIMIZER);
    if (self) {
        self->runtime = (py_runtime *)Py_NewRef(runtime);
        self->runtime->variable_count++;
        if (!create(self, method, parameters, handles)) {
            Py_CLEAR(self);
        }
    }
    PyMem_Free(handles);
    return (PyObject *)self;
}

static void destroy(PyObject *object) {
    py_optimizer *self = (py_optimizer *)object;
    if (!py_runtime_is_stranded(self->runtime)) {
        ebb_optimizer_release(self->handle);
        py_functions_drop_released(self->runtime);
    }
    self->runtime->variable_count--;
    Py_DECREF(self->runtime);
    py_destroy(self);
}

static PyObject *step(PyObject *object, PyObject *arguments) {
    const py_optimizer *self = (py_optimizer *)object;
    ebb_optimizer_options options = {.struct_size = sizeof options};
    int nesterov = 0;
    int decoupled = 0;
    py_eager_call call;
    if (!PyArg_ParseTuple(arguments, "dddddpp", &options.learning_rate, &options.weight_decay,
                          &options.momentum, &options.beta2, &options.epsilon, &nesterov,
                          &decoupled) ||
        !py_eager_begin(self->runtime, &call)) {
        return NULL;
    }
    options.nesterov = nesterov;
    options.decoupled = decoupled;
    const ebb_status status = ebb_optimizer_step(self->handle, &options, &call.error);
    return py_eager_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

static const PyMethodDef methods[] = {{"step", step, METH_VARARGS, NULL}, {0}};
static const PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_tp_methods, (void *)methods}, {0}};
const PyType_Spec py_optimizer_spec = {"ebb._native.Optimizer", sizeof(py_optimizer), 0,
                                       PY_INTERNAL_TYPE_FLAGS, (PyType_Slot *)slots};
