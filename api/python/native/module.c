/* The module's state and types, and conversions that all its files use. */
#include "api/python/native/module.h"

#include "api/python/native/array.h"
#include "api/python/native/call.h"
#include "api/python/native/model.h"
#include "api/python/native/op.h"
#include "api/python/native/optimizer.h"
#include "api/python/native/settings.h"
#include "api/python/native/stop.h"
#include "api/python/native/variable.h"

void *py_create(const py_state *state, int type) {
    return PyType_GenericAlloc(py_type(state, type), 0);
}

void py_destroy(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    type->tp_free(object);
    Py_DECREF(type);
}

PyObject *py_raise(const py_state *state, const ebb_error *error) {
    PyObject *exception = PyObject_CallFunction(
        state->imports[IMPORT_ERROR_OF], "iyKK", error->status, error->message,
        (unsigned long long)error->needed_bytes, (unsigned long long)error->limit_bytes);
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *py_raise_closed(const py_state *state, const char *message) {
    PyErr_SetString(state->imports[IMPORT_CLOSED_ERROR], message);
    return NULL;
}

PyObject *py_decode(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape")
                : Py_NewRef(Py_None);
}

PyObject *py_encode(PyObject *text) {
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    if (bytes && strlen(PyBytes_AS_STRING(bytes)) != (size_t)PyBytes_GET_SIZE(bytes)) {
        Py_DECREF(bytes);
        return PyErr_Format(PyExc_ValueError, "%R holds a null character", text);
    }
    return bytes;
}

PyObject *py_shape(const int64_t *dims, size_t rank) {
    PyObject *shape = PyTuple_New((Py_ssize_t)rank);
    for (size_t axis = 0; shape && axis < rank; axis++) {
        PyObject *dim = PyLong_FromLongLong(dims[axis]);
        if (!dim) {
            Py_DECREF(shape);
            return NULL;
        }
        PyTuple_SET_ITEM(shape, axis, dim);
    }
    return shape;
}

PyObject *py_purposes(const uint64_t bytes[EBB_MAX_PURPOSES]) {
    PyObject *purposes = PyDict_New();
    for (ebb_purpose purpose = 0; purposes && ebb_purpose_name(purpose); purpose++) {
        PyObject *figure = PyLong_FromUnsignedLongLong(bytes[purpose]);
        if (!figure || PyDict_SetItemString(purposes, ebb_purpose_name(purpose), figure) < 0) {
            Py_CLEAR(purposes);
        }
        Py_XDECREF(figure);
    }
    return purposes;
}

bool py_append(PyObject *list, PyObject *item) {
    const bool is_appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_appended;
}

static PyObject *list_passes(PyObject *module, PyObject *Py_UNUSED(nothing)) {
    (void)module;
    PyObject *passes = PyList_New(0);
    for (size_t i = 0; passes && ebb_pass_at(i); i++) {
        const ebb_pass_info *pass = ebb_pass_at(i);
        if (!py_append(passes, Py_BuildValue("ss", pass->name, pass->description))) {
            Py_CLEAR(passes);
        }
    }
    return passes;
}

static bool add_types(PyObject *module, py_state *state) {
    static const PyType_Spec *const specs[TYPE_COUNT] = {
        [TYPE_ARRAY] = &py_array_spec,         [TYPE_CANCEL_TOKEN] = &py_cancel_token_spec,
        [TYPE_MODEL] = &py_model_spec,         [TYPE_RUNTIME] = &py_runtime_spec,
        [TYPE_SETTINGS] = &py_settings_spec,   [TYPE_VARIABLE] = &py_variable_spec,
        [TYPE_OPTIMIZER] = &py_optimizer_spec,
    };
    for (int i = 0; i < TYPE_COUNT; i++) {
        state->types[i] = PyType_FromModuleAndSpec(module, (PyType_Spec *)specs[i], NULL);
        if (!state->types[i] || PyModule_AddType(module, py_type(state, i)) < 0) {
            return false;
        }
    }
    return true;
}

static bool add_imports(py_state *state) {
    /* signal.getsignal would run Python code; the function that it wraps does not. */
    static const char *const names[IMPORT_COUNT][2] = {
        [IMPORT_ERROR_OF] = {"ebb._errors", "error_of"},
        [IMPORT_CLOSED_ERROR] = {"ebb._errors", "ClosedError"},
        [IMPORT_LOG] = {"ebb._errors", "log"},
        [IMPORT_GRAD_ENABLED] = {"ebb._eager.grad_mode", "enabled"},
        [IMPORT_GET_SIGNAL_HANDLER] = {"_signal", "getsignal"},
        [IMPORT_DEFAULT_SIGNAL_HANDLER] = {"_signal", "default_int_handler"},
    };
    for (int i = 0; i < IMPORT_COUNT; i++) {
        PyObject *source = PyImport_ImportModule(names[i][0]);
        state->imports[i] = source ? PyObject_GetAttrString(source, names[i][1]) : NULL;
        Py_XDECREF(source);
        if (!state->imports[i]) {
            return false;
        }
    }
    return true;
}

static int execute(PyObject *module) {
    py_state *state = PyModule_GetState(module);
    const bool is_ready = add_types(module, state) && add_imports(state) &&
                          PyModule_AddStringConstant(module, "version", ebb_version()) == 0 &&
                          py_calls_end_before_exit(module);
    return is_ready ? 0 : -1;
}

static int traverse(PyObject *module, visitproc visit, void *arg) {
    const py_state *state = PyModule_GetState(module);
    for (int i = 0; i < TYPE_COUNT; i++) {
        Py_VISIT(state->types[i]);
    }
    for (int i = 0; i < IMPORT_COUNT; i++) {
        Py_VISIT(state->imports[i]);
    }
    Py_VISIT(state->tensor_type);
    return 0;
}

static int clear(PyObject *module) {
    py_state *state = PyModule_GetState(module);
    for (int i = 0; i < TYPE_COUNT; i++) {
        Py_CLEAR(state->types[i]);
    }
    for (int i = 0; i < IMPORT_COUNT; i++) {
        Py_CLEAR(state->imports[i]);
    }
    Py_CLEAR(state->tensor_type);
    return 0;
}

static void free_state(void *module) {
    clear(module);
}

static const PyMethodDef functions[] = {
    {"passes", list_passes, METH_NOARGS, NULL},
    {"wrap", py_array_wrap, METH_VARARGS, NULL},
    {"describe", py_array_describe, METH_VARARGS, NULL},
    {"set_tensor_type", py_variable_set_type, METH_O, NULL},
    {"call", (PyCFunction)(void (*)(void))py_op_call, METH_FASTCALL | METH_KEYWORDS, NULL},
    {0},
};
static const PyModuleDef_Slot slots[] = {{Py_mod_exec, execute}, {0}};

/* The one variable of the extension. Only the interpreter writes to it. */
static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "ebb._native",
    .m_size = sizeof(py_state),
    .m_methods = (PyMethodDef *)functions,
    .m_slots = (PyModuleDef_Slot *)slots,
    .m_traverse = traverse,
    .m_clear = clear,
    .m_free = free_state,
};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
