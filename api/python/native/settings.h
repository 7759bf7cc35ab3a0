/* ebb_settings. The package never changes one after giving it to a runtime or a load. */
#ifndef EBB_PYTHON_SETTINGS_H
#define EBB_PYTHON_SETTINGS_H

#include "api/python/native/module.h"

typedef struct py_settings {
    PyObject base;
    ebb_settings *handle;
} py_settings;

extern const PyType_Spec py_settings_spec;

#endif
