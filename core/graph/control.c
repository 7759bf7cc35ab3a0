#include "core/graph/control.h"

#include "core/graph/containers.h"
#include "core/graph/scan.h"
#include "core/graph/verify.h"

static ebb_status check_type(const ebb_value *value, uint8_t kind, ebb_dtype dtype,
                             const char *role, ebb_error *error) {
    if (value && value->tensor.dtype != dtype) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "%s '%.160s' is %s, but must be %s", role,
                        value->name, ebb_dtype_name(value->tensor.dtype), ebb_dtype_name(dtype));
    }
    return ebb_check_kind(value, kind, role, error);
}

static ebb_status check_body(const ebb_graph *body, uint32_t inputs, uint32_t least_outputs,
                             ebb_error *error) {
    if (!body) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "a body is missing");
    }
    if (body->input_count != inputs || body->result->input_count < least_outputs) {
        return EBB_FAIL(error, EBB_ERROR_MODEL,
                        "a body has %u inputs and %u outputs, but needs %u and %u",
                        body->input_count, body->result->input_count, inputs, least_outputs);
    }
    return EBB_OK;
}

/* The node's last inputs are the body's last. Captures keep their shapes; a carried value may
 * change its own from one iteration to the next. */
static ebb_status verify_body(const ebb_node *node, ebb_graph *body, uint32_t passed,
                              ebb_error *error) {
    for (uint32_t back = 1; back <= passed; back++) {
        const ebb_value *outer = node->inputs[node->input_count - back];
        ebb_tensor *inner = &body->inputs[body->input_count - back]->tensor;
        if (!outer) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "input %u is missing",
                            node->input_count - back);
        }
        inner->dtype = outer->tensor.dtype;
        body->inputs[body->input_count - back]->kind = outer->kind;
        inner->shape =
            back <= node->capture_count ? outer->tensor.shape : (ebb_shape){.rank = EBB_UNKNOWN};
    }
    return ebb_graph_verify(body, error);
}

static ebb_shape common_shape(const ebb_shape *left, const ebb_shape *right) {
    ebb_shape shape = {.rank = left->rank == right->rank ? left->rank : EBB_UNKNOWN};
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = left->dims[axis] == right->dims[axis] ? left->dims[axis] : EBB_UNKNOWN;
    }
    return shape;
}

static ebb_status verify_if(ebb_node *node, ebb_error *error) {
    if (node->input_count != 1 + node->capture_count || !node->inputs[0]) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "needs one input, the condition");
    }
    EBB_TRY(check_type(node->inputs[0], EBB_KIND_TENSOR, EBB_BOOL, "the condition", error));
    for (size_t i = 0; i < EBB_COUNT_OF(node->bodies); i++) {
        EBB_TRY(check_body(node->bodies[i], node->capture_count, node->output_count, error));
        EBB_TRY(verify_body(node, node->bodies[i], node->capture_count, error));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        const ebb_value *then = node->bodies[0]->result->inputs[i];
        const ebb_value *otherwise = node->bodies[1]->result->inputs[i];
        EBB_TRY(check_type(otherwise, then->kind, then->tensor.dtype, "the else branch's output",
                           error));
        if (node->outputs[i]) {
            node->outputs[i]->tensor.dtype = then->tensor.dtype;
            node->outputs[i]->kind = then->kind;
            node->outputs[i]->tensor.shape =
                common_shape(&then->tensor.shape, &otherwise->tensor.shape);
        }
    }
    return EBB_OK;
}

/* A body's symbols mean nothing outside it, and with no iteration even its rank is a guess. */
static ebb_shape scanned_shape(const ebb_shape *row) {
    ebb_shape shape = {.rank = EBB_UNKNOWN};
    if (row->rank >= 0 && row->rank < EBB_MAX_RANK) {
        shape = (ebb_shape){.rank = row->rank + 1, .dims = {EBB_UNKNOWN}};
        for (int32_t axis = 0; axis < row->rank; axis++) {
            shape.dims[axis + 1] = row->dims[axis] < 0 ? EBB_UNKNOWN : row->dims[axis];
        }
    }
    return shape;
}

void ebb_type_loop_counters(const ebb_graph *body) {
    for (uint32_t i = 0; i < EBB_LOOP_CARRIED; i++) {
        ebb_tensor *tensor = &body->inputs[i]->tensor;
        *tensor =
            (ebb_tensor){.dtype = i == EBB_LOOP_COUNT ? EBB_INT64 : EBB_BOOL,
                         .shape = tensor->shape.rank == 1 ? (ebb_shape){1, {1}} : (ebb_shape){0}};
    }
}

static ebb_status verify_loop(ebb_node *node, ebb_error *error) {
    if (node->input_count < EBB_LOOP_CARRIED + node->capture_count) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "needs inputs for the trip count and condition");
    }
    ebb_graph *body = node->bodies[0];
    const uint32_t carried = ebb_loop_carried_count(node);
    const uint32_t results = node->output_count > carried ? node->output_count : carried;
    EBB_TRY(check_type(node->inputs[EBB_LOOP_COUNT], EBB_KIND_TENSOR, EBB_INT64, "the trip count",
                       error));
    EBB_TRY(check_type(node->inputs[EBB_LOOP_CONDITION], EBB_KIND_TENSOR, EBB_BOOL, "the condition",
                       error));
    EBB_TRY(check_body(body, node->input_count, 1 + results, error));
    ebb_type_loop_counters(body);
    EBB_TRY(verify_body(node, body, carried + node->capture_count, error));

    ebb_value *const *given = body->result->inputs;
    EBB_TRY(check_type(given[0], EBB_KIND_TENSOR, EBB_BOOL, "the body's condition", error));
    for (uint32_t i = 0; i < carried; i++) {
        const ebb_value *initial = node->inputs[EBB_LOOP_CARRIED + i];
        EBB_TRY(check_type(given[1 + i], initial->kind, initial->tensor.dtype, "the carried value",
                           error));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            EBB_TRY(i < carried
                        ? EBB_OK
                        : ebb_check_kind(given[1 + i], EBB_KIND_TENSOR, "the scan output", error));
            node->outputs[i]->kind = given[1 + i]->kind;
            ebb_tensor *output = &node->outputs[i]->tensor;
            output->dtype = given[1 + i]->tensor.dtype;
            output->shape = i < carried ? (ebb_shape){.rank = EBB_UNKNOWN}
                                        : scanned_shape(&given[1 + i]->tensor.shape);
        }
    }
    return EBB_OK;
}

ebb_shape ebb_expected_shape(const ebb_graph *body, uint32_t output) {
    ebb_shape shape = body->result->inputs[output]->tensor.shape;
    if (!body->declared_shapes) {
        return shape;
    }
    const ebb_shape *declared = &body->declared_shapes[output];
    for (int32_t axis = 0; shape.rank == declared->rank && axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0 && declared->dims[axis] >= 0) {
            shape.dims[axis] = declared->dims[axis];
        }
    }
    return shape.rank < 0 ? *declared : shape;
}

ebb_status ebb_verify_control(ebb_node *node, ebb_error *error) {
    if (ebb_node_is(node, "", "Scan")) {
        return ebb_verify_scan(node, error);
    }
    return ebb_node_is(node, "", "If") ? verify_if(node, error) : verify_loop(node, error);
}
