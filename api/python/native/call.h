/* Calls into the library without the GIL, and what a fork or the interpreter's exit does to them.
 */
#ifndef EBB_PYTHON_CALL_H
#define EBB_PYTHON_CALL_H

#include "api/python/native/runtime.h"

typedef struct py_call {
    py_state *state;
    py_runtime *runtime;
    PyThreadState *thread;
} py_call;

/* Whether this process was forked while another thread was in one of the runtime's calls. That
 * thread's locks and its turn for memory are never given back here, so the runtime and all that it
 * made can be neither used nor released. */
bool py_runtime_is_stranded(py_runtime *runtime);
/* Raises if it is. */
bool py_runtime_check_process(py_runtime *runtime);

/* Lets go of the GIL. The runtime must just have been found not to be stranded. */
py_call py_call_begin(py_runtime *runtime);
/* Takes it again. A daemon thread may never return from this. */
void py_call_end(const py_call *call);
/* After py_call_end: logs the runtime's messages, and raises unless `status` is EBB_OK. */
bool py_call_report(const py_call *call, ebb_status status, const ebb_error *error);

/* Has the interpreter, as it exits, stop daemon threads' runs and wait for their calls. */
bool py_calls_end_before_exit(PyObject *module);

#endif
