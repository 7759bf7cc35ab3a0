/* Runs If and Loop. What goes in and out of a body is plain and on the host. */
#include "core/base/checked.h"
#include "core/graph/control.h"
#include "core/schedule/run.h"

ebb_status ebb_run_body(ebb_run *run, const ebb_node *node, const ebb_routine *body,
                        ebb_error *error) {
    for (uint32_t back = 1; back <= node->capture_count; back++) {
        const ebb_tensor captured = ebb_run_input(run, node, node->input_count - back);
        ebb_run_store(run, body->graph->inputs[body->graph->input_count - back], &captured);
    }
    return ebb_run_routine(run, body, error);
}

void ebb_run_clear_results(ebb_run *run, const ebb_graph *body) {
    for (uint32_t i = 0; i < body->result->input_count; i++) {
        ebb_run_clear(run, body->result->inputs[i]->slot);
    }
}

static ebb_status run_if(ebb_run *run, const ebb_stage *stage, ebb_error *error) {
    const ebb_node *node = stage->nodes[0].node;
    int64_t condition = 0;
    EBB_TRY(ebb_run_read_scalar(run, node, 0, "condition", &condition, error));
    const ebb_routine *body = stage->bodies[condition ? 0 : 1];
    EBB_TRY(ebb_run_body(run, node, body, error));
    for (uint32_t i = 0; i < node->output_count; i++) {
        const ebb_tensor result = ebb_run_input(run, body->graph->result, i);
        ebb_run_store(run, node->outputs[i], &result);
    }
    ebb_run_clear_results(run, body->graph);
    return EBB_OK;
}

/* A buffer of its own, since a body may pass the value on. */
static ebb_status pass_scalar(ebb_run *run, const ebb_value *input, const void *element,
                              ebb_error *error) {
    if (!input->slot) {
        return EBB_OK;
    }
    ebb_tensor scalar = input->tensor;
    EBB_TRY(ebb_run_allocate(run, NULL, &scalar, error));
    memcpy(scalar.data, element, ebb_tensor_size(&scalar));
    ebb_run_store(run, input, &scalar);
    ebb_buffer_release(scalar.buffer);
    return EBB_OK;
}

/* Whether only the trip count can end the loop: its body's condition is the one it was given, or a
 * constant. */
static bool is_counted(const ebb_run *run, const ebb_node *node) {
    const ebb_graph *body = node->bodies[0];
    const ebb_node *user = body->result;
    while (ebb_node_is(user->inputs[0]->producer, "", "Identity") && !user->inputs[0]->constant) {
        user = user->inputs[0]->producer;
    }
    const ebb_value *condition = user->inputs[0];
    if (!condition->constant) {
        return node->inputs[EBB_LOOP_COUNT] && condition == body->inputs[EBB_LOOP_CONDITION];
    }
    const ebb_tensor constant = ebb_run_input(run, user, 0);
    return node->inputs[EBB_LOOP_COUNT] && ebb_shape_elements(&constant.shape) == 1 &&
           ebb_tensor_int_at(&constant, 0);
}

/* A counted loop takes room for all its rows at once. Otherwise room doubles, up to the count. */
static ebb_status grow(const ebb_run *run, ebb_tensor *stack, int64_t most_rows, bool counted,
                       size_t used_bytes, ebb_error *error) {
    const int64_t rows = stack->shape.dims[0];
    ebb_tensor grown = *stack;
    grown.shape.dims[0] = !counted && 2 * rows + 1 < most_rows ? 2 * rows + 1 : most_rows;
    EBB_TRY(ebb_tensor_check_size(&grown, EBB_ERROR_INPUT, error));
    EBB_TRY(ebb_run_allocate(run, NULL, &grown, error));
    if (used_bytes) {
        memcpy(grown.data, stack->data, used_bytes);
    }
    ebb_buffer_release(stack->buffer);
    stack->buffer = grown.buffer;
    stack->data = grown.data;
    return EBB_OK;
}

static ebb_status append_row(const ebb_run *run, ebb_tensor *stack, const ebb_tensor *row,
                             int64_t most_rows, bool counted, ebb_error *error) {
    if (row->shape.rank == EBB_MAX_RANK) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                        "a scan output's rank is over the limit of %d", EBB_MAX_RANK);
    }
    const int64_t rows = stack->shape.dims[0];
    ebb_shape shape = {.rank = row->shape.rank + 1, .dims = {rows}};
    memcpy(shape.dims + 1, row->shape.dims, (size_t)row->shape.rank * sizeof(int64_t));
    if (rows > 0 && !ebb_shape_equal(&shape, &stack->shape)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "a scan output of shape %s cannot be added to %s",
                        ebb_shape_text(&row->shape).text, ebb_shape_text(&stack->shape).text);
    }
    stack->shape = shape;
    const size_t row_bytes = ebb_tensor_size(row);
    const size_t used_bytes = (size_t)rows * row_bytes;
    if (!stack->buffer || used_bytes + row_bytes > stack->buffer->bytes) {
        EBB_TRY(grow(run, stack, most_rows, counted, used_bytes, error));
    }
    if (row_bytes) {
        memcpy((char *)stack->data + used_bytes, row->data, row_bytes);
    }
    stack->shape.dims[0]++;
    return EBB_OK;
}

/* With no iteration, a scan output is empty in as much of its shape as was known at load. */
EBB_OWN_FRAME static ebb_status shape_empty_stack(const ebb_node *node, uint32_t output,
                                                  ebb_tensor *stack, ebb_error *error) {
    const ebb_shape row = ebb_expected_shape(node->bodies[0], 1 + output);
    for (int32_t axis = 0; row.rank < EBB_MAX_RANK && axis < row.rank; axis++) {
        stack->shape.dims[stack->shape.rank++] = row.dims[axis] > 0 ? row.dims[axis] : 0;
    }
    return ebb_tensor_check_size(stack, EBB_ERROR_INPUT, error);
}

/* `values` holds the carried values, then the scan outputs so far, each with a reference. */
static ebb_status iterate(ebb_run *run, const ebb_stage *stage, ebb_tensor *values,
                          ebb_error *error) {
    const ebb_node *node = stage->nodes[0].node;
    const ebb_graph *body = stage->bodies[0]->graph;
    const uint32_t carried = ebb_loop_carried_count(node);
    const bool counted = is_counted(run, node);
    const uint8_t truth = 1;
    int64_t trips = INT64_MAX;
    int64_t going = 1;
    EBB_TRY(ebb_run_read_scalar(run, node, EBB_LOOP_COUNT, "trip count", &trips, error));
    EBB_TRY(ebb_run_read_scalar(run, node, EBB_LOOP_CONDITION, "condition", &going, error));
    for (int64_t trip = 0; trip < trips && going; trip++) {
        run->trips++;
        EBB_TRY(pass_scalar(run, body->inputs[EBB_LOOP_COUNT], &trip, error));
        EBB_TRY(pass_scalar(run, body->inputs[EBB_LOOP_CONDITION], &truth, error));
        for (uint32_t i = 0; i < carried; i++) {
            ebb_run_store(run, body->inputs[EBB_LOOP_CARRIED + i], &values[i]);
            ebb_buffer_release(values[i].buffer);
            values[i].buffer = NULL;
        }
        EBB_TRY(ebb_run_body(run, node, stage->bodies[0], error));
        EBB_TRY(ebb_run_read_scalar(run, body->result, 0, "body's condition", &going, error));
        for (uint32_t i = 0; i < carried; i++) {
            values[i] = ebb_run_input(run, body->result, 1 + i);
            ebb_buffer_retain(values[i].buffer);
        }
        for (uint32_t i = carried; i < node->output_count; i++) {
            const ebb_tensor row = ebb_run_input(run, body->result, 1 + i);
            EBB_TRY(node->outputs[i] ? append_row(run, &values[i], &row, trips, counted, error)
                                     : EBB_OK);
        }
        ebb_run_clear_results(run, body);
    }
    return EBB_OK;
}

/* If nothing but the first trip will read an initial value, that trip may overwrite it. */
static void hand_over(ebb_run *run, const ebb_stage *stage, uint32_t input) {
    const ebb_node *node = stage->nodes[0].node;
    const ebb_stage_value *entry = &stage->values[stage->nodes[0].operands[input]];
    if (!entry->expires) {
        return;
    }
    for (const ebb_use *use = entry->value->uses; use; use = use->next) {
        if (use->node == node && use->index != input) {
            return;
        }
    }
    ebb_run_clear(run, entry->value->slot);
}

static ebb_status run_loop(ebb_run *run, const ebb_stage *stage, ebb_error *error) {
    const ebb_node *node = stage->nodes[0].node;
    const uint32_t carried = ebb_loop_carried_count(node);
    const uint32_t count = carried > node->output_count ? carried : node->output_count;
    ebb_tensor *values = ebb_allocate_zeroed(run->context->tag, count, sizeof *values, error);
    if (!values) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (i < carried) {
            values[i] = ebb_run_input(run, node, EBB_LOOP_CARRIED + i);
            ebb_buffer_retain(values[i].buffer);
            hand_over(run, stage, EBB_LOOP_CARRIED + i);
        } else if (node->outputs[i]) {
            values[i].dtype = node->outputs[i]->tensor.dtype;
            values[i].shape.rank = 1;
        }
    }
    ebb_status status = iterate(run, stage, values, error);
    for (uint32_t i = carried; status == EBB_OK && i < count; i++) {
        if (node->outputs[i] && values[i].shape.dims[0] == 0) {
            status = shape_empty_stack(node, i, &values[i], error);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        if (status == EBB_OK && i < node->output_count) {
            ebb_run_store(run, node->outputs[i], &values[i]);
        }
        ebb_buffer_release(values[i].buffer);
    }
    ebb_free(values);
    return status;
}

ebb_status ebb_run_control_stage(ebb_run *run, const ebb_stage *stage, ebb_error *error) {
    const ebb_node *node = stage->nodes[0].node;
    const ebb_status status = ebb_node_has(node, EBB_SCHEMA_CONTAINER)
                                  ? ebb_run_container_op(run, node, error)
                              : ebb_node_is(node, "", "If")   ? run_if(run, stage, error)
                              : ebb_node_is(node, "", "Scan") ? ebb_run_scan(run, stage, error)
                                                              : run_loop(run, stage, error);
    if (status != EBB_OK) {
        ebb_node_blame(node, error);
    }
    return status;
}
