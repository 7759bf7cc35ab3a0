#include "api/python/native/runtime.h"

#include <unistd.h>

#include "api/python/native/array.h"
#include "api/python/native/call.h"
#include "api/python/native/dlpack.h"
#include "api/python/native/function.h"
#include "api/python/native/model.h"
#include "api/python/native/op.h"
#include "api/python/native/optimizer.h"
#include "api/python/native/records.h"
#include "api/python/native/settings.h"
#include "api/python/native/variable.h"

/* Returns the bytes left in the ledger. */
static uint64_t release(py_runtime *self) {
    ebb_runtime *handle = self->handle;
    ebb_eager *eager = self->eager;
    self->handle = NULL;
    self->eager = NULL;
    if (!handle || py_runtime_is_stranded(self)) {
        return 0;
    }
    const py_call call = py_call_begin(self);
    ebb_eager_release(eager);
    const uint64_t left = ebb_runtime_release(handle);
    py_call_end(&call);
    return left;
}

bool py_runtime_hold(py_runtime *runtime) {
    if (runtime->is_closed) {
        py_raise_closed(py_state_of(runtime), "the runtime is closed");
        return false;
    }
    if (!py_runtime_check_process(runtime)) {
        return false;
    }
    runtime->users++;
    return true;
}

void py_runtime_let_go(py_runtime *runtime) {
    if (--runtime->users == 0 && runtime->is_closed) {
        release(runtime);
    }
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    const py_state *state = PyType_GetModuleState(type);
    py_settings *settings = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", py_type(state, TYPE_SETTINGS), &settings)) {
        return NULL;
    }
    py_runtime *self = py_create(state, TYPE_RUNTIME);
    if (!self) {
        return NULL;
    }
    self->traffic.process = getpid();
    ebb_settings_set_logger(settings->handle, py_log_write, &self->log);
    ebb_error error;
    const py_call call = py_call_begin(self);
    const ebb_status status = ebb_runtime_create(settings->handle, &self->handle, &error);
    py_call_end(&call);
    if (!py_call_report(&call, status, &error)) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void destroy(PyObject *object) {
    py_runtime *self = (py_runtime *)object;
    release(self);
    py_log_discard(&self->log);
    py_destroy(self);
}

static uint64_t current_bytes(const ebb_runtime *runtime) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    return usage.current_bytes;
}

static PyObject *close_runtime(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    py_runtime *self = (py_runtime *)object;
    self->is_closed = true;
    const uint64_t left = self->users ? current_bytes(self->handle) : release(self);
    return py_log_deliver(&self->log, py_state_of(self)) ? PyLong_FromUnsignedLongLong(left) : NULL;
}

static PyObject *is_usable(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    py_runtime *self = (py_runtime *)object;
    return PyBool_FromLong(!self->is_closed && !py_runtime_is_stranded(self));
}

/* ---- Memory ---- */

static PyObject *memory(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    py_runtime *self = (py_runtime *)object;
    if (!py_runtime_hold(self)) {
        return NULL;
    }
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(self->handle, &usage);
    py_runtime_let_go(self);
    return Py_BuildValue("KKKKN", (unsigned long long)usage.current_bytes,
                         (unsigned long long)usage.peak_bytes,
                         (unsigned long long)usage.untracked_bytes,
                         (unsigned long long)usage.limit_bytes, py_purposes(usage.purpose_bytes));
}

/* Needs no GIL, and raises nothing. Accounts may come between one attempt and the next. */
static char *write_memory_text(ebb_runtime *runtime, ebb_text_format format) {
    for (size_t capacity = 16384;;) {
        char *text = PyMem_RawMalloc(capacity);
        const size_t length = text ? ebb_runtime_memory_text(runtime, format, text, capacity) : 0;
        if (length < capacity) {
            return text;
        }
        PyMem_RawFree(text);
        capacity = 2 * length;
    }
}

static PyObject *memory_text(PyObject *object, PyObject *arguments) {
    py_runtime *self = (py_runtime *)object;
    int format = 0;
    if (!PyArg_ParseTuple(arguments, "i", &format) || !py_runtime_hold(self)) {
        return NULL;
    }
    const py_call call = py_call_begin(self);
    char *text = write_memory_text(self->handle, format);
    py_call_end(&call);
    py_runtime_let_go(self);
    PyObject *result = text ? py_decode(text) : PyErr_NoMemory();
    PyMem_RawFree(text);
    return result;
}

static PyObject *trim(PyObject *object, PyObject *arguments) {
    py_runtime *self = (py_runtime *)object;
    int caches = 0;
    if (!PyArg_ParseTuple(arguments, "p", &caches) || !py_runtime_hold(self)) {
        return NULL;
    }
    const py_call call = py_call_begin(self);
    const uint64_t freed = ebb_runtime_trim(self->handle, caches ? EBB_TRIM_CACHES : 0);
    py_call_end(&call);
    py_runtime_let_go(self);
    return PyLong_FromUnsignedLongLong(freed);
}

/* ---- Backends ---- */

static void write_backend(void *records, const ebb_backend_info *backend) {
    py_records_write(records, backend, sizeof *backend);
    py_records_write_text(records, backend->name);
    py_records_write_text(records, backend->path);
    py_records_write_text(records, backend->description);
    py_records_write_text(records, backend->reason ? backend->reason : "");
}

static PyObject *read_backend(py_records *records) {
    ebb_backend_info backend;
    py_records_read(records, &backend, sizeof backend);
    const char *name = py_records_read_text(records);
    const char *path = py_records_read_text(records);
    const char *description = py_records_read_text(records);
    const char *reason = py_records_read_text(records);
    return Py_BuildValue("O&O&O&O&n", py_decode, name, py_decode, path, py_decode, description,
                         py_decode, backend.reason ? reason : NULL,
                         (Py_ssize_t)backend.kernel_count);
}

static PyObject *backends(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    py_runtime *self = (py_runtime *)object;
    if (!py_runtime_hold(self)) {
        return NULL;
    }
    py_records records = {0};
    const py_call call = py_call_begin(self);
    ebb_runtime_visit_backends(self->handle, write_backend, &records);
    py_call_end(&call);
    py_runtime_let_go(self);
    PyObject *list = py_records_list(&records, read_backend);
    py_records_free(&records);
    return list;
}

static PyObject *change_backend(py_runtime *self, PyObject *arguments,
                                ebb_status (*change)(ebb_runtime *, const char *, ebb_error *)) {
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &name) || !py_runtime_hold(self)) {
        return NULL;
    }
    ebb_error error;
    const py_call call = py_call_begin(self);
    const ebb_status status = change(self->handle, name, &error);
    py_call_end(&call);
    py_runtime_let_go(self);
    return py_call_report(&call, status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *load_backend(PyObject *object, PyObject *arguments) {
    return change_backend((py_runtime *)object, arguments, ebb_runtime_load_backend);
}

static PyObject *unload_backend(PyObject *object, PyObject *arguments) {
    py_runtime *self = (py_runtime *)object;
    if (self->variable_count == 0 && self->users == 0 && !py_runtime_is_stranded(self)) {
        ebb_eager_release(self->eager); /* it keeps each backend that it has used */
        self->eager = NULL;
    }
    return change_backend(self, arguments, ebb_runtime_unload_backend);
}

static const PyMethodDef methods[] = {
    {"close", close_runtime, METH_NOARGS, NULL},
    {"is_usable", is_usable, METH_NOARGS, NULL},
    {"memory", memory, METH_NOARGS, NULL},
    {"memory_text", memory_text, METH_VARARGS, NULL},
    {"trim", trim, METH_VARARGS, NULL},
    {"backends", backends, METH_NOARGS, NULL},
    {"load_backend", load_backend, METH_VARARGS, NULL},
    {"unload_backend", unload_backend, METH_VARARGS, NULL},
    {"load_file", py_model_load_file, METH_VARARGS, NULL},
    {"load_bytes", py_model_load_bytes, METH_VARARGS, NULL},
    {"upload", py_array_upload, METH_VARARGS, NULL},
    {"from_dlpack", py_dlpack_import, METH_VARARGS, NULL},
    {"variable", py_variable_create, METH_O, NULL},
    {"call", (PyCFunction)(void (*)(void))py_op_call_in, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"record", py_function_record, METH_VARARGS, NULL},
    {"optimizer", py_optimizer_create, METH_VARARGS, NULL},
    {"holders", py_variable_holders, METH_NOARGS, NULL},
    {0},
};
static const PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, (void *)methods}, {0}};
const PyType_Spec py_runtime_spec = {"ebb._native.Runtime", sizeof(py_runtime), 0, PY_TYPE_FLAGS,
                                     (PyType_Slot *)slots};
