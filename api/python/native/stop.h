/* What ends a run early: a CancelToken, Ctrl-C, or the interpreter's exit. */
#ifndef EBB_PYTHON_STOP_H
#define EBB_PYTHON_STOP_H

#include "api/python/native/call.h"

typedef struct py_cancel_token {
    PyObject base;
    atomic_bool is_cancelled;
} py_cancel_token;

extern const PyType_Spec py_cancel_token_spec;

typedef struct py_stop {
    py_call call;
    const py_cancel_token *token; /* or NULL */
    bool is_on_main_thread;
    bool is_interrupted; /* then the caller owes a KeyboardInterrupt */
    uint64_t next_look;  /* for Ctrl-C, in milliseconds; 0 until the first step */
} py_stop;

/* A run's `should_stop`, whose `user` is a py_stop. */
bool py_should_stop(void *stop);

#endif
