#include "core/graph/verify.h"
#include "core/registry/plugin_ops.h"
#include "core/schedule/call.h"
#include "core/schedule/planner.h"

/* `dims` are the tensor's, where they will outlive the plan. */
static ebb_planned_tensor planned_of(const ebb_tensor *tensor, const int64_t *dims) {
    return (ebb_planned_tensor){.dtype = tensor->dtype,
                                .layout = tensor->layout,
                                .rank = tensor->shape.rank,
                                .dims = dims,
                                .bytes = ebb_tensor_size(tensor)};
}

static ebb_status describe(ebb_planner *self, uint32_t value, const ebb_tensor *tensor,
                           ebb_error *error) {
    const size_t rank = (size_t)tensor->shape.rank;
    int64_t *dims = ebb_region_allocate(&self->plan->region, rank, sizeof *dims, error);
    if (!dims) {
        return EBB_ERROR_MEMORY;
    }
    self->plan->tensors[value] =
        planned_of(tensor, memcpy(dims, tensor->shape.dims, rank * sizeof *dims));
    return EBB_OK;
}

static ebb_status start_drafts(ebb_planner *self, const ebb_tensor *slots, ebb_error *error) {
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        const ebb_stage_value *entry = &self->stage->values[i];
        ebb_draft *draft = &self->drafts[i];
        draft->root = draft->owner = draft;
        draft->placed = entry->source != EBB_VALUE_LOCAL;
        if (entry->source == EBB_VALUE_CONSTANT) {
            const ebb_tensor *tensor = &entry->value->tensor;
            self->plan->tensors[i] = planned_of(tensor, tensor->shape.dims);
            draft->data = entry->constant;
            draft->address = (ebb_address){EBB_AT_POINTER, .pointer = entry->constant};
        } else if (entry->source == EBB_VALUE_IMPORTED) {
            const ebb_tensor *tensor = &slots[entry->value->slot];
            EBB_TRY(describe(self, i, tensor, error));
            draft->data = entry->keyed ? tensor->data : NULL;
            draft->address = (ebb_address){EBB_IN_SLOT, .index = entry->value->slot};
        }
    }
    return EBB_OK;
}

static ebb_draft *draft_of(const ebb_planner *self, const ebb_task_node *task, uint32_t operand) {
    return task->operands[operand] == EBB_ABSENT ? NULL : &self->drafts[task->operands[operand]];
}

static void gather_inputs(ebb_planner *self, const ebb_task_node *task) {
    for (uint32_t i = 0; i < task->node->input_count; i++) {
        if (draft_of(self, task, i)) {
            self->operands[i] = ebb_tensor_of_planned(&self->plan->tensors[task->operands[i]]);
            self->operands[i].data = draft_of(self, task, i)->data;
        }
    }
}

static ebb_status describe_outputs(ebb_planner *self, const ebb_task_node *task, ebb_error *error) {
    for (uint32_t i = task->node->input_count; i < ebb_operand_count(task->node); i++) {
        if (draft_of(self, task, i)) {
            EBB_TRY(describe(self, task->operands[i], &self->operands[i], error));
        }
    }
    return EBB_OK;
}

static ebb_status keep_computed(ebb_planner *self, ebb_draft *draft, const ebb_tensor *result,
                                ebb_error *error) {
    draft->data =
        ebb_region_copy(&self->plan->region, result->data, ebb_tensor_size(result), error);
    draft->address = (ebb_address){EBB_AT_POINTER, .pointer = draft->data};
    draft->computed = draft->placed = true;
    return draft->data ? EBB_OK : EBB_ERROR_MEMORY;
}

static ebb_status compute(ebb_planner *self, const ebb_task_node *task, ebb_error *error) {
    const ebb_node *node = task->node;
    ebb_tensor *tensors = self->operands;
    const ebb_call call = {
        .context = self->context, .node = node, .inputs = tensors, .purpose = EBB_PURPOSE_METADATA};
    EBB_TRY(ebb_call_run(&call, tensors + node->input_count, error));
    ebb_status status = describe_outputs(self, task, error);
    for (uint32_t i = node->input_count; i < ebb_operand_count(node); i++) {
        if (status == EBB_OK && draft_of(self, task, i)) {
            status = keep_computed(self, draft_of(self, task, i), &tensors[i], error);
        }
        ebb_buffer_release(tensors[i].buffer);
    }
    return status;
}

/* With one channel, or one position, both layouts put the elements in the same order. */
static bool is_view(const ebb_node *node, const ebb_shape *shape) {
    if (!ebb_node_is(node, EBB_DOMAIN, "Reorder")) {
        return ebb_node_has(node, EBB_SCHEMA_VIEW);
    }
    return shape->rank < 3 || shape->dims[1] == 1 ||
           ebb_shape_elements(shape) == shape->dims[0] * shape->dims[1];
}

static ebb_status measure(ebb_planner *self, const ebb_task_node *task, ebb_planned_step *step,
                          ebb_error *error) {
    ebb_frame frame;
    ebb_frame_init(&frame, self->frame, self->context, task->node);
    frame.step.window = step->window;
    for (uint32_t i = 0; i < ebb_operand_count(task->node); i++) {
        if (draft_of(self, task, i)) {
            ebb_frame_set(&frame, i, ebb_operand_of(&self->operands[i]));
        }
    }
    return ebb_step_measure(&frame, self->context, &self->plan->region, &step->demand, error);
}

static ebb_status add_step(ebb_planner *self, const ebb_task_node *task, const ebb_window *window,
                           ebb_error *error) {
    const ebb_node *node = task->node;
    ebb_region *region = &self->plan->region;
    ebb_planned_step *step = &self->plan->steps[self->plan->step_count++];
    step->node = node;
    step->input_count = node->input_count;
    step->operand_count = ebb_operand_count(node);
    step->operands = ebb_region_allocate(region, ebb_operand_count(node), sizeof(void *), error);
    if (!step->operands || (window->rank && !(step->window = ebb_region_copy(
                                                  region, window, sizeof *window, error)))) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        step->operands[i] =
            draft_of(self, task, i) ? &self->plan->tensors[task->operands[i]] : NULL;
    }
    const ebb_device *device = node->outputs[0]->device;
    if (ebb_node_has(node, EBB_SCHEMA_TRANSFER)) {
        step->device =
            ebb_program_device_index(self->program, device ? device : node->inputs[0]->device);
        return EBB_OK;
    }
    if (!node->kernel) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "node '%.160s' cannot run at any shape",
                        node->name);
    }
    step->device = ebb_program_device_index(self->program, device);
    return self->plan->outline.tactic.is_sketch ? EBB_OK : measure(self, task, step, error);
}

static ebb_status plan_node(ebb_planner *self, const ebb_task_node *task, ebb_error *error) {
    const ebb_node *node = task->node;
    gather_inputs(self, task);
    if (node->shape_arithmetic) {
        return compute(self, task, error);
    }
    ebb_tensor **tensors = self->frame; /* which is not yet in use */
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        tensors[i] = draft_of(self, task, i) ? &self->operands[i] : NULL;
    }
    ebb_tensor *const *outputs = tensors + node->input_count;
    ebb_window window;
    EBB_TRY(ebb_node_infer(node, (const ebb_tensor *const *)tensors, outputs, &window, error));
    EBB_TRY(describe_outputs(self, task, error));
    if (is_view(node, &outputs[0]->shape)) {
        draft_of(self, task, node->input_count)->root = draft_of(self, task, 0)->root;
        return EBB_OK;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (outputs[i] && ebb_shape_elements(&outputs[i]->shape) > 0) {
            return add_step(self, task, &window, error);
        }
    }
    return EBB_OK;
}

static ebb_status plan_stage(ebb_planner *self, const ebb_tensor *slots, ebb_error *error) {
    const ebb_stage *stage = self->stage;
    ebb_plan *plan = self->plan;
    if (!(self->operands = ebb_region_allocate(&self->scratch, stage->most_operands,
                                               sizeof(ebb_tensor), error)) ||
        !(self->frame = ebb_region_allocate(&self->scratch, 1,
                                            ebb_frame_bytes(stage->most_operands), error)) ||
        !(self->drafts =
              ebb_region_allocate(&self->scratch, stage->value_count, sizeof(ebb_draft), error)) ||
        !(self->plan->tensors = ebb_region_allocate(&plan->region, stage->value_count,
                                                    sizeof *self->plan->tensors, error)) ||
        !(plan->steps =
              ebb_region_allocate(&plan->region, stage->node_count, sizeof *plan->steps, error))) {
        return EBB_ERROR_MEMORY;
    }
    EBB_TRY(start_drafts(self, slots, error));
    for (uint32_t i = 0; i < stage->node_count; i++) {
        EBB_TRY(plan_node(self, &stage->nodes[i], error));
    }
    const ebb_tactic *tactic = &plan->outline.tactic;
    EBB_TRY(tactic->size ? ebb_planner_tile(self, tactic, error) : EBB_OK);
    EBB_TRY(ebb_planner_assign_storage(self, error));
    return ebb_planner_add_up(self, error);
}

ebb_status ebb_plan_create(const ebb_context *context, const ebb_program *program,
                           const ebb_stage *stage, const ebb_tensor *slots, ebb_tactic tactic,
                           ebb_plan **out_plan, ebb_error *error) {
    ebb_region region = {.tag = ebb_tag_for(context->tag, EBB_PURPOSE_CACHE)};
    ebb_plan *plan = *out_plan = ebb_region_allocate(&region, 1, sizeof *plan, error);
    if (!plan) {
        return EBB_ERROR_MEMORY;
    }
    plan->region = region;
    plan->stage = stage;
    plan->outline.tactic = tactic;
    plan->ends_run = !stage->next && stage->nodes[0].node->graph->depth == 0;
    ebb_account passing = {.limit = 0}; /* stands in the tag's free place, to measure the planner */
    ebb_context measured = *context;
    measured.tag.plugin = &passing;
    measured.lean = tactic.is_lean;
    ebb_planner self = {&measured, program, stage, plan, .scratch = {.tag = measured.tag}};
    const ebb_status status = plan_stage(&self, slots, error);
    ebb_region_free(&self.scratch);
    plan->planning_bytes = passing.peak;
    if (status != EBB_OK) {
        ebb_plan_destroy(plan);
        *out_plan = NULL;
    }
    return status;
}

void ebb_plan_destroy(ebb_plan *plan) {
    ebb_region region = plan->region;
    ebb_region_free(&region);
}

ebb_tensor ebb_tensor_of_planned(const ebb_planned_tensor *planned) {
    ebb_tensor tensor = {planned->dtype, planned->layout, {.rank = planned->rank}, NULL, NULL};
    memcpy(tensor.shape.dims, planned->dims, (size_t)planned->rank * sizeof(int64_t));
    return tensor;
}
