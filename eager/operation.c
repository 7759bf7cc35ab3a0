#include "eager/operation.h"

#include "eager/gradients/rules.h"
#include "eager/recipe.h"
#include "eager/tape.h"

typedef struct call {
    const ebb_operation *operation;
    ebb_region scratch;
    ebb_snapshot *inputs;
    ebb_recipe *recipe;
    ebb_variable **results; /* one for each of the recipe's outputs */
    ebb_record *record;
} call;

/* Identity is how a program asks for a copy. The other views share their input's storage. */
static ebb_variable *wrap(const call *self, const ebb_tensor *result, ebb_error *error) {
    const ebb_node *node = self->recipe->node;
    if (!ebb_node_has(node, EBB_SCHEMA_VIEW) || ebb_node_is(node, "", "Identity")) {
        return ebb_variable_adopt(self->operation->eager, result, self->recipe->holder, error);
    }
    ebb_buffer_release(result->buffer);
    return ebb_variable_view(self->operation->inputs[0], &result->shape,
                             self->inputs[0].is_detached, error);
}

static ebb_status compute(call *self, const ebb_tensor *values, ebb_error *error) {
    const uint32_t count = self->recipe->output_count;
    ebb_tensor *results =
        ebb_region_allocate(&self->scratch, count, sizeof *results + sizeof(void *), error);
    if (!results) {
        return EBB_ERROR_MEMORY;
    }
    EBB_TRY(ebb_recipe_run(self->operation->eager, self->recipe, values, &self->scratch, results,
                           error));
    self->results = (ebb_variable **)(results + count);
    ebb_status status = EBB_OK;
    for (uint32_t i = 0; i < count; i++) {
        if (status != EBB_OK) {
            ebb_buffer_release(results[i].buffer);
        } else if (!(self->results[i] = wrap(self, &results[i], error))) {
            status = EBB_ERROR_MEMORY;
        }
    }
    return status;
}

static bool is_differentiable(const call *self) {
    const ebb_gradient *gradient = self->recipe->gradient;
    bool gives_floats = false;
    for (size_t i = 0; i < self->operation->output_count; i++) {
        gives_floats |= ebb_dtype_is_float(self->results[i]->description.dtype);
    }
    return gives_floats && (!gradient || gradient->rule);
}

static uint32_t needed_by_backward(const call *self) {
    const ebb_gradient *gradient = self->recipe->gradient;
    uint32_t needed = gradient ? gradient->saves : 0;
    for (size_t i = 0; gradient && i < self->operation->input_count; i++) {
        if (i < EBB_COUNT_OF(gradient->saves_for) && self->inputs[i].history.record) {
            needed |= gradient->saves_for[i];
        }
    }
    return needed;
}

/* Axes, bounds and the like are too small to be worth a tape that backward can use only once. */
static ebb_status record(call *self, ebb_error *error) {
    const ebb_operation *operation = self->operation;
    const ebb_recipe *recipe = self->recipe;
    const uint32_t needed = needed_by_backward(self);
    const size_t inputs = operation->input_count;
    ebb_record *record = self->record =
        ebb_record_create(operation->eager, recipe->holder, self->inputs, inputs,
                          recipe->output_count, needed ? inputs + 2 : 0, error);
    if (!record) {
        return EBB_ERROR_MEMORY;
    }
    record->is_reusable = !(needed & (EBB_SAVES_OUTPUT | EBB_SAVES_SECOND));
    for (uint32_t i = 0; needed && i < inputs; i++) {
        if (ebb_saves_input(needed, i) && operation->inputs[i]) {
            EBB_TRY(
                ebb_record_save(record, i, operation->inputs[i], self->inputs[i].version, error));
            record->is_reusable &= ebb_mask_has(recipe->node->schema->host_inputs, i);
        }
    }
    for (uint32_t i = 0; i < 2; i++) {
        if (needed & (i ? EBB_SAVES_SECOND : EBB_SAVES_OUTPUT)) {
            EBB_TRY(ebb_record_save(record, inputs + i, self->results[i], 0, error));
        }
    }
    ebb_record_publish(record, self->results);
    return EBB_OK;
}

static ebb_status perform(call *self, ebb_error *error) {
    const ebb_operation *operation = self->operation;
    const size_t count = operation->input_count;
    ebb_tensor *values =
        ebb_region_allocate(&self->scratch, count, sizeof *values + sizeof *self->inputs, error);
    if (!values) {
        return EBB_ERROR_MEMORY;
    }
    self->inputs = (ebb_snapshot *)(values + count);
    for (size_t i = 0; i < count; i++) {
        self->inputs[i].values = &values[i];
    }
    if (ebb_snapshots_take(operation->eager, operation->inputs, count, self->inputs, error)) {
        ebb_error_prefix(error, "%.160s", operation->op);
        return error->status;
    }
    const ebb_order order = {
        operation->op, operation->attributes,   values,
        count,         operation->output_count, ebb_snapshots_have_history(self->inputs, count)};
    EBB_TRY(ebb_recipe_acquire(operation->eager, &order, &self->scratch, &self->recipe, error));
    EBB_TRY(compute(self, values, error));
    return order.is_recorded && is_differentiable(self) ? record(self, error) : EBB_OK;
}

static ebb_status attempt_call(void *argument, ebb_ticket *ticket, ebb_error *error) {
    (void)ticket;
    const ebb_operation *operation = argument;
    uint64_t room[224] = {0}; /* enough for three inputs and an output */
    call self = {.operation = operation,
                 .scratch = ebb_region_in(operation->eager->pool.tag, room, sizeof room)};
    const ebb_status status = perform(&self, error);
    for (uint32_t i = 0; self.results && i < self.recipe->output_count; i++) {
        if (status == EBB_OK && i < operation->output_count) {
            operation->outputs[i] = self.results[i];
        } else {
            ebb_variable_drop(self.results[i]);
        }
    }
    if (self.record) {
        self.record->recipe = self.recipe;
        ebb_record_drop(self.record);
    } else {
        ebb_recipe_release(operation->eager, self.recipe);
    }
    ebb_snapshots_drop(self.inputs, self.inputs ? operation->input_count : 0);
    ebb_region_free(&self.scratch);
    return status;
}

ebb_status ebb_operation_run(const ebb_operation *operation, ebb_error *error) {
    return ebb_session_attempt(operation->eager, attempt_call, (void *)operation, error);
}
