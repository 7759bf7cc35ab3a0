/* Ops that rescale their input by statistics along some axes. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

static ebb_status infer_batch_normalization(const ebb_inference *inference, ebb_error *error) {
    static const char *const names[] = {"scale", "B", "input_mean", "input_var"};
    if (ebb_op_int(inference->op, "training_mode") != 0) {
        return EBB_REFUSE(error, "training_mode is not supported");
    }
    /* The statistics may have a third float type, for which a schema has no letter. */
    if (!ebb_dtype_is_float(inference->inputs[3]->dtype)) {
        return EBB_REFUSE(error, "the mean and variance must be floats, not %s",
                          ebb_dtype_name(inference->inputs[3]->dtype));
    }
    const ebb_shape *input = ebb_input_shape(inference, 0);
    EBB_TRY(ebb_require_rank(input, "the input", 1, EBB_MAX_RANK, error));
    ebb_shape channels = {1, {input->rank > 1 ? input->dims[1] : 1}};
    for (uint32_t i = 0; i < EBB_COUNT_OF(names); i++) {
        EBB_TRY(ebb_require_shape(inference, i + 1, names[i], &channels, error));
    }
    ebb_shape *output = ebb_output_shape(inference);
    *output = *input;
    if (output->rank > 1) {
        output->dims[1] = channels.dims[0];
    }
    return EBB_OK;
}

static ebb_status infer_statistics_type(const ebb_inference *inference, ebb_error *error) {
    const int64_t type = ebb_op_int(inference->op, "stash_type");
    for (uint32_t i = 1; i < inference->output_count; i++) {
        if (!inference->outputs[i]) {
            continue;
        }
        if (type != EBB_FLOAT32 && type != EBB_BFLOAT16) {
            return EBB_FAIL(error, EBB_ERROR_MODEL,
                            "stash_type must name float32 or bfloat16, not type %" PRId64, type);
        }
        inference->outputs[i]->dtype = (ebb_dtype)type;
    }
    return EBB_OK;
}

static ebb_status infer_layer_normalization(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    int32_t first_axis = 0;
    EBB_TRY(ebb_read_axis(inference, input->rank, &first_axis, error));
    EBB_TRY(ebb_require_broadcast_to(inference, 1, "Scale", input, error));
    EBB_TRY(ebb_require_broadcast_to(inference, 2, "B", input, error));
    ebb_shape statistics = *input;
    for (int32_t axis = first_axis; axis < input->rank; axis++) {
        statistics.dims[axis] = 1;
    }
    for (uint32_t i = 1; i < inference->output_count; i++) {
        ebb_set_optional_shape(inference, i, &statistics);
    }
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_rms_normalization(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    int32_t first_axis = 0;
    EBB_TRY(ebb_read_axis(inference, input->rank, &first_axis, error));
    EBB_TRY(ebb_require_broadcast_to(inference, 1, "scale", input, error));
    return ebb_infer_same_shape(inference, error);
}

/* InstanceNormalization has no num_groups: each channel is a group. */
static ebb_status infer_group_normalization(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    EBB_TRY(ebb_require_rank(input, "the input", 2, EBB_MAX_RANK, error));
    const int64_t channels = input->dims[1];
    const ebb_attribute *groups = ebb_op_attribute(inference->op, "num_groups");
    if (groups && (groups->ints[0] < 1 || (channels > 0 && channels % groups->ints[0] != 0))) {
        return EBB_REFUSE(error, "an input of shape %s does not divide into %" PRId64 " groups",
                          ebb_shape_text(input).text, groups->ints[0]);
    }
    EBB_TRY(ebb_require_vector(inference, 1, "the scale", channels, error));
    EBB_TRY(ebb_require_vector(inference, 2, "the bias", channels, error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_lp_normalization(const ebb_inference *inference, ebb_error *error) {
    const int64_t order = ebb_op_int(inference->op, "p");
    if (order != 1 && order != 2) {
        return EBB_REFUSE(error, "p must be 1 or 2, not %" PRId64, order);
    }
    return ebb_infer_along_axis(inference, error);
}

static ebb_status infer_local_response(const ebb_inference *inference, ebb_error *error) {
    const int64_t size = ebb_op_int(inference->op, "size");
    if (size < 1) {
        return EBB_REFUSE(error, "size must be above 0, not %" PRId64, size);
    }
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 0), "the input", 2, EBB_MAX_RANK, error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_cut tile_rows(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                         ebb_window *out_window) {
    return output.axis < ebb_checked_axis(whole)
               ? ebb_tile_broadcast(whole, output, out_inputs, out_window)
               : EBB_NO_CUT;
}

static const ebb_attribute_rule softmax_attributes[] = {EBB_INT("axis", -1), {0}};

const ebb_schema ebb_normalization_schemas[] = {
    {EBB_OP("BatchNormalization", "FGGTT", 5, "F", infer_batch_normalization),
     .tile = ebb_tile_beside_channels, .layout_inputs = EBB_INPUT(0),
     .attributes = EBB_ATTRIBUTES(EBB_FLOAT("epsilon", 1e-5F), EBB_FLOAT("momentum", 0.9F),
                                  EBB_INT("training_mode", 0))},
    {EBB_OP("LayerNormalization", "FFF", 2, "F**", infer_layer_normalization), .tile = tile_rows,
     .infer_types = infer_statistics_type,
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", -1), EBB_FLOAT("epsilon", 1e-5F),
                                  EBB_INT("stash_type", EBB_FLOAT32))},
    {EBB_OP("RMSNormalization", "FG", 2, "G", infer_rms_normalization), .tile = tile_rows,
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", -1), EBB_FLOAT("epsilon", 1e-5F),
                                  EBB_INT("stash_type", EBB_FLOAT32))},
    {EBB_OP("InstanceNormalization", "FFF", 3, "F", infer_group_normalization),
     .tile = ebb_tile_batch, .attributes = EBB_ATTRIBUTES(EBB_FLOAT("epsilon", 1e-5F))},
    {EBB_OP("GroupNormalization", "FFF", 3, "F", infer_group_normalization), .tile = ebb_tile_batch,
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("num_groups", INT), EBB_FLOAT("epsilon", 1e-5F),
                                  EBB_INT("stash_type", EBB_FLOAT32))},
    {EBB_OP("LpNormalization", "F", 1, "F", infer_lp_normalization), .tile = ebb_tile_beside_axis,
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", -1), EBB_INT("p", 2))},
    {EBB_OP("LRN", "F", 1, "F", infer_local_response), .tile = ebb_tile_beside_channels,
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("size", INT), EBB_FLOAT("alpha", 1e-4F),
                                  EBB_FLOAT("beta", 0.75F), EBB_FLOAT("bias", 1.0F))},
    {EBB_OP("Softmax", "F", 1, "F", ebb_infer_along_axis), .tile = ebb_tile_beside_axis,
     .attributes = softmax_attributes},
    {EBB_OP("LogSoftmax", "F", 1, "F", ebb_infer_along_axis), .tile = ebb_tile_beside_axis,
     .attributes = softmax_attributes},
    {0},
};
