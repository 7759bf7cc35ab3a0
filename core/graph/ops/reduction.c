/* Ops that collapse axes, or that run along one. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

/* `axes` are resolved. If their values are unknown, there is at least one unless their count is
 * unknown too. */
static ebb_status collapse(const ebb_inference *inference, const ebb_list *axes, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    bool keep = false;
    EBB_TRY(ebb_read_flag(inference, "keepdims", &keep, error));
    if (!axes->known && !keep) {
        return ebb_set_rank(output, axes->count < 0 ? EBB_UNKNOWN : input->rank - axes->count,
                            error);
    }
    output->rank = 0;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        const int64_t dim = input->dims[axis];
        if (!ebb_list_has(axes, axis)) {
            ebb_append_dim(output, axes->known || dim == 1 ? dim : EBB_UNKNOWN);
        } else if (keep) {
            ebb_append_dim(output, 1);
        }
    }
    return EBB_OK;
}

static ebb_status infer_reduce(const ebb_inference *inference, ebb_error *error) {
    const int32_t rank = ebb_input_shape(inference, 0)->rank;
    ebb_list axes;
    bool empty_means_none = false;
    EBB_TRY(ebb_read_flag(inference, "noop_with_empty_axes", &empty_means_none, error));
    EBB_TRY(ebb_read_input_list(inference, 1, "axes", &axes, error));
    EBB_TRY(ebb_resolve_axes(&axes, rank, error));
    if (axes.count == 0 && !empty_means_none) {
        axes.given = false;
        ebb_default_axes(&axes, rank);
    }
    return collapse(inference, &axes, error);
}

static ebb_status infer_arg_reduce(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, input->rank, &axis, error));
    EBB_TRY(collapse(inference, &(ebb_list){.known = true, .count = 1, .values = {axis}}, error));
    if (input->dims[axis] == 0 && ebb_shape_elements(ebb_output_shape(inference)) > 0) {
        return EBB_REFUSE(error, "axis %d of shape %s has no element to choose", axis,
                          ebb_shape_text(input).text);
    }
    return EBB_OK;
}

static ebb_status infer_running(const ebb_inference *inference, ebb_error *error) {
    ebb_list axis;
    bool flag = false;
    EBB_TRY(ebb_read_flag(inference, "exclusive", &flag, error));
    EBB_TRY(ebb_read_flag(inference, "reverse", &flag, error));
    EBB_TRY(ebb_require_single(inference, 1, "axis", error));
    EBB_TRY(ebb_read_input_list(inference, 1, "axis", &axis, error));
    EBB_TRY(ebb_resolve_axes(&axis, ebb_input_shape(inference, 0)->rank, error));
    return ebb_infer_same_shape(inference, error);
}

/* An axis of the result that is longer than 1 was not reduced. */
static ebb_cut tile_reduce(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    const ebb_tensor *axes = whole->inputs[1];
    const int32_t rank = ebb_input_shape(whole, 0)->rank;
    const bool is_kept = ebb_output_shape(whole)->rank == rank;
    for (int32_t axis = 0; !is_kept && axis <= output.axis; axis++) {
        output.axis += ebb_place_of_axis(whole, axes, 0, axis) >= 0;
    }
    out_inputs[0] = output;
    return EBB_CUT;
}

static ebb_cut tile_arg_reduce(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                               ebb_window *out_window) {
    (void)out_window;
    output.axis += !ebb_op_int(whole->op, "keepdims") && output.axis >= ebb_checked_axis(whole);
    out_inputs[0] = output;
    return EBB_CUT;
}

static ebb_cut tile_running(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                            ebb_window *out_window) {
    (void)out_window;
    out_inputs[0] = output;
    return ebb_place_of_axis(whole, whole->inputs[1], 0, output.axis) < 0 ? EBB_CUT : EBB_NO_CUT;
}

static const ebb_attribute_rule running_attributes[] = {
    EBB_INT("exclusive", 0), EBB_INT("reverse", 0), {0}};
static const ebb_attribute_rule reduce_attributes[] = {
    EBB_INT("keepdims", 1), EBB_INT("noop_with_empty_axes", 0), {0}};
static const ebb_attribute_rule arg_attributes[] = {
    EBB_INT("axis", 0), EBB_INT("keepdims", 1), EBB_INT("select_last_index", 0), {0}};

#define REDUCE(op, type)                                                                           \
    EBB_OP(op, type "l", 1, type, infer_reduce), .tile = tile_reduce, .host_inputs = EBB_INPUT(1), \
                                                 .attributes = reduce_attributes

const ebb_schema ebb_reduction_schemas[] = {
    {REDUCE("ReduceSum", "N"), .flags = EBB_SCHEMA_IN_PARTS},
    {REDUCE("ReduceMean", "N"), .flags = EBB_SCHEMA_IN_PARTS},
    {REDUCE("ReduceMax", "T"), .flags = EBB_SCHEMA_IN_PARTS},
    {REDUCE("ReduceMin", "T"), .flags = EBB_SCHEMA_IN_PARTS},
    {REDUCE("ReduceProd", "N")},
    {REDUCE("ReduceL1", "N")},
    {REDUCE("ReduceL2", "N")},
    {REDUCE("ReduceSumSquare", "N")},
    {REDUCE("ReduceLogSum", "N")},
    {REDUCE("ReduceLogSumExp", "N")},
    {EBB_OP("ArgMax", "N", 1, "l", infer_arg_reduce), .tile = tile_arg_reduce,
     .attributes = arg_attributes},
    {EBB_OP("ArgMin", "N", 1, "l", infer_arg_reduce), .tile = tile_arg_reduce,
     .attributes = arg_attributes},
    {EBB_OP("Hardmax", "F", 1, "F", ebb_infer_along_axis), .tile = ebb_tile_beside_axis,
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", -1))},
    {EBB_OP("CumSum", "NI", 2, "N", infer_running), .tile = tile_running,
     .host_inputs = EBB_INPUT(1), .attributes = running_attributes},
    {EBB_OP("CumProd", "NI", 2, "N", infer_running), .tile = tile_running,
     .host_inputs = EBB_INPUT(1), .attributes = running_attributes},
    {0},
};
