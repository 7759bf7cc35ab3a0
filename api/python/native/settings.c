#include "api/python/native/settings.h"

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)arguments;
    (void)keywords;
    const py_state *state = PyType_GetModuleState(type);
    py_settings *self = py_create(state, TYPE_SETTINGS);
    ebb_error error;
    if (self && ebb_settings_create(&self->handle, &error) != EBB_OK) {
        Py_DECREF(self);
        return py_raise(state, &error);
    }
    return (PyObject *)self;
}

static void destroy(PyObject *object) {
    ebb_settings_release(((py_settings *)object)->handle);
    py_destroy(object);
}

static PyObject *set(PyObject *object, PyObject *arguments) {
    const char *key = NULL;
    const char *value = NULL;
    if (!PyArg_ParseTuple(arguments, "sy", &key, &value)) {
        return NULL;
    }
    ebb_error error;
    if (ebb_settings_set(((py_settings *)object)->handle, key, value, &error) != EBB_OK) {
        return py_raise(py_state_of(object), &error);
    }
    Py_RETURN_NONE;
}

static PyObject *get(PyObject *object, PyObject *arguments) {
    const char *key = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &key)) {
        return NULL;
    }
    return py_decode(ebb_settings_get(((py_settings *)object)->handle, key));
}

static PyObject *read_sources(PyObject *object, PyObject *arguments) {
    ebb_settings *settings = ((py_settings *)object)->handle;
    const char *path = NULL;
    int with_environment = 0;
    if (!PyArg_ParseTuple(arguments, "yp", &path, &with_environment)) {
        return NULL;
    }
    ebb_error error;
    const ebb_status status =
        with_environment ? ebb_settings_read_environment(settings, path[0] ? path : NULL, &error)
        : path[0]        ? ebb_settings_read_file(settings, path, &error)
                         : EBB_OK;
    return status == EBB_OK ? Py_NewRef(Py_None) : py_raise(py_state_of(object), &error);
}

static const PyMethodDef methods[] = {
    {"set", set, METH_VARARGS, NULL},
    {"get", get, METH_VARARGS, NULL},
    {"read", read_sources, METH_VARARGS, NULL},
    {0},
};
static const PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, (void *)methods}, {0}};
const PyType_Spec py_settings_spec = {"ebb._native.Settings", sizeof(py_settings), 0, PY_TYPE_FLAGS,
                                      (PyType_Slot *)slots};
