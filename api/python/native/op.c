#include "api/python/native/op.h"

#include "api/python/native/variable.h"

/* An input that is no variable until the call makes it one. */
typedef struct constant {
    ebb_dtype dtype; /* EBB_DTYPE_NONE if the input is not a constant */
    size_t rank;
    int64_t length;
    void *data;
} constant;

typedef struct spill {
    struct spill *next;
    int64_t words[];
} spill;

enum { LOCAL_WORDS = 256 };

/* All that the call reads is copied here first, since it runs without the GIL. */
typedef struct request {
    py_runtime *runtime;
    const char *op;
    const ebb_attribute **attributes;
    size_t input_count;
    ebb_variable **inputs;
    constant *constants;
    ebb_dtype number_type;
    size_t words_used;
    spill *spills;
    int64_t *words; /* LOCAL_WORDS of them on the stack, which most calls do not exceed */
} request;

/* Zeroed, and freed with the request. */
static void *take(request *self, size_t count, size_t size) {
    const size_t words = (count * size + sizeof(int64_t) - 1) / sizeof(int64_t);
    if (words < LOCAL_WORDS - self->words_used) {
        int64_t *start = self->words + self->words_used;
        self->words_used += words;
        return memset(start, 0, words * sizeof(int64_t));
    }
    spill *block = PyMem_Calloc(1, sizeof *block + words * sizeof(int64_t));
    if (!block) {
        return PyErr_NoMemory();
    }
    block->next = self->spills;
    self->spills = block;
    return block->words;
}

static void free_request(request *self) {
    for (spill *block = self->spills, *next; block; block = next) {
        next = block->next;
        PyMem_Free(block);
    }
}

/* It lives as long as `text`. */
static const char *read_text(PyObject *text) {
    Py_ssize_t length = 0;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &length);
    if (bytes && strlen(bytes) != (size_t)length) {
        PyErr_Format(PyExc_ValueError, "%R holds a null character", text);
        return NULL;
    }
    return bytes;
}

static int64_t *read_ints(request *self, PyObject *const *items, size_t count) {
    int64_t *values = take(self, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        values[i] = PyLong_AsLongLong(items[i]);
        if (values[i] == -1 && PyErr_Occurred()) {
            return NULL;
        }
    }
    return values;
}

static float *read_floats(request *self, PyObject *const *items, size_t count) {
    float *values = take(self, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        values[i] = (float)PyFloat_AsDouble(items[i]);
        if (PyErr_Occurred()) {
            return NULL;
        }
    }
    return values;
}

static bool read_attribute(request *self, PyObject *value, ebb_attribute *attribute) {
    attribute->count = 1;
    if (PyUnicode_Check(value)) {
        attribute->kind = EBB_ATTRIBUTE_STRING;
        return (attribute->string = read_text(value)) != NULL;
    }
    const bool is_list = PyTuple_Check(value);
    PyObject *const *items = is_list ? PySequence_Fast_ITEMS(value) : &value;
    const size_t count = is_list ? (size_t)PyTuple_GET_SIZE(value) : 1;
    bool has_float = false;
    for (size_t i = 0; i < count; i++) {
        has_float |= PyFloat_Check(items[i]);
    }
    attribute->count = (int64_t)count;
    if (has_float) {
        attribute->kind = is_list ? EBB_ATTRIBUTE_FLOATS : EBB_ATTRIBUTE_FLOAT;
        return (attribute->floats = read_floats(self, items, count)) != NULL;
    }
    attribute->kind = is_list ? EBB_ATTRIBUTE_INTS : EBB_ATTRIBUTE_INT;
    return (attribute->ints = read_ints(self, items, count)) != NULL;
}

static bool read_attributes(request *self, PyObject *names, PyObject *const *values) {
    const size_t count = (size_t)PyTuple_GET_SIZE(names);
    ebb_attribute *attributes = take(self, count, sizeof *attributes);
    if (!attributes || !(self->attributes = take(self, count + 1, sizeof *self->attributes))) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        self->attributes[i] = &attributes[i];
        attributes[i].struct_size = sizeof *attributes;
        if (!(attributes[i].name = read_text(PyTuple_GET_ITEM(names, i))) ||
            !read_attribute(self, values[i], &attributes[i])) {
            return false;
        }
    }
    return true;
}

static bool read_number(request *self, PyObject *number, constant *out) {
    if (self->number_type == EBB_FLOAT32) {
        out->dtype = EBB_FLOAT32;
        out->data = read_floats(self, &number, 1);
    } else if (self->number_type == EBB_FLOAT64 || PyFloat_Check(number)) {
        double *value = take(self, 1, sizeof *value);
        if (value) {
            *value = PyFloat_AsDouble(number);
        }
        out->dtype = EBB_FLOAT64;
        out->data = PyErr_Occurred() ? NULL : value;
    } else {
        out->dtype = EBB_INT64;
        out->data = read_ints(self, &number, 1);
    }
    return out->data != NULL;
}

static bool read_input(request *self, PyObject *input, size_t index) {
    constant *out = &self->constants[index];
    if (PyTuple_Check(input)) {
        const Py_ssize_t length = PyTuple_GET_SIZE(input);
        *out = (constant){EBB_INT64, 1, length,
                          read_ints(self, PySequence_Fast_ITEMS(input), (size_t)length)};
        return out->data != NULL;
    }
    return PyLong_Check(input) || PyFloat_Check(input)
               ? read_number(self, input, out)
               : py_variable_borrow(self->runtime, input, &self->inputs[index]);
}

static bool read_request(request *self, const py_state *state, PyObject *op,
                         PyObject *const *inputs, PyObject *keywords) {
    if (!PyUnicode_Check(op)) {
        PyErr_Format(PyExc_TypeError, "an op's name must be a str, not %R", op);
        return false;
    }
    for (size_t i = self->input_count; i-- > 0 && !self->number_type;) {
        if (PyObject_TypeCheck(inputs[i], py_type(state, TYPE_VARIABLE))) {
            const py_variable *last = (py_variable *)inputs[i];
            self->number_type = last->dtype;
            self->runtime = self->runtime ? self->runtime : last->runtime;
        }
    }
    if (!self->runtime) {
        PyErr_Format(PyExc_TypeError, "%U needs an ebb.Tensor", op);
        return false;
    }
    if (!(self->op = read_text(op)) ||
        !(self->inputs = take(self, self->input_count, sizeof *self->inputs)) ||
        !(self->constants = take(self, self->input_count, sizeof *self->constants))) {
        return false;
    }
    for (size_t i = 0; i < self->input_count; i++) {
        if (!read_input(self, inputs[i], i)) {
            return false;
        }
    }
    return !keywords || read_attributes(self, keywords, inputs + self->input_count);
}

static ebb_status make_constant(py_eager_call *call, const constant *source, ebb_dtype number_type,
                                ebb_variable **out_variable) {
    ebb_tensor *values = NULL;
    ebb_status status = ebb_tensor_wrap(source->dtype, &source->length, source->rank, source->data,
                                        &values, &call->error);
    if (status == EBB_OK) {
        status = ebb_variable_create(call->eager, values, out_variable, &call->error);
    }
    ebb_tensor_release(values);
    if (status == EBB_OK && source->rank == 0 && number_type && number_type != source->dtype) {
        ebb_variable *wide = *out_variable;
        *out_variable = NULL;
        status = ebb_eager_call(call->eager, "Cast", EBB_WITH(EBB_INT_ATTRIBUTE("to", number_type)),
                                &wide, 1, out_variable, 1, &call->error);
        ebb_variable_release(wide);
    }
    return status;
}

static bool run(const request *self, ebb_variable **outputs, size_t output_count) {
    py_eager_call call;
    if (!py_eager_begin(self->runtime, &call)) {
        return false;
    }
    ebb_status status = EBB_OK;
    for (size_t i = 0; status == EBB_OK && i < self->input_count; i++) {
        if (self->constants[i].dtype) {
            status = make_constant(&call, &self->constants[i], self->number_type, &self->inputs[i]);
        }
    }
    if (status == EBB_OK) {
        status = ebb_eager_call(call.eager, self->op, self->attributes, self->inputs,
                                self->input_count, outputs, output_count, &call.error);
    }
    for (size_t i = 0; i < self->input_count; i++) {
        if (self->constants[i].dtype) {
            ebb_variable_release(self->inputs[i]);
        }
    }
    const bool succeeded = py_eager_end(&call, status);
    if (!succeeded && status == EBB_OK) {
        py_variables_release(self->runtime, outputs, output_count);
    }
    return succeeded;
}

PyObject *py_op_call(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords) {
    if (count < 1) {
        return PyErr_Format(PyExc_TypeError, "call needs an op's name");
    }
    int64_t words[LOCAL_WORDS];
    request self = {.input_count = (size_t)count - 1, .words = words};
    ebb_variable *output = NULL;
    const bool succeeded =
        read_request(&self, PyModule_GetState(module), arguments[0], arguments + 1, keywords) &&
        run(&self, &output, 1);
    free_request(&self);
    return succeeded ? py_variable_adopt(self.runtime, output) : NULL;
}

PyObject *py_op_call_in(PyObject *runtime, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords) {
    const Py_ssize_t wanted = count < 2 ? 0 : PyNumber_AsSsize_t(arguments[1], NULL);
    if (wanted < 1 || wanted > EBB_MAX_EAGER_OPERANDS) {
        return PyErr_Occurred() ? NULL
                                : PyErr_Format(PyExc_ValueError, "an op has 1 to %d outputs",
                                               EBB_MAX_EAGER_OPERANDS);
    }
    int64_t words[LOCAL_WORDS];
    request self = {
        .runtime = (py_runtime *)runtime, .input_count = (size_t)count - 2, .words = words};
    ebb_variable **outputs = take(&self, (size_t)wanted, sizeof *outputs);
    const bool succeeded =
        outputs &&
        read_request(&self, py_state_of(runtime), arguments[0], arguments + 2, keywords) &&
        run(&self, outputs, (size_t)wanted);
    PyObject *results =
        succeeded ? py_variables_adopt(self.runtime, outputs, (size_t)wanted) : NULL;
    free_request(&self);
    return results;
}
