/* Ops that move blocks, patches or parts of sequences to new places. */
#include <inttypes.h>

#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"
#include "core/graph/ops/window.h"

/* Gives the output the shape of the input, which must be an image. */
static ebb_status read_block_size(const ebb_inference *inference, int64_t *out_size,
                                  ebb_error *error) {
    *out_size = ebb_op_int(inference->op, "blocksize");
    if (*out_size < 1 || *out_size > INT32_MAX) {
        return EBB_REFUSE(error, "blocksize must be from 1 to %d, not %" PRId64, INT32_MAX,
                          *out_size);
    }
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 0), "the input", 4, 4, error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status rescale_axis(const ebb_inference *inference, int32_t axis, int64_t scale,
                               int64_t divisor, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    if (input->dims[axis] >= 0 && input->dims[axis] % divisor != 0) {
        return EBB_REFUSE(error, "axis %d of shape %s is not a multiple of %" PRId64, axis,
                          ebb_shape_text(input).text, divisor);
    }
    return ebb_map_dim(inference, input->dims[axis], scale, 0, divisor,
                       &ebb_output_shape(inference)->dims[axis], error);
}

static ebb_status infer_depth_to_space(const ebb_inference *inference, ebb_error *error) {
    int64_t size = 0;
    EBB_TRY(read_block_size(inference, &size, error));
    EBB_TRY(rescale_axis(inference, EBB_CHANNEL_AXIS, 1, size * size, error));
    EBB_TRY(rescale_axis(inference, EBB_FIRST_SPATIAL_AXIS, size, 1, error));
    return rescale_axis(inference, EBB_FIRST_SPATIAL_AXIS + 1, size, 1, error);
}

static ebb_status infer_space_to_depth(const ebb_inference *inference, ebb_error *error) {
    int64_t size = 0;
    EBB_TRY(read_block_size(inference, &size, error));
    EBB_TRY(rescale_axis(inference, EBB_CHANNEL_AXIS, size * size, 1, error));
    EBB_TRY(rescale_axis(inference, EBB_FIRST_SPATIAL_AXIS, 1, size, error));
    return rescale_axis(inference, EBB_FIRST_SPATIAL_AXIS + 1, 1, size, error);
}

static ebb_status infer_center_crop_pad(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    ebb_list axes;
    ebb_list sizes;
    EBB_TRY(ebb_read_attribute_list(inference, "axes", &axes, error));
    ebb_default_axes(&axes, output->rank);
    EBB_TRY(ebb_resolve_axes(&axes, output->rank, error));
    EBB_TRY(ebb_read_input_list(inference, 1, "shape", &sizes, error));
    EBB_TRY(ebb_require_count(&sizes, axes.count, error));
    EBB_TRY(ebb_require_range(&sizes, 0, EBB_MAX_DIM, error));
    for (int32_t i = 0; i < axes.count; i++) {
        output->dims[axes.values[i]] = sizes.values[i];
    }
    return EBB_OK;
}

static ebb_status infer_reverse_sequence(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    bool batch_axis = false;
    bool time_axis = false;
    EBB_TRY(ebb_require_rank(input, "the input", 2, EBB_MAX_RANK, error));
    EBB_TRY(ebb_read_flag(inference, "batch_axis", &batch_axis, error));
    EBB_TRY(ebb_read_flag(inference, "time_axis", &time_axis, error));
    if (batch_axis == time_axis) {
        return EBB_REFUSE(error, "batch_axis and time_axis must differ");
    }
    EBB_TRY(ebb_require_vector(inference, 1, "sequence_lens", input->dims[batch_axis], error));
    return ebb_infer_same_shape(inference, error);
}

/* The input has a column for each place of a convolution's window on the output. */
static ebb_status check_columns(const ebb_inference *inference, const ebb_list *block,
                                ebb_error *error) {
    const ebb_tensor image = {.shape = *ebb_output_shape(inference)};
    ebb_tensor convolved = {0};
    ebb_inference convolution = *inference;
    convolution.inputs = (const ebb_tensor *[]){&image};
    convolution.outputs = (ebb_tensor *[]){&convolved};
    EBB_TRY(ebb_infer_convolution_window(&convolution, block->values, error));
    ebb_shape places = {3, {EBB_UNKNOWN, EBB_UNKNOWN}};
    EBB_TRY(ebb_multiply_dims(inference, convolved.shape.dims + EBB_FIRST_SPATIAL_AXIS,
                              block->count, 1, &places.dims[2], error));
    return ebb_require_shape(inference, 0, "the input", &places, error);
}

static ebb_status infer_col2im(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_list image;
    ebb_list block;
    EBB_TRY(ebb_require_rank(input, "the input", 3, 3, error));
    EBB_TRY(ebb_read_input_list(inference, 1, "image_shape", &image, error));
    EBB_TRY(ebb_read_input_list(inference, 2, "block_shape", &block, error));
    EBB_TRY(ebb_require_range(&image, 0, EBB_MAX_DIM, error));
    EBB_TRY(ebb_require_range(&block, 1, INT32_MAX, error));
    EBB_TRY(ebb_require_count(&block, image.count, error));
    if (image.count < 0 || block.count < 0) {
        return EBB_OK;
    }
    if (image.count < 1 || image.count > EBB_MAX_SPATIAL_RANK) {
        return EBB_REFUSE(error, "image_shape must have from 1 to %d values, not %d",
                          EBB_MAX_SPATIAL_RANK, image.count);
    }
    ebb_shape *output = ebb_output_shape(inference);
    *output = (ebb_shape){2, {input->dims[EBB_BATCH_AXIS], EBB_UNKNOWN}};
    for (int32_t i = 0; i < image.count; i++) {
        ebb_append_dim(output, image.values[i]);
    }
    if (block.known) {
        int64_t taps = 0;
        EBB_TRY(ebb_multiply_dims(inference, block.values, block.count, 1, &taps, error));
        EBB_TRY(rescale_axis(inference, EBB_CHANNEL_AXIS, 1, taps, error));
    }
    return check_columns(inference, &block, error);
}

const ebb_schema ebb_rearrangement_schemas[] = {
    {EBB_OP("DepthToSpace", "T", 1, "T", infer_depth_to_space), .tile = ebb_tile_batch,
     .layout_inputs = EBB_INPUT(0),
     .attributes =
         EBB_ATTRIBUTES(EBB_MUST_HAVE("blocksize", INT), EBB_CHOICE("mode", "DCR", "CRD"))},
    {EBB_OP("SpaceToDepth", "T", 1, "T", infer_space_to_depth), .tile = ebb_tile_batch,
     .layout_inputs = EBB_INPUT(0), .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("blocksize", INT))},
    {EBB_OP("CenterCropPad", "TI", 2, "T", infer_center_crop_pad), .host_inputs = EBB_INPUT(1),
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("axes", INTS))},
    {EBB_OP("ReverseSequence", "Tl", 2, "T", infer_reverse_sequence),
     .attributes = EBB_ATTRIBUTES(EBB_INT("batch_axis", 1), EBB_INT("time_axis", 0))},
    {EBB_OP("Col2Im", "Tll", 3, "T", infer_col2im), .host_inputs = EBB_INPUT(1) | EBB_INPUT(2),
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("dilations", INTS), EBB_MAY_HAVE("pads", INTS),
                                  EBB_MAY_HAVE("strides", INTS))},
    {0},
};
