#include "api/python/native/log.h"

typedef struct py_message {
    struct py_message *next;
    ebb_log_level level;
    char text[];
} py_message;

void py_log_write(void *log, ebb_log_level level, const char *text) {
    py_log *self = log;
    const size_t bytes = strlen(text) + 1;
    py_message *message = PyMem_RawMalloc(sizeof *message + bytes);
    if (message) {
        message->level = level;
        memcpy(message->text, text, bytes);
        message->next = self->newest;
        while (!atomic_compare_exchange_weak(&self->newest, &message->next, message)) {
        }
    }
}

static py_message *take_oldest_first(py_log *log) {
    py_message *oldest = NULL;
    for (py_message *message = atomic_exchange(&log->newest, NULL), *next; message;
         message = next) {
        next = message->next;
        message->next = oldest;
        oldest = message;
    }
    return oldest;
}

bool py_log_deliver(py_log *log, const py_state *state) {
    bool is_delivered = true;
    for (py_message *message = take_oldest_first(log), *next; message; message = next) {
        if (is_delivered) {
            PyObject *result = PyObject_CallFunction(state->imports[IMPORT_LOG], "iy",
                                                     message->level, message->text);
            is_delivered = result != NULL;
            Py_XDECREF(result);
        }
        next = message->next;
        PyMem_RawFree(message);
    }
    return is_delivered;
}

void py_log_discard(py_log *log) {
    for (py_message *message = take_oldest_first(log), *next; message; message = next) {
        next = message->next;
        PyMem_RawFree(message);
    }
}
