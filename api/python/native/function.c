#include "api/python/native/function.h"

#include "api/python/native/variable.h"

typedef struct py_function {
    struct py_function *next; /* among the runtime's released ones */
    py_runtime *runtime;      /* held by every object that can reach this one through a tape */
    PyObject *backward;
    /* Only while it is being recorded. */
    ebb_variable *const *results;
    ebb_variable *const *saved;
    size_t saved_count;
} py_function;

static void release(void *user) {
    py_function *self = user;
    _Atomic(py_function *) *list = &self->runtime->released_functions;
    self->next = *list;
    while (!atomic_compare_exchange_weak(list, &self->next, self)) {
    }
}

void py_functions_drop_released(py_runtime *runtime) {
    if (!runtime->released_functions) {
        return;
    }
    for (py_function *self = atomic_exchange(&runtime->released_functions, NULL), *next; self;
         self = next) {
        next = self->next;
        Py_DECREF(self->backward);
        PyMem_Free(self);
    }
}

static ebb_status hand_over(ebb_function_call *call, ebb_variable *const *inputs,
                            ebb_variable **outputs, ebb_error *error) {
    (void)inputs;
    const py_function *self = call->user;
    for (size_t i = 0; i < call->output_count; i++) {
        outputs[i] = self->results[i] ? ebb_variable_retain(self->results[i]) : NULL;
    }
    return ebb_function_save_for_backward(call, self->saved, self->saved_count, error);
}

static PyObject *share(py_runtime *runtime, ebb_variable *const *borrowed, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (borrowed[i]) {
            ebb_variable_retain(borrowed[i]);
        }
    }
    return py_variables_adopt(runtime, borrowed, count);
}

static bool borrow_all(py_runtime *runtime, PyObject *tuple, ebb_variable **out_handles) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++) {
        if (!py_variable_borrow(runtime, PyTuple_GET_ITEM(tuple, i), &out_handles[i])) {
            return false;
        }
    }
    return true;
}

static bool call_backward(const ebb_function_call *call, ebb_variable *const *output_grads,
                          ebb_variable **input_grads) {
    const py_function *self = call->user;
    PyObject *saved = share(self->runtime, call->saved, call->saved_count);
    PyObject *grads = saved ? share(self->runtime, output_grads, call->output_count) : NULL;
    PyObject *results =
        grads ? PyObject_CallFunctionObjArgs(self->backward, saved, grads, NULL) : NULL;
    if (results &&
        (!PyTuple_Check(results) || (size_t)PyTuple_GET_SIZE(results) != call->input_count)) {
        PyErr_SetString(PyExc_TypeError, "backward must give a gradient for each input");
        Py_CLEAR(results);
    }
    const bool succeeded = results && borrow_all(self->runtime, results, input_grads);
    for (size_t i = 0; i < call->input_count; i++) {
        input_grads[i] = succeeded && input_grads[i] ? ebb_variable_retain(input_grads[i]) : NULL;
    }
    Py_XDECREF(results);
    Py_XDECREF(grads);
    Py_XDECREF(saved);
    return succeeded;
}

/* It is reached only from a variable's backward, on that thread, which has let go of the GIL. While
 * Python runs the thread is not in the library's traffic: neither exit nor a fork need wait for it.
 * An exception stays with the thread, for py_eager_end. */
static ebb_status backward(const ebb_function_call *call, ebb_variable *const *output_grads,
                           ebb_variable **input_grads, ebb_error *error) {
    py_runtime *runtime = ((const py_function *)call->user)->runtime;
    py_call_end(&(py_call){py_state_of(runtime), runtime, PyGILState_GetThisThreadState()});
    py_functions_drop_released(runtime);
    const bool succeeded =
        call_backward(call, output_grads, input_grads) && py_runtime_check_process(runtime);
    py_call_begin(runtime);
    if (succeeded) {
        return EBB_OK;
    }
    *error = (ebb_error){.status = EBB_ERROR_CANCELLED, .message = "it raised an exception"};
    return error->status;
}

/* `handles` has the inputs, the results, the saved variables, and room for the outputs. */
static PyObject *record(py_runtime *runtime, const char *name, PyObject *python_backward,
                        ebb_variable **handles, const size_t counts[3]) {
    ebb_variable **results = handles + counts[0];
    ebb_variable **saved = results + counts[1];
    ebb_variable **outputs = saved + counts[2];
    py_function *self = PyMem_Malloc(sizeof *self);
    if (!self) {
        return PyErr_NoMemory();
    }
    *self = (py_function){NULL, runtime, Py_NewRef(python_backward), results, saved, counts[2]};
    py_eager_call call;
    if (!py_eager_begin(runtime, &call)) {
        Py_DECREF(python_backward);
        PyMem_Free(self);
        return NULL;
    }
    const ebb_function function = {sizeof function, name, hand_over, backward, release};
    const ebb_status status = ebb_eager_apply(call.eager, &function, self, handles, counts[0],
                                              outputs, counts[1], &call.error);
    if (!py_eager_end(&call, status)) {
        py_variables_release(runtime, outputs, status == EBB_OK ? counts[1] : 0);
        return NULL;
    }
    return py_variables_adopt(runtime, outputs, counts[1]);
}

PyObject *py_function_record(PyObject *runtime, PyObject *arguments) {
    py_runtime *owner = (py_runtime *)runtime;
    const char *name = NULL;
    PyObject *python_backward = NULL;
    PyObject *groups[3] = {NULL};
    if (!PyArg_ParseTuple(arguments, "sOO!O!O!", &name, &python_backward, &PyTuple_Type, &groups[0],
                          &PyTuple_Type, &groups[1], &PyTuple_Type, &groups[2])) {
        return NULL;
    }
    size_t counts[3];
    for (size_t i = 0; i < 3; i++) {
        counts[i] = (size_t)PyTuple_GET_SIZE(groups[i]);
    }
    ebb_variable **handles = PyMem_Calloc(counts[0] + 2 * counts[1] + counts[2], sizeof *handles);
    if (!handles) {
        return PyErr_NoMemory();
    }
    const bool is_read = borrow_all(owner, groups[0], handles) &&
                         borrow_all(owner, groups[1], handles + counts[0]) &&
                         borrow_all(owner, groups[2], handles + counts[0] + counts[1]);
    PyObject *outputs = is_read ? record(owner, name, python_backward, handles, counts) : NULL;
    PyMem_Free(handles);
    return outputs;
}
