/* Resampling to a new size. */
#include <inttypes.h>
#include <math.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

enum { DATA, ROI, SCALES, SIZES };

/* Older opsets leave an input out by giving an empty one, so at load it may be in doubt. */
static bool is_left_out(const ebb_tensor *input) {
    return !input || ebb_shape_elements(&input->shape) == 0;
}

static bool is_given(const ebb_tensor *input) {
    return input && ebb_shape_elements(&input->shape) > 0;
}

static ebb_status round_down(double size, int64_t *out_dim, ebb_error *error) {
    if (!(size <= (double)EBB_MAX_DIM)) {
        return EBB_REFUSE(error, "the result is too large: an axis would have size %g", size);
    }
    *out_dim = (int64_t)size;
    return EBB_OK;
}

static ebb_status scale_dim(const ebb_inference *inference, float scale, int64_t *dim,
                            ebb_error *error) {
    if (!(scale > 0.0F && scale <= (float)EBB_MAX_DIM)) {
        return EBB_REFUSE(error, "a scale must be above 0 and at most %" PRId64 ", not %g",
                          EBB_MAX_DIM, (double)scale);
    }
    if (scale == floorf(scale)) {
        return ebb_map_dim(inference, *dim, (int64_t)scale, 0, 1, dim, error);
    }
    if (*dim < 0) {
        *dim = EBB_UNKNOWN;
        return EBB_OK;
    }
    /* In single precision, as in ONNX Runtime: 10 scaled by 0.7 is 7, where a double gives 6. */
    const float size = (float)*dim * scale;
    return round_down(size, dim, error);
}

static ebb_status resize_by_scales(const ebb_inference *inference, const ebb_list *axes,
                                   ebb_shape *shape, ebb_error *error) {
    const ebb_tensor *scales = inference->inputs[SCALES];
    EBB_TRY(ebb_require_vector(inference, SCALES, "scales", axes->count, error));
    if (!scales->data) {
        ebb_forget_axes(shape, axes);
        return EBB_OK;
    }
    for (int32_t i = 0; i < axes->count; i++) {
        const float scale = (float)ebb_tensor_double_at(scales, i);
        EBB_TRY(scale_dim(inference, scale, &shape->dims[axes->values[i]], error));
    }
    return EBB_OK;
}

/* Scales all of `axes` alike, by the least or the greatest ratio that `sizes` ask for. */
static ebb_status keep_aspect_ratio(const ebb_list *axes, const ebb_list *sizes, bool not_larger,
                                    ebb_shape *shape, ebb_error *error) {
    double scale = not_larger ? HUGE_VAL : 0.0;
    for (int32_t i = 0; i < axes->count; i++) {
        const int64_t dim = shape->dims[axes->values[i]];
        if (dim < 0) {
            ebb_forget_axes(shape, axes);
            return EBB_OK;
        }
        if (dim == 0) {
            return EBB_REFUSE(error, "shape %s has no aspect ratio to keep",
                              ebb_shape_text(shape).text);
        }
        const double ratio = (double)sizes->values[i] / (double)dim;
        scale = not_larger ? fmin(scale, ratio) : fmax(scale, ratio);
    }
    for (int32_t i = 0; i < axes->count; i++) {
        int64_t *dim = &shape->dims[axes->values[i]];
        EBB_TRY(round_down(scale * (double)*dim + 0.5, dim, error));
    }
    return EBB_OK;
}

static ebb_status resize_to_sizes(const ebb_inference *inference, const ebb_list *axes,
                                  ebb_shape *shape, ebb_error *error) {
    ebb_list sizes;
    EBB_TRY(ebb_require_vector(inference, SIZES, "sizes", axes->count, error));
    EBB_TRY(ebb_read_input_list(inference, SIZES, "sizes", &sizes, error));
    EBB_TRY(ebb_require_range(&sizes, 0, EBB_MAX_DIM, error));
    const char *policy = ebb_op_string(inference->op, "keep_aspect_ratio_policy");
    if (sizes.known && strcmp(policy, "stretch") != 0) {
        return keep_aspect_ratio(axes, &sizes, strcmp(policy, "not_larger") == 0, shape, error);
    }
    for (int32_t i = 0; i < axes->count; i++) {
        shape->dims[axes->values[i]] = sizes.values[i];
    }
    return EBB_OK;
}

/* Other modes ignore the region, and exporters put anything there. */
static ebb_status check_region(const ebb_inference *inference, const ebb_list *axes,
                               ebb_error *error) {
    const char *mode = ebb_op_string(inference->op, "coordinate_transformation_mode");
    if (strcmp(mode, "tf_crop_and_resize") != 0) {
        return EBB_OK;
    }
    if (!inference->inputs[ROI]) {
        return EBB_REFUSE(error, "tf_crop_and_resize needs the roi input");
    }
    return ebb_require_vector(inference, ROI, "roi", 2 * (int64_t)axes->count, error);
}

static ebb_status infer_resize(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, DATA);
    const ebb_tensor *scales = inference->inputs[SCALES];
    const ebb_tensor *sizes = inference->inputs[SIZES];
    ebb_list axes;
    EBB_TRY(ebb_read_attribute_list(inference, "axes", &axes, error));
    ebb_default_axes(&axes, input->rank);
    EBB_TRY(ebb_resolve_axes(&axes, input->rank, error));
    EBB_TRY(check_region(inference, &axes, error));
    if ((is_given(scales) && is_given(sizes)) || (is_left_out(scales) && is_left_out(sizes))) {
        return EBB_REFUSE(error, "exactly one of scales and sizes must be given");
    }

    ebb_shape *output = ebb_output_shape(inference);
    *output = *input;
    if (is_given(scales) || is_left_out(sizes)) {
        EBB_TRY(resize_by_scales(inference, &axes, output, error));
    } else {
        EBB_TRY(resize_to_sizes(inference, &axes, output, error));
    }
    if (ebb_shape_elements(input) == 0 && ebb_shape_elements(output) > 0) {
        return EBB_REFUSE(error, "an empty input, of shape %s, cannot be resized to %s",
                          ebb_shape_text(input).text, ebb_shape_text(output).text);
    }
    return EBB_OK;
}

static bool is_unchanged(const ebb_inference *whole, int32_t axis) {
    const ebb_attribute *axes = ebb_op_attribute(whole->op, "axes");
    const int32_t rank = ebb_output_shape(whole)->rank;
    int64_t place = axes && axes->count ? axes->count - 1 : axis;
    while (axes && axes->count && place >= 0 && (axes->ints[place] + rank) % rank != axis) {
        place--;
    }
    if (place < 0 || is_given(whole->inputs[SCALES])) {
        return place < 0 || ebb_tensor_double_at(whole->inputs[SCALES], place) == 1;
    }
    return ebb_output_shape(whole)->dims[axis] == ebb_input_shape(whole, DATA)->dims[axis] &&
           strcmp(ebb_op_string(whole->op, "keep_aspect_ratio_policy"), "stretch") == 0;
}

/* In each mode of coordinates an output lies within one input and three outputs of where the ratio
 * of the two sizes puts it. That bound spares the core the kernels' arithmetic. A length that was
 * scaled in single precision may be off by 2^-23 of itself besides. */
static ebb_cut tile_resize(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    if (strcmp(ebb_op_string(whole->op, "coordinate_transformation_mode"), "tf_crop_and_resize") ==
        0) {
        return EBB_NO_CUT;
    }
    out_inputs[DATA] = output;
    if (is_unchanged(whole, output.axis)) {
        return is_given(whole->inputs[SCALES]) ? EBB_CUT : EBB_CUT_BY_ORIGIN;
    }
    const int64_t size = ebb_input_shape(whole, DATA)->dims[output.axis];
    const double ratio = (double)size / (double)ebb_output_shape(whole)->dims[output.axis];
    const char *mode = ebb_op_string(whole->op, "mode");
    const double radius = strcmp(mode, "nearest") == 0 ? 0 : strcmp(mode, "linear") == 0 ? 1 : 2;
    const double widening = ebb_op_int(whole->op, "antialias") ? fmax(2 * ratio, 1) : 1;
    const double margin =
        1 + ceil(3 * ratio) + ceil(radius * widening) + floor(ldexp((double)size, -22));
    out_inputs[DATA].begin = (int64_t)fmax(floor((double)output.begin * ratio) - margin, 0);
    out_inputs[DATA].end = (int64_t)fmin(ceil((double)output.end * ratio) + margin, (double)size);
    return EBB_CUT_BY_ORIGIN;
}

static const ebb_attribute_rule resize_attributes[] = {
    EBB_INT("antialias", 0),
    EBB_MAY_HAVE("axes", INTS),
    EBB_CHOICE("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
               "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
               "tf_half_pixel_for_nn"),
    EBB_FLOAT("cubic_coeff_a", -0.75F),
    EBB_INT("exclude_outside", 0),
    EBB_FLOAT("extrapolation_value", 0.0F),
    EBB_CHOICE("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller"),
    EBB_CHOICE("mode", "nearest", "linear", "cubic"),
    EBB_CHOICE("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    {0},
};

const ebb_schema ebb_resize_schemas[] = {
    {EBB_OP("Resize", "TFfl", 1, "T", infer_resize), .tile = tile_resize,
     .host_inputs = EBB_INPUT(SCALES) | EBB_INPUT(SIZES), .layout_inputs = EBB_INPUT(DATA),
     .attributes = resize_attributes},
    {0},
};
