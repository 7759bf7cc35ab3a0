/* Convolutions, plain, transposed and fused. */
#include <inttypes.h>

#include "core/graph/ops/epilogue.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"
#include "core/graph/ops/window.h"

/* The weights' axis 0 has the channels of all groups, and axis 1 those of one: the output's and
 * the input's, or the reverse when transposed. */
static ebb_status infer_channels(const ebb_inference *inference, bool transposed,
                                 int64_t *out_channels, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    const ebb_shape *weights = ebb_input_shape(inference, 1);
    EBB_TRY(ebb_require_spatial_input(inference, error));
    EBB_TRY(ebb_require_rank(weights, "the weights", input->rank, input->rank, error));
    const int64_t group = ebb_op_int(inference->op, "group");
    if (group < 1 || group > INT32_MAX) {
        return EBB_REFUSE(error, "group must be from 1 to %d, not %" PRId64, INT32_MAX, group);
    }
    const int64_t outer = weights->dims[0];
    if (outer >= 0 && outer % group != 0) {
        return EBB_REFUSE(error, "weights of shape %s do not divide into %" PRId64 " groups",
                          ebb_shape_text(weights).text, group);
    }
    int64_t inner = 0;
    EBB_TRY(ebb_map_dim(inference, weights->dims[1], group, 0, 1, &inner, error));
    int64_t taken = transposed ? outer : inner;
    if (!ebb_merge_dim(&taken, input->dims[EBB_CHANNEL_AXIS])) {
        return EBB_REFUSE(error,
                          "the input has shape %s, but weights of shape %s with group %" PRId64
                          " take %" PRId64 " channels",
                          ebb_shape_text(input).text, ebb_shape_text(weights).text, group, taken);
    }
    *out_channels = transposed ? inner : outer;
    return EBB_OK;
}

static ebb_status infer_convolution(const ebb_inference *inference, bool transposed,
                                    ebb_error *error) {
    int64_t channels = 0;
    EBB_TRY(infer_channels(inference, transposed, &channels, error));
    const int64_t *kernel = &ebb_input_shape(inference, 1)->dims[EBB_FIRST_SPATIAL_AXIS];
    EBB_TRY(transposed ? ebb_infer_transposed_window(inference, kernel, error)
                       : ebb_infer_convolution_window(inference, kernel, error));
    ebb_output_shape(inference)->dims[EBB_CHANNEL_AXIS] = channels;
    return ebb_check_epilogue(inference, EBB_CHANNEL_AXIS, error);
}

static ebb_status infer_conv(const ebb_inference *inference, ebb_error *error) {
    return infer_convolution(inference, false, error);
}

static ebb_status infer_conv_transpose(const ebb_inference *inference, ebb_error *error) {
    return infer_convolution(inference, true, error);
}

/* Each position of the output has, for each tap and offset group, an offset along each spatial axis
 * and a factor in the mask. */
static ebb_status infer_deform_conv(const ebb_inference *inference, ebb_error *error) {
    enum { OFFSETS = 2, BIAS, MASK };
    int64_t filters = 0;
    EBB_TRY(infer_channels(inference, false, &filters, error));
    const int64_t channels = ebb_input_shape(inference, 0)->dims[EBB_CHANNEL_AXIS];
    const int64_t groups = ebb_op_int(inference->op, "offset_group");
    if (groups < 1 || groups > INT32_MAX || (channels > 0 && channels % groups != 0)) {
        return EBB_REFUSE(error, "the channels do not divide into %" PRId64 " offset groups",
                          groups);
    }
    const int64_t *kernel = &ebb_input_shape(inference, 1)->dims[EBB_FIRST_SPATIAL_AXIS];
    EBB_TRY(ebb_infer_convolution_window(inference, kernel, error));
    ebb_shape *output = ebb_output_shape(inference);
    const int32_t rank = output->rank - EBB_FIRST_SPATIAL_AXIS;
    int64_t *planes = &output->dims[EBB_CHANNEL_AXIS];
    int64_t taps = 0;
    EBB_TRY(ebb_multiply_dims(inference, kernel, rank, 1, &taps, error));
    EBB_TRY(ebb_map_dim(inference, taps, groups * rank, 0, 1, planes, error));
    EBB_TRY(ebb_require_shape(inference, OFFSETS, "offset", output, error));
    EBB_TRY(ebb_map_dim(inference, taps, groups, 0, 1, planes, error));
    EBB_TRY(ebb_require_shape(inference, MASK, "the mask", output, error));
    *planes = filters;
    return ebb_require_vector(inference, BIAS, "the bias", filters, error);
}

/* An offset may reach anywhere in its image. */
static ebb_cut tile_deformed(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                             ebb_window *out_window) {
    (void)out_window;
    enum { OFFSETS = 2, MASK = 4 };
    out_inputs[0] = out_inputs[OFFSETS] = output;
    out_inputs[MASK] = whole->inputs[MASK] ? output : EBB_WHOLE_SPAN;
    return output.axis == 0 ? EBB_CUT : EBB_NO_CUT;
}

#define CONV_ATTRIBUTES                                                                            \
    EBB_WINDOW_ATTRIBUTES, EBB_MAY_HAVE("kernel_shape", INTS), EBB_INT("group", 1)
#define TRANSPOSED_ATTRIBUTES                                                                      \
    CONV_ATTRIBUTES, EBB_MAY_HAVE("output_padding", INTS), EBB_MAY_HAVE("output_shape", INTS)

const ebb_schema ebb_convolution_schemas[] = {
    {EBB_OP("Conv", "FFF", 2, "F", infer_conv), .layout_inputs = EBB_INPUT(0),
     .tile = ebb_tile_window, .attributes = EBB_ATTRIBUTES(CONV_ATTRIBUTES)},
    {EBB_OP("ConvTranspose", "FFF", 2, "F", infer_conv_transpose), .layout_inputs = EBB_INPUT(0),
     .tile = ebb_tile_transposed_window, .attributes = EBB_ATTRIBUTES(TRANSPOSED_ATTRIBUTES)},
    {EBB_OP("FusedConv", "FFFF", 2, "F", infer_conv), .domain = EBB_DOMAIN,
     .layout_inputs = EBB_INPUT(0) | EBB_INPUT(EBB_RESIDUAL_INPUT), .tile = ebb_tile_window,
     .attributes = EBB_ATTRIBUTES(CONV_ATTRIBUTES, EBB_ACTIVATION_ATTRIBUTES)},
    {EBB_OP("FusedConvTranspose", "FFFF", 2, "F", infer_conv_transpose), .domain = EBB_DOMAIN,
     .layout_inputs = EBB_INPUT(0) | EBB_INPUT(EBB_RESIDUAL_INPUT),
     .tile = ebb_tile_transposed_window,
     .attributes = EBB_ATTRIBUTES(TRANSPOSED_ATTRIBUTES, EBB_ACTIVATION_ATTRIBUTES)},
    {EBB_OP("DeformConv", "FFFFF", 3, "F", infer_deform_conv), .tile = tile_deformed,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("dilations", INTS), EBB_INT("group", 1),
                                  EBB_MAY_HAVE("kernel_shape", INTS), EBB_INT("offset_group", 1),
                                  EBB_MAY_HAVE("pads", INTS), EBB_MAY_HAVE("strides", INTS))},
    {0},
};
