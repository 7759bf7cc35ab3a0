#include "api/python/native/model.h"

#include "api/python/native/call.h"
#include "api/python/native/settings.h"

static void release(py_model *self) {
    ebb_model *handle = self->handle;
    self->handle = NULL;
    if (handle && !py_runtime_is_stranded(self->runtime)) {
        const py_call call = py_call_begin(self->runtime);
        ebb_model_release(handle);
        py_call_end(&call);
    }
}

bool py_model_hold(py_model *model) {
    if (model->is_closed) {
        py_raise_closed(py_state_of(model), "the model is closed");
        return false;
    }
    if (!py_runtime_check_process(model->runtime)) {
        return false;
    }
    model->users++;
    return true;
}

void py_model_let_go(py_model *model) {
    if (--model->users == 0 && model->is_closed) {
        release(model);
    }
}

static void destroy(PyObject *object) {
    py_model *self = (py_model *)object;
    release(self);
    Py_DECREF(self->runtime);
    py_destroy(self);
}

static PyObject *close_model(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    py_model *self = (py_model *)object;
    self->is_closed = true;
    if (self->users == 0) {
        release(self);
    }
    Py_RETURN_NONE;
}

/* ---- Loading ---- */

typedef struct model_source {
    py_settings *settings;
    const char *path; /* or NULL, for bytes */
    Py_buffer bytes;
    Py_buffer weights; /* zeroed if none are given */
} model_source;

static ebb_status load_source(ebb_runtime *runtime, const model_source *source,
                              ebb_model **out_model, ebb_error *error) {
    const ebb_settings *settings = source->settings->handle;
    if (source->path) {
        return ebb_model_load(runtime, source->path, settings, out_model, error);
    }
    return ebb_model_load_bytes_with_weights(runtime, source->bytes.buf, (size_t)source->bytes.len,
                                             source->weights.buf, (size_t)source->weights.len,
                                             settings, out_model, error);
}

static PyObject *load(py_runtime *runtime, const model_source *source) {
    py_model *self = py_create(py_state_of(runtime), TYPE_MODEL);
    if (!self) {
        return NULL;
    }
    self->runtime = (py_runtime *)Py_NewRef(runtime);
    if (!py_runtime_hold(runtime)) {
        Py_DECREF(self);
        return NULL;
    }
    ebb_error error;
    const py_call call = py_call_begin(runtime);
    const ebb_status status = load_source(runtime->handle, source, &self->handle, &error);
    py_call_end(&call);
    py_runtime_let_go(runtime);
    if (!py_call_report(&call, status, &error)) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

PyObject *py_model_load_file(PyObject *runtime, PyObject *arguments) {
    model_source source = {0};
    if (!PyArg_ParseTuple(arguments, "O!y", py_type(py_state_of(runtime), TYPE_SETTINGS),
                          &source.settings, &source.path)) {
        return NULL;
    }
    return load((py_runtime *)runtime, &source);
}

PyObject *py_model_load_bytes(PyObject *runtime, PyObject *arguments) {
    model_source source = {0};
    if (!PyArg_ParseTuple(arguments, "O!y*|y*", py_type(py_state_of(runtime), TYPE_SETTINGS),
                          &source.settings, &source.bytes, &source.weights)) {
        return NULL;
    }
    PyObject *model = load((py_runtime *)runtime, &source);
    PyBuffer_Release(&source.bytes);
    PyBuffer_Release(&source.weights);
    return model;
}

/* ---- Description: each of these gives None past the last ---- */

static PyObject *dim_names(const ebb_port_info *port) {
    PyObject *names = PyList_New(0);
    for (int32_t axis = 0; names && axis < port->rank; axis++) {
        if (!py_append(names, py_decode(port->dim_names[axis]))) {
            Py_CLEAR(names);
        }
    }
    return names;
}

static PyObject *describe_port(const ebb_port_info *port) {
    if (!port) {
        Py_RETURN_NONE;
    }
    PyObject *shape =
        port->rank < 0 ? Py_NewRef(Py_None) : py_shape(port->dims, (size_t)port->rank);
    return shape ? Py_BuildValue("O&iNO&O&", py_decode, port->name, port->dtype, shape, dim_names,
                                 port, py_decode, port->device)
                 : NULL;
}

static PyObject *input_at(const ebb_model *model, size_t index) {
    return describe_port(ebb_model_input_at(model, index));
}

static PyObject *output_at(const ebb_model *model, size_t index) {
    return describe_port(ebb_model_output_at(model, index));
}

static PyObject *metadata_at(const ebb_model *model, size_t index) {
    const ebb_metadata_entry *entry = ebb_model_metadata_at(model, index);
    return entry ? Py_BuildValue("O&O&", py_decode, entry->key, py_decode, entry->value)
                 : Py_NewRef(Py_None);
}

static PyObject *node_at(const ebb_model *model, size_t index) {
    const ebb_node_info *node = ebb_model_node_at(model, index);
    return node ? Py_BuildValue("O&O&O&I", py_decode, node->name, py_decode, node->op, py_decode,
                                node->backend, node->depth)
                : Py_NewRef(Py_None);
}

static PyObject *list_all(PyObject *object, PyObject *(*at)(const ebb_model *, size_t)) {
    py_model *self = (py_model *)object;
    if (!py_model_hold(self)) {
        return NULL;
    }
    PyObject *list = PyList_New(0);
    for (size_t index = 0; list; index++) {
        PyObject *item = at(self->handle, index);
        if (item == Py_None) {
            Py_DECREF(item);
            break;
        }
        if (!py_append(list, item)) {
            Py_CLEAR(list);
        }
    }
    py_model_let_go(self);
    return list;
}

static PyObject *inputs(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    return list_all(object, input_at);
}

static PyObject *outputs(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    return list_all(object, output_at);
}

static PyObject *metadata(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    return list_all(object, metadata_at);
}

static PyObject *nodes(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    return list_all(object, node_at);
}

static const PyMethodDef methods[] = {
    {"close", close_model, METH_NOARGS, NULL},   {"inputs", inputs, METH_NOARGS, NULL},
    {"outputs", outputs, METH_NOARGS, NULL},     {"metadata", metadata, METH_NOARGS, NULL},
    {"nodes", nodes, METH_NOARGS, NULL},         {"run", py_model_run, METH_VARARGS, NULL},
    {"plan", py_model_plan, METH_VARARGS, NULL}, {0},
};
static const PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_tp_methods, (void *)methods}, {0}};
const PyType_Spec py_model_spec = {"ebb._native.Model", sizeof(py_model), 0, PY_INTERNAL_TYPE_FLAGS,
                                   (PyType_Slot *)slots};
