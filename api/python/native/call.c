#include "api/python/native/call.h"

#include <time.h>
#include <unistd.h>

#define EXIT_GUARD "ebb._native.exit_guard"

bool py_runtime_is_stranded(py_runtime *runtime) {
    const pid_t process = getpid();
    if (runtime->traffic.count == 0) {
        runtime->traffic.process = process;
    }
    return runtime->traffic.process != process;
}

bool py_runtime_check_process(py_runtime *runtime) {
    if (py_runtime_is_stranded(runtime)) {
        py_raise_closed(py_state_of(runtime),
                        "this process was forked while another thread was using the runtime, so it "
                        "cannot be used here: fork between calls, or load the model again");
        return false;
    }
    return true;
}

py_call py_call_begin(py_runtime *runtime) {
    py_state *state = py_state_of(runtime);
    if (state->traffic.process != runtime->traffic.process) { /* the parent's threads are gone */
        state->traffic.process = runtime->traffic.process;
        state->traffic.count = 0;
    }
    state->traffic.count++;
    runtime->traffic.count++;
    return (py_call){state, runtime, PyEval_SaveThread()};
}

void py_call_end(const py_call *call) {
    call->runtime->traffic.count--;
    call->state->traffic.count--;
    PyEval_RestoreThread(call->thread);
}

bool py_call_report(const py_call *call, ebb_status status, const ebb_error *error) {
    if (!py_log_deliver(&call->runtime->log, call->state)) {
        return false;
    }
    if (status != EBB_OK) {
        py_raise(call->state, error);
    }
    return status == EBB_OK;
}

/* exit() runs the destructors of backends' libraries, under any thread that is still inside one.
 * By now no other thread can take the GIL, so none can begin a call. */
static void await_calls(PyObject *guard) {
    PyObject *module = PyCapsule_GetPointer(guard, EXIT_GUARD);
    py_state *state = PyModule_GetState(module);
    state->is_exiting = true;
    while (state->traffic.process == getpid() && state->traffic.count > 0) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    state->is_exiting = false;
    Py_DECREF(module);
}

/* An atexit handler would be too early: daemon threads, and other handlers, still run after it. The
 * interpreter's own dictionary is cleared once they have stopped. */
bool py_calls_end_before_exit(PyObject *module) {
    PyObject *guard = PyCapsule_New(module, EXIT_GUARD, await_calls);
    if (!guard) {
        return false;
    }
    Py_INCREF(module);
    PyObject *kept = PyInterpreterState_GetDict(PyInterpreterState_Get());
    const bool is_kept = kept ? PyDict_SetItem(kept, guard, Py_None) == 0 : PyErr_NoMemory() != 0;
    Py_DECREF(guard);
    return is_kept;
}
