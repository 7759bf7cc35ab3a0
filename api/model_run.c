/* Checks a caller's tensors against the model, and runs or plans it. */
#include "api/entry.h"
#include "api/model.h"
#include "api/tensor.h"
#include "core/base/system.h"
#include "core/schedule/footprint.h"
#include "core/schedule/forecast.h"
#include "core/schedule/tiling/pipeline.h"

typedef struct named_request {
    ebb_request request; /* first, so that a pointer to it is one to this */
    const ebb_model *model;
    const char *const *names;
    ebb_tensor *const *inputs;
    size_t input_count;
} named_request;

/* NULL if the caller gave none. Names usually come in the model's order, so the search starts
 * there. */
static const ebb_tensor *find_input(const ebb_request *request, uint32_t index) {
    const named_request *self = (const named_request *)request;
    if (!self->names) {
        return index < self->input_count ? self->inputs[index] : NULL;
    }
    for (size_t step = 0; step < self->input_count; step++) {
        const size_t at = (index + step) % self->input_count;
        if (strcmp(self->names[at], self->model->inputs[index].name) == 0) {
            return self->inputs[at];
        }
    }
    return NULL;
}

static ebb_status check_name(const ebb_model *model, const char *name, size_t hint,
                             ebb_error *error) {
    const size_t count = ebb_model_input_count(model);
    for (size_t step = 0; step < count; step++) {
        if (strcmp(model->inputs[(hint + step) % count].name, name) == 0) {
            return EBB_OK;
        }
    }
    ebb_nearest nearest = {.wanted = name};
    for (size_t i = 0; i < count; i++) {
        ebb_nearest_offer(&nearest, model->inputs[i].name);
    }
    ebb_error_set(error, EBB_ERROR_INPUT, "the model has no input named '%.160s'", name);
    ebb_nearest_suggest(&nearest, error);
    return EBB_ERROR_INPUT;
}

static bool fits(const ebb_shape *shape, const ebb_shape *declared) {
    for (int32_t axis = 0; axis < declared->rank; axis++) {
        if (shape->rank != declared->rank ||
            (declared->dims[axis] >= 0 && declared->dims[axis] != shape->dims[axis])) {
            return false;
        }
    }
    return declared->rank != 0 || shape->rank == 0;
}

static ebb_status check_tensor(const char *role, const char *name, const ebb_tensor *given,
                               const ebb_tensor *declared, ebb_error *error) {
    if (given->dtype != declared->dtype) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "%s '%.160s' is %s, but the model needs %s", role,
                        name, ebb_dtype_name(given->dtype), ebb_dtype_name(declared->dtype));
    }
    if (!fits(&given->shape, &declared->shape)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "%s '%.160s' has shape %s, but the model needs %s",
                        role, name, ebb_shape_text(&given->shape).text,
                        ebb_shape_text(&declared->shape).text);
    }
    return EBB_OK;
}

/* A tensor with no data is nowhere. */
static ebb_status check_home(const char *role, const ebb_port *port, const ebb_tensor *given,
                             ebb_error *error) {
    const ebb_device *home = ebb_tensor_home(given);
    if (!given->data || home == port->device) {
        return EBB_OK;
    }
    return EBB_FAIL(error, EBB_ERROR_INPUT,
                    "%s '%.160s' is on '%s', but the model was loaded to have it on '%s'%s", role,
                    port->name, ebb_device_name(home), ebb_device_name(port->device),
                    home && port->device ? " of its own runtime" : "");
}

static ebb_status check_inputs(const named_request *self, ebb_error *error) {
    const ebb_graph *graph = self->model->network.module.main;
    for (size_t i = 0; i < self->input_count; i++) {
        if (!self->inputs || !self->inputs[i] || (self->names && !self->names[i])) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "input %zu, or its name, is NULL", i);
        }
        EBB_TRY(self->names ? check_name(self->model, self->names[i], i, error) : EBB_OK);
    }
    for (uint32_t i = 0; i < graph->input_count; i++) {
        const ebb_tensor *given = find_input(&self->request, i);
        const char *name = self->model->inputs[i].name;
        if (!given) {
            return EBB_FAIL(error, EBB_ERROR_INPUT, "input '%.160s' is missing", name);
        }
        if (self->request.outputs && !given->data && ebb_tensor_size(given)) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "input '%.160s' has a shape but no data",
                            name);
        }
        EBB_TRY(check_tensor("input", name, given, &graph->inputs[i]->tensor, error));
        EBB_TRY(check_home("input", &graph->module->inputs[i], given, error));
    }
    if (self->input_count > graph->input_count) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "%zu inputs were given%s, but the model has %u",
                        self->input_count, self->names ? ", one of them twice" : "",
                        graph->input_count);
    }
    return EBB_OK;
}

static bool overlaps_any(const ebb_tensor *tensor, ebb_tensor *const *others, size_t count) {
    const uintptr_t begin = (uintptr_t)tensor->data;
    const uintptr_t end = begin + ebb_tensor_size(tensor);
    for (size_t i = 0; i < count && begin < end; i++) {
        const bool is_beside = others[i] && ebb_tensor_home(others[i]) == ebb_tensor_home(tensor);
        const size_t bytes = is_beside ? ebb_tensor_size(others[i]) : 0;
        if (bytes && (uintptr_t)others[i]->data < end &&
            begin < (uintptr_t)others[i]->data + bytes) {
            return true;
        }
    }
    return false;
}

static ebb_status check_outputs(const named_request *self, size_t count, ebb_error *error) {
    const ebb_node *result = self->model->network.module.main->result;
    ebb_tensor *const *outputs = self->request.outputs;
    if (count != result->input_count) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "there is room for %zu outputs, but the model has %u", count,
                        result->input_count);
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = self->model->outputs[i].name;
        if (!outputs[i]) {
            continue;
        }
        if (!outputs[i]->data && ebb_tensor_size(outputs[i])) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "the tensor for output '%.160s' has no data",
                            name);
        }
        EBB_TRY(check_tensor("the tensor for output", name, outputs[i], &result->inputs[i]->tensor,
                             error));
        EBB_TRY(check_home("the tensor for output", &self->model->network.module.outputs[i],
                           outputs[i], error));
        if (overlaps_any(outputs[i], self->inputs, self->input_count) ||
            overlaps_any(outputs[i], outputs, i)) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                            "the tensor for output '%.160s' overlaps another of the call", name);
        }
    }
    return EBB_OK;
}

static ebb_status adopt(const ebb_request *request, ebb_tensor *result, ebb_error *error) {
    return ebb_tensor_adopt(((const named_request *)request)->model->runtime, result, error);
}

static named_request make_request(ebb_model *model, const char *const *names,
                                  ebb_tensor *const *inputs, size_t input_count) {
    ebb_network *network = &model->network;
    return (named_request){
        {&network->context, &network->program, &network->line, find_input, .adopt = adopt},
        model,
        names,
        inputs,
        input_count};
}

/* The sizes that the structs had when they were first released. */
#define LEAST_OPTIONS_BYTES (offsetof(ebb_run_options, on_result) + sizeof(void *))
#define LEAST_REPORT_BYTES (offsetof(ebb_plan_report, unknown_from_node) + sizeof(size_t))

static ebb_status check_struct_size(size_t given, size_t least, const char *type,
                                    ebb_error *error) {
    return given >= least ? EBB_OK
                          : EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                                     "struct_size is %zu: set it to sizeof(%s)", given, type);
}

static void apply_options(ebb_request *request, const ebb_run_options *given) {
    ebb_run_options options;
    ebb_copy_common(&options, sizeof options, given, given->struct_size);
    const uint64_t timeout = options.timeout_nanoseconds;
    request->patience =
        (ebb_patience){timeout && timeout < INT64_MAX ? ebb_now_nanoseconds() + timeout : 0,
                       options.should_stop, options.user};
    request->on_step = options.on_step;
    request->on_result = options.on_result;
    request->user = options.user;
}

ebb_status ebb_model_run(ebb_model *model, const char *const *input_names,
                         ebb_tensor *const *inputs, size_t input_count, ebb_tensor **outputs,
                         size_t output_count, const ebb_run_options *options, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(model, error);
    EBB_REQUIRE(outputs, error);
    named_request self = make_request(model, input_names, inputs, input_count);
    self.request.outputs = outputs;
    if (options) {
        EBB_TRY(
            check_struct_size(options->struct_size, LEAST_OPTIONS_BYTES, "ebb_run_options", error));
        apply_options(&self.request, options);
    }
    EBB_TRY(check_inputs(&self, error));
    EBB_TRY(check_outputs(&self, output_count, error));
    self.request.chance = ebb_dice_roll(&model->network.dice);
    return ebb_execute(&self.request, error);
}

typedef struct reporter {
    ebb_plan_report report; /* first, so that a pointer to it is one to this */
    uint32_t regions;
} reporter;

static void report_step(void *context, const ebb_planned_step *step) {
    reporter *self = context;
    const ebb_pipeline *pipeline = step->pipeline;
    ebb_planned_step_info info = {step->node->index, step->live_bytes, step->demand.workspace_bytes,
                                  .axis = -1, .tile_count = 1};
    if (pipeline) {
        info.region = ++self->regions;
        info.tile_count = (uint64_t)ebb_pipeline_tiles(pipeline);
    }
    for (uint32_t i = 0; self->report.on_step && i < (pipeline ? pipeline->member_count : 1); i++) {
        if (pipeline) {
            info.node = pipeline->members[i].node->index;
            info.axis = pipeline->members[i].axis;
        }
        self->report.on_step(self->report.user, &info);
    }
}

static void report_tensor(void *context, const ebb_value *value, const ebb_planned_tensor *tensor) {
    const ebb_plan_report *report = context;
    if (report->on_peak_tensor) {
        report->on_peak_tensor(report->user, &(ebb_live_tensor_info){
                                                 value->name, value->producer->index, tensor->dtype,
                                                 tensor->rank, tensor->dims, tensor->bytes});
    }
}

static void report_devices(const ebb_model *model, const ebb_forecast *forecast,
                           const ebb_plan_report *report) {
    const ebb_program *program = &model->network.program;
    for (uint32_t i = 0; report->on_device && i < program->device_count; i++) {
        const ebb_device *device = i ? program->devices[i] : &model->runtime->engine.host;
        const ebb_planned_device_info info = {device->definition.name,
                                              forecast->devices[i].peak_bytes,
                                              forecast->devices[i].least_limit_bytes};
        report->on_device(report->user, &info);
    }
}

ebb_status ebb_model_plan(ebb_model *model, const char *const *input_names,
                          ebb_tensor *const *inputs, size_t input_count, ebb_plan_report *report,
                          ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(model, error);
    EBB_REQUIRE(report, error);
    EBB_TRY(check_struct_size(report->struct_size, LEAST_REPORT_BYTES, "ebb_plan_report", error));
    const named_request self = make_request(model, input_names, inputs, input_count);
    EBB_TRY(check_inputs(&self, error));
    reporter listener = {.regions = 0};
    ebb_copy_common(&listener.report, sizeof *report, report, report->struct_size);
    ebb_forecast forecast = {report_step, report_tensor, .context = &listener};
    EBB_TRY(ebb_forecast_run(&self.request, &forecast, error));
    ebb_plan_report whole = listener.report;
    report_devices(model, &forecast, &whole);
    whole.peak_bytes = forecast.peak_bytes;
    memcpy(whole.purpose_bytes, forecast.by_purpose, sizeof whole.purpose_bytes);
    const uint64_t run = whole.least_run_limit_bytes = forecast.least_limit_bytes;
    const uint64_t load = ebb_account_resting(&model->runtime->engine.host.account) +
                          model->network.load_excess_bytes;
    whole.least_limit_bytes = load > run ? load : run;
    whole.peak_node = forecast.peak ? forecast.peak->index : EBB_NO_NODE;
    whole.unknown_from_node = forecast.unknown_from ? forecast.unknown_from->index : EBB_NO_NODE;
    ebb_copy_common(report, whole.struct_size, &whole, sizeof whole);
    return EBB_OK;
}
