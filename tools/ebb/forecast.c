#include "tools/ebb/forecast.h"

#include "tools/ebb/describe.h"
#include "tools/ebb/samples.h"

typedef struct listener {
    const ebb_model *model;
    json_t *steps, *regions, *tensors, *devices;
    uint64_t largest_live_bytes;
} listener;

/* A region's axis is that of its first node. */
static void add_to_region(listener *self, const ebb_planned_step_info *step) {
    if (json_array_size(self->regions) < step->region) {
        self->regions = with_item(
            self->regions,
            json_pack("{so si sI sI si}", "first_node", describe_node(self->model, step->node),
                      "axis", step->axis, "tiles", (json_int_t)step->tile_count, "bytes",
                      (json_int_t)step->activation_bytes + (json_int_t)step->workspace_bytes,
                      "nodes", 0));
    }
    json_t *region = json_array_get(self->regions, step->region - 1);
    json_integer_set(json_object_get(region, "nodes"), (json_int_t)number_at(region, "nodes") + 1);
    json_object_set_new(region, "last_node", describe_node(self->model, step->node));
}

static void hear_step(void *user, const ebb_planned_step_info *step) {
    listener *self = user;
    json_t *row = describe_node(self->model, step->node);
    row = with_member(row, "activation_bytes", json_integer((json_int_t)step->activation_bytes));
    row = with_member(row, "workspace_bytes", json_integer((json_int_t)step->workspace_bytes));
    if (step->region) {
        row = with_member(row, "region", json_integer(step->region));
        add_to_region(self, step);
    }
    self->steps = with_item(self->steps, row);
    if (step->activation_bytes > self->largest_live_bytes) {
        self->largest_live_bytes = step->activation_bytes;
    }
}

static void hear_tensor(void *user, const ebb_live_tensor_info *tensor) {
    listener *self = user;
    json_t *row = describe_tensor(tensor->name, tensor->dtype, tensor->dims, tensor->rank);
    row = with_member(row, "bytes", json_integer((json_int_t)tensor->bytes));
    row = with_member(row, "node", describe_node(self->model, tensor->node));
    self->tensors = with_item(self->tensors, row);
}

static void hear_device(void *user, const ebb_planned_device_info *device) {
    listener *self = user;
    json_t *row = json_pack("{so sI sI}", "name", text_value(device->name), "run_peak_bytes",
                            (json_int_t)device->peak_bytes, "least_run_limit_bytes",
                            (json_int_t)device->least_limit_bytes);
    self->devices = with_item(self->devices, row);
}

static json_t *describe_inputs(const job *work) {
    json_t *inputs = json_array();
    for (size_t i = 0; i < work->input_count; i++) {
        const ebb_tensor *tensor = work->inputs[i];
        inputs =
            with_item(inputs, describe_tensor(ebb_model_input_at(work->model, i)->name,
                                              ebb_tensor_dtype(tensor), ebb_tensor_dims(tensor),
                                              (int64_t)ebb_tensor_rank(tensor)));
    }
    return inputs;
}

ebb_status forecast_add(const job *work, json_t *report, ebb_error *error) {
    listener heard = {work->model, json_array(), json_array(), json_array(), json_array(), 0};
    ebb_plan_report plan = {sizeof plan, .on_step = hear_step, .on_peak_tensor = hear_tensor,
                            .on_device = hear_device, .user = &heard};
    const ebb_status status =
        ebb_model_plan(work->model, NULL, work->inputs, work->input_count, &plan, error);
    if (status != EBB_OK) {
        json_decref(heard.steps);
        json_decref(heard.regions);
        json_decref(heard.tensors);
        json_decref(heard.devices);
        return status;
    }
    return report_add(
        report,
        json_pack("{so sb so sI sI so sI sI sI so so so so so}", "inputs", describe_inputs(work),
                  "exact", plan.unknown_from_node == EBB_NO_NODE, "unknown_from_node",
                  describe_node(work->model, plan.unknown_from_node), "run_peak_bytes",
                  (json_int_t)plan.peak_bytes, "least_run_limit_bytes",
                  (json_int_t)plan.least_run_limit_bytes, "purpose_bytes",
                  describe_purposes(plan.purpose_bytes), "activation_bytes",
                  (json_int_t)plan.purpose_bytes[EBB_PURPOSE_ACTIVATIONS], "workspace_bytes",
                  (json_int_t)plan.purpose_bytes[EBB_PURPOSE_WORKSPACE], "largest_live_bytes",
                  (json_int_t)heard.largest_live_bytes, "peak_node",
                  describe_node(work->model, plan.peak_node), "peak_tensors",
                  sorted_by(heard.tensors, "bytes"), "steps", heard.steps, "tiled_regions",
                  heard.regions, "devices", heard.devices),
        error);
}

ebb_status forecast_add_largest(job *work, json_t *report, ebb_error *error) {
    TRY(workload_draw(&work->load, LARGEST_REQUEST, FILL_NOTHING, work->inputs, error));
    return forecast_add(work, report, error);
}

void forecast_add_for_page(job *work) {
    if (!job_page_path(work)) {
        return;
    }
    ebb_error error = {0};
    json_t *plan = json_object();
    const bool drawn = work->inputs[0] != NULL;
    if ((drawn ? forecast_add(work, plan, &error) : forecast_add_largest(work, plan, &error)) !=
            EBB_OK ||
        report_add(work->report, json_pack("{sO}", "plan", plan), &error) != EBB_OK) {
        print_message("warning", "the page will have no plan: %s", error.message);
    }
    json_decref(plan);
}

json_t *forecast_heaviest_steps(const json_t *plan, size_t most) {
    const json_t *steps = json_object_get(plan, "steps");
    json_t *weighed = json_array();
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        const double bytes =
            number_at(step, "activation_bytes") + number_at(step, "workspace_bytes");
        weighed =
            with_item(weighed, json_pack("{sI sO}", "bytes", (json_int_t)bytes, "step", step));
    }
    weighed = sorted_by(weighed, "bytes");
    while (json_array_size(weighed) > most) {
        json_array_remove(weighed, json_array_size(weighed) - 1);
    }
    return weighed;
}
