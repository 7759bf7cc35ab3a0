/* Calls of one op. An input is a variable; None; a tuple of ints, for a vector of int64; or a
 * number, for a scalar of the last variable's type. Keywords are attributes. */
#ifndef EBB_PYTHON_OP_H
#define EBB_PYTHON_OP_H

#include "api/python/native/module.h"

/* The module's call(op, *inputs), which gives one variable, in the runtime of the inputs. */
PyObject *py_op_call(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords);
/* The runtime's call(op, output_count, *inputs), which gives a tuple. */
PyObject *py_op_call_in(PyObject *runtime, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords);

#endif
