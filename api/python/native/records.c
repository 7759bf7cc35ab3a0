#include "api/python/native/records.h"

void py_records_write(py_records *records, const void *data, size_t size) {
    if (size == 0) {
        return;
    }
    if (size > records->capacity - records->size) {
        const size_t capacity = 2 * (records->size + size);
        char *bytes = PyMem_RawRealloc(records->bytes, capacity);
        if (!bytes) {
            records->is_out_of_memory = true;
            return;
        }
        records->bytes = bytes;
        records->capacity = capacity;
    }
    memcpy(records->bytes + records->size, data, size);
    records->size += size;
}

void py_records_write_text(py_records *records, const char *text) {
    py_records_write(records, text, strlen(text) + 1);
}

void py_records_read(py_records *records, void *out_data, size_t size) {
    memcpy(out_data, records->bytes + records->cursor, size);
    records->cursor += size;
}

const char *py_records_read_text(py_records *records) {
    const char *text = records->bytes + records->cursor;
    records->cursor += strlen(text) + 1;
    return text;
}

PyObject *py_records_list(py_records *records, PyObject *(*read)(py_records *records)) {
    PyObject *list = records->is_out_of_memory ? PyErr_NoMemory() : PyList_New(0);
    while (list && records->cursor < records->size) {
        if (!py_append(list, read(records))) {
            Py_CLEAR(list);
        }
    }
    return list;
}

void py_records_free(py_records *records) {
    PyMem_RawFree(records->bytes);
}
