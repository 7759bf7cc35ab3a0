#include "core/graph/scan.h"

#include <inttypes.h>

#include "core/graph/containers.h"
#include "core/graph/verify.h"

static const int64_t *list_of(const ebb_node *node, const char *name) {
    const ebb_attribute *list = ebb_op_attribute(&node->op, name);
    return list ? list->ints : NULL;
}

ebb_scan ebb_scan_of(const ebb_node *node) {
    const uint32_t scanned = (uint32_t)ebb_op_int(&node->op, "num_scan_inputs");
    const uint32_t states = node->input_count - EBB_SCAN_STATES - node->capture_count - scanned;
    return (ebb_scan){
        .batched = ebb_op_int(&node->op, "batched") != 0,
        .state_count = states,
        .inputs = {scanned, list_of(node, "scan_input_axes"),
                   list_of(node, "scan_input_directions")},
        .outputs = {node->bodies[0]->result->input_count - states,
                    list_of(node, "scan_output_axes"), list_of(node, "scan_output_directions")},
    };
}

ebb_status ebb_scan_axis(const ebb_scan *scan, const ebb_scan_side *side, uint32_t index,
                         int32_t rank, int32_t *out_axis, ebb_error *error) {
    const int64_t axis = side->axes ? side->axes[index] : scan->batched;
    if (axis < -rank || axis >= rank) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "scan %s %u has rank %d, and so no axis %" PRId64 " to scan along",
                        side == &scan->inputs ? "input" : "output", index, rank, axis);
    }
    *out_axis = (int32_t)(axis < 0 ? axis + rank : axis);
    return EBB_OK;
}

ebb_shape ebb_scan_slice_shape(const ebb_scan *scan, const ebb_shape *whole, int32_t axis) {
    ebb_shape slice = {.rank = whole->rank < 0 ? EBB_UNKNOWN : 0};
    for (int32_t i = scan->batched; i < whole->rank; i++) {
        if (i != axis) {
            slice.dims[slice.rank++] = whole->dims[i];
        }
    }
    return slice;
}

ebb_status ebb_scan_stack_shape(const ebb_scan *scan, uint32_t index, const ebb_shape *slice,
                                int64_t batch, int64_t length, ebb_shape *out_whole,
                                int32_t *out_axis, ebb_error *error) {
    const int32_t rank = slice->rank + 1 + scan->batched;
    if (rank > EBB_MAX_RANK) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                        "a scan output's rank is over the limit of %d", EBB_MAX_RANK);
    }
    EBB_TRY(ebb_scan_axis(scan, &scan->outputs, index, rank, out_axis, error));
    *out_whole = (ebb_shape){.rank = rank, .dims = {batch}};
    const int64_t *next = slice->dims;
    for (int32_t i = scan->batched; i < rank; i++) {
        out_whole->dims[i] = i == *out_axis ? length : *next++;
    }
    return EBB_OK;
}

/* ---- Verifying ---- */

static ebb_status check_list(const ebb_node *node, const char *name, uint32_t count, bool of_flags,
                             ebb_error *error) {
    const ebb_attribute *list = ebb_op_attribute(&node->op, name);
    if (list && list->count != count) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "%s has %" PRId64 " entries, but needs %u", name,
                        list->count, count);
    }
    for (uint32_t i = 0; list && of_flags && i < count; i++) {
        if (list->ints[i] != 0 && list->ints[i] != 1) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "%s must be 0 or 1", name);
        }
    }
    return EBB_OK;
}

static ebb_status check_counts(const ebb_node *node, ebb_error *error) {
    const ebb_graph *body = node->bodies[0];
    const int64_t scanned = ebb_op_int(&node->op, "num_scan_inputs");
    const int64_t listed = (int64_t)node->input_count - EBB_SCAN_STATES - node->capture_count;
    if (scanned < 1 || scanned > listed) {
        return EBB_FAIL(error, EBB_ERROR_MODEL,
                        "num_scan_inputs is %" PRId64 ", but must be from 1 to %" PRId64, scanned,
                        listed);
    }
    const int64_t states = listed - scanned;
    const int64_t results = node->output_count > states ? node->output_count : states;
    if (!body || body->input_count != node->input_count - EBB_SCAN_STATES ||
        body->result->input_count < results) {
        return EBB_FAIL(error, EBB_ERROR_MODEL,
                        "needs a body with %" PRId64 " inputs and %" PRId64 " outputs", listed,
                        results);
    }
    const ebb_scan scan = ebb_scan_of(node);
    EBB_TRY(check_list(node, "scan_input_axes", scan.inputs.count, false, error));
    EBB_TRY(check_list(node, "scan_input_directions", scan.inputs.count, true, error));
    EBB_TRY(check_list(node, "scan_output_axes", scan.outputs.count, false, error));
    return check_list(node, "scan_output_directions", scan.outputs.count, true, error);
}

/* Also finds what is known of the batch and the length. A run checks that all inputs agree. */
EBB_OWN_FRAME static ebb_status type_body_inputs(const ebb_node *node, const ebb_scan *scan,
                                                 int64_t *batch, int64_t *length,
                                                 ebb_error *error) {
    const ebb_graph *body = node->bodies[0];
    for (uint32_t i = 0; i < body->input_count; i++) {
        const ebb_value *outer = node->inputs[EBB_SCAN_STATES + i];
        if (!outer) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "a state or scan input is missing");
        }
        ebb_value *inner = body->inputs[i];
        const ebb_shape *whole = &outer->tensor.shape;
        inner->kind = outer->kind;
        inner->tensor = (ebb_tensor){.dtype = outer->tensor.dtype, .shape = *whole};
        if (i >= scan->state_count + scan->inputs.count) {
            continue; /* a capture */
        }
        EBB_TRY(ebb_check_kind(outer, EBB_KIND_TENSOR, "the input", error));
        int32_t axis = EBB_UNKNOWN;
        if (i >= scan->state_count && whole->rank >= 0) {
            EBB_TRY(ebb_scan_axis(scan, &scan->inputs, i - scan->state_count, whole->rank, &axis,
                                  error));
            *batch = *batch < 0 ? whole->dims[0] : *batch;
            *length = *length < 0 ? whole->dims[axis] : *length;
        }
        inner->tensor.shape = ebb_scan_slice_shape(scan, whole, axis);
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status type_outputs(ebb_node *node, const ebb_scan *scan, int64_t batch,
                                             int64_t length, ebb_error *error) {
    const ebb_node *result = node->bodies[0]->result;
    for (uint32_t i = 0; i < result->input_count; i++) {
        const ebb_value *given = result->inputs[i];
        EBB_TRY(ebb_check_kind(given, EBB_KIND_TENSOR, "the body's output", error));
        ebb_tensor whole = {.dtype = given->tensor.dtype, .shape.rank = EBB_UNKNOWN};
        if (i < scan->state_count) {
            const ebb_tensor *initial = &node->inputs[EBB_SCAN_STATES + i]->tensor;
            if (initial->dtype != whole.dtype) {
                return EBB_FAIL(error, EBB_ERROR_MODEL, "state %u starts as %s, but becomes %s", i,
                                ebb_dtype_name(initial->dtype), ebb_dtype_name(whole.dtype));
            }
            whole.shape = initial->shape;
        } else if (given->tensor.shape.rank >= 0) {
            ebb_shape slice = given->tensor.shape; /* whose symbols mean nothing outside the body */
            for (int32_t axis = 0; axis < slice.rank; axis++) {
                slice.dims[axis] = slice.dims[axis] < 0 ? EBB_UNKNOWN : slice.dims[axis];
            }
            int32_t axis = 0;
            EBB_TRY(ebb_scan_stack_shape(scan, i - scan->state_count, &slice, batch, length,
                                         &whole.shape, &axis, error));
        }
        if (i < node->output_count && node->outputs[i]) {
            node->outputs[i]->tensor = whole;
        }
    }
    return EBB_OK;
}

ebb_status ebb_verify_scan(ebb_node *node, ebb_error *error) {
    EBB_TRY(check_counts(node, error));
    const ebb_value *lengths = node->inputs[EBB_SCAN_LENGTHS];
    if (lengths && (lengths->tensor.dtype != EBB_INT64 || lengths->kind != EBB_KIND_TENSOR)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "sequence_lens must be a tensor of int64");
    }
    const ebb_scan scan = ebb_scan_of(node);
    int64_t batch = EBB_UNKNOWN;
    int64_t length = EBB_UNKNOWN;
    ebb_status status = type_body_inputs(node, &scan, &batch, &length, error);
    status = status == EBB_OK ? ebb_graph_verify(node->bodies[0], error) : status;
    status = status == EBB_OK ? type_outputs(node, &scan, batch, length, error) : status;
    if (status == EBB_ERROR_INPUT) { /* a shape that is wrong at load is the model's fault */
        status = error->status = EBB_ERROR_MODEL;
    }
    return status;
}
