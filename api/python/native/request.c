/* Runs and plans. Their arguments are tuples, which no other thread can change meanwhile. */
#include "api/python/native/array.h"
#include "api/python/native/model.h"
#include "api/python/native/records.h"
#include "api/python/native/stop.h"

typedef struct request {
    py_model *model;
    size_t input_count;
    size_t output_count;
    PyObject *encoded_names;
    const char **names; /* NULL for the model's order */
    ebb_tensor **inputs;
    ebb_tensor **outputs; /* in the block of `inputs` */
} request;

static bool read_names(request *self, PyObject *names) {
    if (!PyTuple_Check(names) || (size_t)PyTuple_GET_SIZE(names) != self->input_count) {
        PyErr_SetString(PyExc_TypeError, "there must be a name for each input");
        return false;
    }
    if (!(self->encoded_names = PyTuple_New(PyTuple_GET_SIZE(names)))) {
        return false;
    }
    if (!(self->names = PyMem_Calloc(self->input_count, sizeof *self->names))) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < self->input_count; i++) {
        PyObject *name = PyTuple_GET_ITEM(names, i);
        PyObject *encoded =
            PyUnicode_Check(name)
                ? py_encode(name)
                : PyErr_Format(PyExc_TypeError, "an input's name must be a str, not %R", name);
        if (!encoded) {
            return false;
        }
        PyTuple_SET_ITEM(self->encoded_names, i, encoded);
        self->names[i] = PyBytes_AS_STRING(encoded);
    }
    return true;
}

/* None stands for no tensor. */
static bool read_tensors(const py_state *state, PyObject *arrays, ebb_tensor **out_tensors) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(arrays); i++) {
        PyObject *array = PyTuple_GET_ITEM(arrays, i);
        if (Py_IS_TYPE(array, py_type(state, TYPE_ARRAY))) {
            out_tensors[i] = ((py_array *)array)->handle;
        } else if (array != Py_None) {
            PyErr_Format(PyExc_TypeError, "%R is not an Array", array);
            return false;
        }
    }
    return true;
}

/* `outputs` may be NULL. Whatever the result, the request is to be freed. */
static bool read_request(request *self, PyObject *names, PyObject *inputs, PyObject *outputs) {
    const py_state *state = py_state_of(self->model);
    self->input_count = (size_t)PyTuple_GET_SIZE(inputs);
    self->output_count = outputs ? (size_t)PyTuple_GET_SIZE(outputs) : 0;
    self->inputs = PyMem_Calloc(self->input_count + self->output_count, sizeof *self->inputs);
    if (!self->inputs) {
        PyErr_NoMemory();
        return false;
    }
    self->outputs = self->inputs + self->input_count;
    return (names == Py_None || read_names(self, names)) &&
           read_tensors(state, inputs, self->inputs) &&
           (!outputs || read_tensors(state, outputs, self->outputs));
}

static void free_request(request *self) {
    Py_XDECREF(self->encoded_names);
    PyMem_Free((void *)self->names);
    PyMem_Free(self->inputs);
}

/* ---- Runs ---- */

/* The arrays that were `given`, and new ones for the rest. If it is not `wanted`, or fails, it
 * releases the new tensors. */
static PyObject *collect_outputs(const request *self, PyObject *given, bool wanted) {
    py_runtime *runtime = self->model->runtime;
    PyObject *results = wanted ? PyList_New((Py_ssize_t)self->output_count) : NULL;
    for (size_t i = 0; i < self->output_count; i++) {
        PyObject *array = PyTuple_GET_ITEM(given, i);
        if (!results) {
            py_tensor_release(runtime, array == Py_None ? self->outputs[i] : NULL);
            continue;
        }
        array = array == Py_None ? py_array_adopt(runtime, self->outputs[i]) : Py_NewRef(array);
        if (array) {
            PyList_SET_ITEM(results, i, array);
        } else {
            Py_CLEAR(results);
        }
    }
    return results;
}

static bool run(const request *self, py_stop *stop, uint64_t timeout_nanoseconds) {
    const ebb_run_options options = {.struct_size = sizeof options,
                                     .user = stop,
                                     .should_stop = py_should_stop,
                                     .timeout_nanoseconds = timeout_nanoseconds};
    if (!py_model_hold(self->model)) {
        return false;
    }
    ebb_error error;
    stop->call = py_call_begin(self->model->runtime);
    const ebb_status status =
        ebb_model_run(self->model->handle, self->names, self->inputs, self->input_count,
                      self->outputs, self->output_count, &options, &error);
    py_call_end(&stop->call);
    py_model_let_go(self->model);
    if (stop->is_interrupted) {
        PyErr_SetNone(PyExc_KeyboardInterrupt);
        return false;
    }
    return py_call_report(&stop->call, status, &error);
}

PyObject *py_model_run(PyObject *model, PyObject *arguments) {
    PyObject *names = NULL;
    PyObject *inputs = NULL;
    PyObject *outputs = NULL;
    PyObject *token = NULL;
    unsigned long long timeout_nanoseconds = 0;
    int is_on_main_thread = 0;
    if (!PyArg_ParseTuple(arguments, "OO!O!KOp", &names, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &outputs, &timeout_nanoseconds, &token, &is_on_main_thread)) {
        return NULL;
    }
    if (token != Py_None && !Py_IS_TYPE(token, py_type(py_state_of(model), TYPE_CANCEL_TOKEN))) {
        return PyErr_Format(PyExc_TypeError, "cancel must be an ebb.CancelToken, not %R", token);
    }
    py_stop stop = {.token = token == Py_None ? NULL : (py_cancel_token *)token,
                    .is_on_main_thread = is_on_main_thread};
    request self = {.model = (py_model *)model};
    PyObject *results = NULL;
    if (read_request(&self, names, inputs, outputs)) {
        results = collect_outputs(&self, outputs, run(&self, &stop, timeout_nanoseconds));
    }
    free_request(&self);
    return results;
}

/* ---- Plans ---- */

typedef struct plan_records {
    py_records steps;
    py_records tensors;
    py_records devices;
} plan_records;

static void write_step(void *user, const ebb_planned_step_info *step) {
    py_records_write(&((plan_records *)user)->steps, step, sizeof *step);
}

static PyObject *read_step(py_records *records) {
    ebb_planned_step_info step;
    py_records_read(records, &step, sizeof step);
    return Py_BuildValue("nKKIiK", (Py_ssize_t)step.node, (unsigned long long)step.activation_bytes,
                         (unsigned long long)step.workspace_bytes, step.region, step.axis,
                         (unsigned long long)step.tile_count);
}

static void write_tensor(void *user, const ebb_live_tensor_info *tensor) {
    py_records *records = &((plan_records *)user)->tensors;
    py_records_write(records, tensor, sizeof *tensor);
    py_records_write(records, tensor->dims, (size_t)tensor->rank * sizeof *tensor->dims);
    py_records_write_text(records, tensor->name);
}

static PyObject *read_tensor(py_records *records) {
    ebb_live_tensor_info tensor;
    int64_t dims[EBB_MAX_RANK];
    py_records_read(records, &tensor, sizeof tensor);
    py_records_read(records, dims, (size_t)tensor.rank * sizeof *dims);
    return Py_BuildValue("O&niNK", py_decode, py_records_read_text(records),
                         (Py_ssize_t)tensor.node, tensor.dtype, py_shape(dims, (size_t)tensor.rank),
                         (unsigned long long)tensor.bytes);
}

static void write_device(void *user, const ebb_planned_device_info *device) {
    py_records *records = &((plan_records *)user)->devices;
    py_records_write(records, device, sizeof *device);
    py_records_write_text(records, device->name);
}

static PyObject *read_device(py_records *records) {
    ebb_planned_device_info device;
    py_records_read(records, &device, sizeof device);
    return Py_BuildValue("O&KK", py_decode, py_records_read_text(records),
                         (unsigned long long)device.peak_bytes,
                         (unsigned long long)device.least_limit_bytes);
}

/* EBB_NO_NODE becomes -1. */
static PyObject *describe_plan(const ebb_plan_report *report, plan_records *records) {
    PyObject *purposes = py_purposes(report->purpose_bytes);
    PyObject *steps = purposes ? py_records_list(&records->steps, read_step) : NULL;
    PyObject *tensors = steps ? py_records_list(&records->tensors, read_tensor) : NULL;
    PyObject *devices = tensors ? py_records_list(&records->devices, read_device) : NULL;
    return Py_BuildValue("KNKKnnNNN", (unsigned long long)report->peak_bytes, purposes,
                         (unsigned long long)report->least_limit_bytes,
                         (unsigned long long)report->least_run_limit_bytes,
                         (Py_ssize_t)report->peak_node, (Py_ssize_t)report->unknown_from_node,
                         steps, tensors, devices);
}

static PyObject *plan(const request *self) {
    if (!py_model_hold(self->model)) {
        return NULL;
    }
    plan_records records = {0};
    ebb_plan_report report = {sizeof report, write_step, write_tensor, write_device,
                              .user = &records};
    ebb_error error;
    const py_call call = py_call_begin(self->model->runtime);
    const ebb_status status = ebb_model_plan(self->model->handle, self->names, self->inputs,
                                             self->input_count, &report, &error);
    py_call_end(&call);
    py_model_let_go(self->model);
    PyObject *result =
        py_call_report(&call, status, &error) ? describe_plan(&report, &records) : NULL;
    py_records_free(&records.steps);
    py_records_free(&records.tensors);
    py_records_free(&records.devices);
    return result;
}

PyObject *py_model_plan(PyObject *model, PyObject *arguments) {
    PyObject *names = NULL;
    PyObject *inputs = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!", &names, &PyTuple_Type, &inputs)) {
        return NULL;
    }
    request self = {.model = (py_model *)model};
    PyObject *result = read_request(&self, names, inputs, NULL) ? plan(&self) : NULL;
    free_request(&self);
    return result;
}
