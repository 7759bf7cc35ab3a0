#include "api/python/native/stop.h"

#include <signal.h>
#include <time.h>

/* Each look takes the GIL, for which a busy interpreter makes the run wait 5 ms. */
#define MILLISECONDS_BETWEEN_LOOKS 100

static uint64_t now_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* A handler of the program's own could call Ebb, so it is left to run when the call returns. */
static bool take_interrupt(const py_state *state) {
    PyObject *handler =
        PyObject_CallFunction(state->imports[IMPORT_GET_SIGNAL_HANDLER], "i", SIGINT);
    const bool is_default = handler == state->imports[IMPORT_DEFAULT_SIGNAL_HANDLER];
    Py_XDECREF(handler);
    PyErr_Clear();
    return is_default && PyOS_InterruptOccurred();
}

static void look_for_interrupt(py_stop *self) {
    const uint64_t now = now_milliseconds();
    if (now < self->next_look) {
        return;
    }
    if (self->next_look) {
        PyEval_RestoreThread(self->call.thread);
        self->is_interrupted |= take_interrupt(self->call.state);
        self->call.thread = PyEval_SaveThread();
    }
    self->next_look = now + MILLISECONDS_BETWEEN_LOOKS;
}

bool py_should_stop(void *stop) {
    py_stop *self = stop;
    if (self->is_on_main_thread) {
        look_for_interrupt(self);
    }
    return self->is_interrupted || self->call.state->is_exiting ||
           (self->token && self->token->is_cancelled);
}

static PyObject *cancel(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    ((py_cancel_token *)object)->is_cancelled = true;
    Py_RETURN_NONE;
}

static PyObject *get_cancelled(PyObject *object, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(((py_cancel_token *)object)->is_cancelled);
}

static const PyMethodDef methods[] = {
    {"cancel", cancel, METH_NOARGS,
     "cancel($self, /)\n--\n\nEnds the runs that have this token, and any that are given it "
     "later."},
    {0},
};
static const PyGetSetDef properties[] = {
    {"cancelled", get_cancelled, NULL, "Whether `cancel` has been called.", NULL},
    {0},
};
static const PyType_Slot slots[] = {
    {Py_tp_doc, "CancelToken()\n--\n\nGiven to `Model.run`, it lets another thread end the run."},
    {Py_tp_methods, (void *)methods},
    {Py_tp_getset, (void *)properties},
    {0},
};
const PyType_Spec py_cancel_token_spec = {"ebb.CancelToken", sizeof(py_cancel_token), 0,
                                          PY_TYPE_FLAGS, (PyType_Slot *)slots};
