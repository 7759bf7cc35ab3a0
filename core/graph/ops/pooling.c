/* Poolings, over a sliding window or over all spatial positions. */
#include <inttypes.h>

#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"
#include "core/graph/ops/window.h"

static ebb_tensor *indices_of(const ebb_inference *inference) {
    return ebb_optional_output(inference, 1);
}

static ebb_status infer_pool(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_spatial_input(inference, error));
    EBB_TRY(ebb_infer_pooling_window(inference, error));
    ebb_tensor *indices = indices_of(inference);
    if (indices) {
        indices->shape = *ebb_output_shape(inference);
    }
    return EBB_OK;
}

/* Indices count from the start of the whole input, so a pooling that gives them stays whole. */
static ebb_cut tile_pool(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                         ebb_window *out_window) {
    return indices_of(whole) ? EBB_NO_CUT : ebb_tile_window(whole, output, out_inputs, out_window);
}

static ebb_status infer_global_pool(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_spatial_input(inference, error));
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    *output = *input;
    ebb_window window = {.struct_size = sizeof window,
                         .rank = input->rank - EBB_FIRST_SPATIAL_AXIS};
    bool known = true;
    for (int32_t i = 0; i < window.rank; i++) {
        window.kernel[i] = input->dims[EBB_FIRST_SPATIAL_AXIS + i];
        if (window.kernel[i] == 0) {
            return EBB_REFUSE(error, "an input of shape %s has no position to pool",
                              ebb_shape_text(input).text);
        }
        known = known && window.kernel[i] > 0;
        window.strides[i] = 1;
        window.dilations[i] = 1;
        output->dims[EBB_FIRST_SPATIAL_AXIS + i] = 1;
    }
    if (known) {
        *inference->window = window;
    }
    return EBB_OK;
}

static ebb_status check_order(const ebb_inference *inference, ebb_error *error) {
    const int64_t order = ebb_op_int(inference->op, "p");
    return order > 0 ? EBB_OK : EBB_REFUSE(error, "p must be above 0, not %" PRId64, order);
}

static ebb_status infer_lp_pool(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(check_order(inference, error));
    return infer_pool(inference, error);
}

static ebb_status infer_global_lp_pool(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(check_order(inference, error));
    return infer_global_pool(inference, error);
}

/* The indices count in the output, which has a transposed convolution's size unless one is given.
 */
static ebb_status infer_unpool(const ebb_inference *inference, ebb_error *error) {
    ebb_shape input = *ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    EBB_TRY(ebb_require_spatial_input(inference, error));
    EBB_TRY(ebb_require_shape(inference, 1, "the indices", &input, error));
    if (!inference->inputs[2]) {
        return ebb_infer_transposed_window(inference, NULL, error);
    }
    EBB_TRY(ebb_read_input_shape(inference, 2, output, error));
    if (output->rank == EBB_UNKNOWN) {
        EBB_TRY(ebb_set_rank(output, input.rank, error));
    }
    if (output->rank != input.rank ||
        !ebb_merge_dim(&output->dims[EBB_BATCH_AXIS], input.dims[EBB_BATCH_AXIS]) ||
        !ebb_merge_dim(&output->dims[EBB_CHANNEL_AXIS], input.dims[EBB_CHANNEL_AXIS])) {
        return EBB_REFUSE(error, "an input of shape %s cannot be unpooled to %s",
                          ebb_shape_text(&input).text, ebb_shape_text(output).text);
    }
    return EBB_OK;
}

static ebb_status infer_adaptive_pool(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    int32_t axis = 0;
    ebb_list size;
    EBB_TRY(ebb_read_axis(inference, output->rank, &axis, error));
    EBB_TRY(ebb_require_single(inference, 1, "size", error));
    EBB_TRY(ebb_read_input_list(inference, 1, "size", &size, error));
    EBB_TRY(ebb_require_range(&size, 1, INT32_MAX, error));
    if (output->dims[axis] == 0 || output->dims[axis] > INT32_MAX) {
        return EBB_REFUSE(error, "axis %d of shape %s must have from 1 to %d positions to pool",
                          axis, ebb_shape_text(output).text, INT32_MAX);
    }
    output->dims[axis] = size.values[0];
    return EBB_OK;
}

#define POOL_ATTRIBUTES                                                                            \
    EBB_WINDOW_ATTRIBUTES, EBB_MUST_HAVE("kernel_shape", INTS), EBB_INT("ceil_mode", 0)

const ebb_schema ebb_pooling_schemas[] = {
    {EBB_OP("MaxPool", "N", 1, "Nl", infer_pool), .layout_inputs = EBB_INPUT(0), .tile = tile_pool,
     .attributes = EBB_ATTRIBUTES(POOL_ATTRIBUTES, EBB_INT("storage_order", 0))},
    {EBB_OP("AveragePool", "F", 1, "F", infer_pool), .layout_inputs = EBB_INPUT(0),
     .tile = tile_pool,
     .attributes = EBB_ATTRIBUTES(POOL_ATTRIBUTES, EBB_INT("count_include_pad", 0))},
    {EBB_OP("GlobalAveragePool", "F", 1, "F", infer_global_pool), .tile = ebb_tile_batch,
     .flags = EBB_SCHEMA_IN_PARTS, .layout_inputs = EBB_INPUT(0)},
    {EBB_OP("GlobalMaxPool", "F", 1, "F", infer_global_pool), .tile = ebb_tile_batch,
     .flags = EBB_SCHEMA_IN_PARTS, .layout_inputs = EBB_INPUT(0)},
    {EBB_OP("LpPool", "F", 1, "F", infer_lp_pool), .layout_inputs = EBB_INPUT(0), .tile = tile_pool,
     .attributes = EBB_ATTRIBUTES(POOL_ATTRIBUTES, EBB_INT("p", 2))},
    {EBB_OP("GlobalLpPool", "F", 1, "F", infer_global_lp_pool), .tile = ebb_tile_batch,
     .layout_inputs = EBB_INPUT(0), .attributes = EBB_ATTRIBUTES(EBB_INT("p", 2))},
    {EBB_OP("MaxUnpool", "Fll", 2, "F", infer_unpool), .host_inputs = EBB_INPUT(2),
     .attributes = EBB_ATTRIBUTES(EBB_WINDOW_ATTRIBUTES, EBB_MUST_HAVE("kernel_shape", INTS))},
    {EBB_OP("AdaptivePool", "Fl", 2, "F", infer_adaptive_pool), .domain = EBB_DOMAIN,
     .host_inputs = EBB_INPUT(1),
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("axis", INT), EBB_CHOICE("mode", "avg", "max"))},
    {0},
};
