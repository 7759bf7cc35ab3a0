/* ebb._native: the C API's handles as Python objects. _native.pyi lists what it offers, and the
 * package around it gives that its public form.
 *
 * A function that returns NULL or false has raised an exception, unless it says otherwise. Nothing
 * that the library calls back runs Python code, which could re-enter it, but for a custom
 * function's backward. */
#ifndef EBB_PYTHON_MODULE_H
#define EBB_PYTHON_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdatomic.h>
#include <stdbool.h>

#include "ebb/eager.h"
#include "ebb/ebb.h"

/* How many threads of `process` are inside the library, without the GIL. */
typedef struct py_traffic {
    pid_t process;
    atomic_int count;
} py_traffic;

enum {
    TYPE_ARRAY,
    TYPE_CANCEL_TOKEN,
    TYPE_MODEL,
    TYPE_OPTIMIZER,
    TYPE_RUNTIME,
    TYPE_SETTINGS,
    TYPE_VARIABLE,
    TYPE_COUNT
};
enum {
    IMPORT_ERROR_OF,
    IMPORT_CLOSED_ERROR,
    IMPORT_LOG,
    IMPORT_GRAD_ENABLED,
    IMPORT_GET_SIGNAL_HANDLER,
    IMPORT_DEFAULT_SIGNAL_HANDLER,
    IMPORT_COUNT
};

typedef struct py_state {
    PyObject *types[TYPE_COUNT];
    PyObject *imports[IMPORT_COUNT];
    PyObject *tensor_type; /* the subclass of Variable that results have */
    py_traffic traffic;
    atomic_bool is_exiting;
} py_state;

#define PY_TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)
#define PY_INTERNAL_TYPE_FLAGS (PY_TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* The state of the module that made this object's type. */
static inline py_state *py_state_of(const void *object) {
    return PyType_GetModuleState(Py_TYPE((PyObject *)object));
}

static inline PyTypeObject *py_type(const py_state *state, int type) {
    return (PyTypeObject *)state->types[type];
}

/* A zeroed instance of one of the module's types, and the last step of its destructor. */
void *py_create(const py_state *state, int type);
void py_destroy(void *object);

/* These raise, and return NULL. */
PyObject *py_raise(const py_state *state, const ebb_error *error);
PyObject *py_raise_closed(const py_state *state, const char *message);

/* None for NULL. A model's names need not be UTF-8; what is not comes back from py_encode. */
PyObject *py_decode(const char *text);
PyObject *py_encode(PyObject *text);

PyObject *py_shape(const int64_t *dims, size_t rank);
/* A dictionary from each purpose's name to its bytes. */
PyObject *py_purposes(const uint64_t bytes[EBB_MAX_PURPOSES]);
/* Appends a new reference, and drops it. `item` may be the NULL of a failure. */
bool py_append(PyObject *list, PyObject *item);

#endif
