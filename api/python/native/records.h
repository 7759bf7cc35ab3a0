/* Keeps what the library shows a callback, until Python objects can be made of it. Writing needs no
 * GIL. Structs and strings are read back in the order in which they were written. */
#ifndef EBB_PYTHON_RECORDS_H
#define EBB_PYTHON_RECORDS_H

#include "api/python/native/module.h"

typedef struct py_records {
    char *bytes;
    size_t size;
    size_t capacity;
    size_t cursor;
    bool is_out_of_memory;
} py_records;

void py_records_write(py_records *records, const void *data, size_t size);
void py_records_write_text(py_records *records, const char *text);

void py_records_read(py_records *records, void *out_data, size_t size);
const char *py_records_read_text(py_records *records);

/* A list of what `read` makes of each record. */
PyObject *py_records_list(py_records *records, PyObject *(*read)(py_records *records));
void py_records_free(py_records *records);

#endif
