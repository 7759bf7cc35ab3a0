#include "api/python/native/array.h"

#include "api/python/native/call.h"
#include "api/python/native/dlpack.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape serves as a tensor's dims");

static bool is_on_host(const ebb_tensor *tensor) {
    return strcmp(ebb_tensor_device(tensor), "host") == 0;
}

void py_tensor_release(py_runtime *runtime, ebb_tensor *tensor) {
    if (!tensor || is_on_host(tensor)) {
        ebb_tensor_release(tensor);
    } else if (!py_runtime_is_stranded(runtime)) {
        const py_call call = py_call_begin(runtime); /* it may be the runtime's last holder */
        ebb_tensor_release(tensor);
        py_call_end(&call);
    }
}

PyObject *py_array_adopt(py_runtime *runtime, ebb_tensor *tensor) {
    py_array *self = py_create(py_state_of(runtime), TYPE_ARRAY);
    if (!self) {
        py_tensor_release(runtime, tensor);
        return NULL;
    }
    self->handle = tensor;
    self->runtime = is_on_host(tensor) ? NULL : (py_runtime *)Py_NewRef(runtime);
    return (PyObject *)self;
}

static void destroy(PyObject *object) {
    py_array *self = (py_array *)object;
    py_tensor_release(self->runtime, self->handle);
    PyBuffer_Release(&self->view);
    Py_XDECREF(self->capsule);
    Py_XDECREF(self->runtime);
    py_destroy(self);
}

/* The type is given apart from the buffer, whose formats have none for bfloat16. */
PyObject *py_array_wrap(PyObject *module, PyObject *arguments) {
    const py_state *state = PyModule_GetState(module);
    PyObject *source = NULL;
    int dtype = 0;
    if (!PyArg_ParseTuple(arguments, "Oi", &source, &dtype)) {
        return NULL;
    }
    py_array *self = py_create(state, TYPE_ARRAY);
    if (!self || PyObject_GetBuffer(source, &self->view, PyBUF_ND) < 0) {
        Py_XDECREF(self);
        return NULL;
    }
    ebb_error error;
    if (ebb_tensor_wrap(dtype, (const int64_t *)self->view.shape, (size_t)self->view.ndim,
                        self->view.buf, &self->handle, &error) != EBB_OK) {
        Py_DECREF(self);
        return py_raise(state, &error);
    }
    return (PyObject *)self;
}

PyObject *py_array_describe(PyObject *module, PyObject *arguments) {
    const py_state *state = PyModule_GetState(module);
    PyObject *shape = NULL;
    int dtype = 0;
    if (!PyArg_ParseTuple(arguments, "O!i", &PyTuple_Type, &shape, &dtype)) {
        return NULL;
    }
    const Py_ssize_t rank = PyTuple_GET_SIZE(shape);
    int64_t dims[EBB_MAX_RANK]; /* the library refuses more before it reads any */
    for (Py_ssize_t axis = 0; axis < rank && axis < EBB_MAX_RANK; axis++) {
        dims[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(shape, axis));
        if (dims[axis] == -1 && PyErr_Occurred()) {
            return NULL;
        }
    }
    py_array *self = py_create(state, TYPE_ARRAY);
    ebb_error error;
    if (self && ebb_tensor_describe(dtype, dims, (size_t)rank, &self->handle, &error) != EBB_OK) {
        Py_DECREF(self);
        return py_raise(state, &error);
    }
    return (PyObject *)self;
}

/* A copy of `source` on the runtime's `device`, or on the host if that is NULL. */
static PyObject *copy(py_runtime *runtime, const char *device, const ebb_tensor *source) {
    const ebb_dtype dtype = ebb_tensor_dtype(source);
    const int64_t *dims = ebb_tensor_dims(source);
    const size_t rank = ebb_tensor_rank(source);
    ebb_tensor *result = NULL;
    ebb_error error;
    const py_call call = py_call_begin(runtime);
    ebb_status status =
        device ? ebb_tensor_create_on(runtime->handle, device, dtype, dims, rank, &result, &error)
               : ebb_tensor_create(dtype, dims, rank, &result, &error);
    status = status == EBB_OK ? ebb_tensor_copy(result, source, &error) : status;
    py_call_end(&call);
    if (!py_call_report(&call, status, &error)) {
        py_tensor_release(runtime, result);
        return NULL;
    }
    return py_array_adopt(runtime, result);
}

PyObject *py_array_upload(PyObject *runtime, PyObject *arguments) {
    py_runtime *owner = (py_runtime *)runtime;
    py_array *source = NULL;
    const char *device = NULL;
    if (!PyArg_ParseTuple(arguments, "O!s", py_type(py_state_of(owner), TYPE_ARRAY), &source,
                          &device) ||
        !py_runtime_hold(owner)) {
        return NULL;
    }
    PyObject *result = copy(owner, device, source->handle);
    py_runtime_let_go(owner);
    return result;
}

static PyObject *to_host(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    const py_array *self = (py_array *)object;
    if (!self->runtime) {
        return Py_NewRef(object);
    }
    return py_runtime_check_process(self->runtime) ? copy(self->runtime, NULL, self->handle) : NULL;
}

static int get_buffer(PyObject *object, Py_buffer *view, int flags) {
    const py_array *self = (py_array *)object;
    const size_t bytes = ebb_tensor_bytes(self->handle);
    void *data = bytes ? ebb_tensor_data(self->handle) : object; /* NumPy wants an address */
    if (self->runtime || !data) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the array has no data on the host");
        return -1;
    }
    return PyBuffer_FillInfo(view, object, data, (Py_ssize_t)bytes, 0, flags);
}

static PyObject *get_dtype(PyObject *object, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(ebb_tensor_dtype(((py_array *)object)->handle));
}

static PyObject *get_shape(PyObject *object, void *Py_UNUSED(closure)) {
    const ebb_tensor *tensor = ((py_array *)object)->handle;
    return py_shape(ebb_tensor_dims(tensor), ebb_tensor_rank(tensor));
}

static PyObject *get_device(PyObject *object, void *Py_UNUSED(closure)) {
    return py_decode(ebb_tensor_device(((py_array *)object)->handle));
}

static const PyMethodDef methods[] = {
    {"to_host", to_host, METH_NOARGS, NULL},
    {"to_dlpack", py_dlpack_export, METH_VARARGS, NULL},
    {0},
};
static const PyGetSetDef properties[] = {
    {.name = "dtype", .get = get_dtype},
    {.name = "shape", .get = get_shape},
    {.name = "device", .get = get_device},
    {0},
};
static const PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy},
    {Py_tp_methods, (void *)methods},
    {Py_tp_getset, (void *)properties},
    {Py_bf_getbuffer, get_buffer},
    {0},
};
const PyType_Spec py_array_spec = {"ebb._native.Array", sizeof(py_array), 0, PY_INTERNAL_TYPE_FLAGS,
                                   (PyType_Slot *)slots};
