/* A runtime's messages. The library may write one while it holds a lock, when waiting for the GIL
 * could deadlock, so they are kept until the call returns. */
#ifndef EBB_PYTHON_LOG_H
#define EBB_PYTHON_LOG_H

#include "api/python/native/module.h"

typedef struct py_log {
    _Atomic(struct py_message *) newest;
} py_log;

/* An ebb_logger, whose `user` is a py_log. It needs no GIL. */
void py_log_write(void *log, ebb_log_level level, const char *text);
/* Hands the messages to Python's logging, oldest first. */
bool py_log_deliver(py_log *log, const py_state *state);
void py_log_discard(py_log *log);

#endif
