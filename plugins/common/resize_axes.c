#include "plugins/common/resize_axes.h"

#include <math.h>

#include "plugins/common/half.h"
#include "plugins/common/strides.h"

enum { DATA, ROI, SCALES, SIZES };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CROP, TF_HALF_PIXEL };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

/* Each is in the order of its constants. */
static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
static const char *const coordinate_modes[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",   "align_corners",
    "asymmetric", "tf_crop_and_resize",   "tf_half_pixel_for_nn", NULL};
static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil",
                                        NULL};
static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};

static int choice(const ebb_step *step, const char *name, const char *const *choices) {
    int place = 0;
    while (choices[place] && strcmp(choices[place], ebb_op_string(step->op, name)) != 0) {
        place++;
    }
    return choices[place] ? place : 0;
}

static int64_t length(const ebb_operand *operand) {
    return operand ? ebb_operand_elements(operand) : 0;
}

static double real_at(const ebb_operand *operand, int64_t index) {
    switch (operand->dtype) {
    case EBB_INT64:
        return (double)((const int64_t *)operand->data)[index];
    case EBB_FLOAT64:
        return ((const double *)operand->data)[index];
    case EBB_FLOAT16:
        return ebb_from_float16(((const uint16_t *)operand->data)[index]);
    case EBB_BFLOAT16:
        return ebb_from_bfloat16(((const uint16_t *)operand->data)[index]);
    default:
        return ((const float *)operand->data)[index];
    }
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    value = value < low ? low : value;
    return value > high ? high : value;
}

void ebb_resize_describe(const ebb_step *step, ebb_resize *out_resize) {
    *out_resize = (ebb_resize){
        .coordinates = choice(step, "coordinate_transformation_mode", coordinate_modes),
        .rounding = choice(step, "nearest_mode", roundings),
        .radius = choice(step, "mode", modes),
        .antialias = ebb_op_int(step->op, "antialias") != 0,
        .exclude_outside = ebb_op_int(step->op, "exclude_outside") != 0,
        .cubic_a = ebb_op_float(step->op, "cubic_coeff_a"),
    };
    for (int32_t axis = 0; axis < step->inputs[DATA]->rank; axis++) {
        out_resize->axes[axis] = (ebb_resize_axis){.inputs = ebb_extent(step->inputs[DATA], axis),
                                                   .outputs = ebb_extent(step->outputs[0], axis),
                                                   .scale = 1,
                                                   .roi_end = 1};
    }
}

void ebb_resize_read_inputs(const ebb_step *step, ebb_resize *resize) {
    int32_t rank = step->inputs[DATA]->rank;
    const ebb_attribute *listed = ebb_op_attribute(step->op, "axes");
    bool by_sizes = length(step->inputs[SIZES]) > 0;
    const ebb_operand *given = step->inputs[by_sizes ? SIZES : SCALES];
    int policy = by_sizes ? choice(step, "keep_aspect_ratio_policy", policies) : STRETCH;
    int64_t count = length(given);

    ebb_resize_axis *axes[EBB_MAX_RANK];
    double least_scale = INFINITY;
    double most_scale = 0;
    for (int64_t i = 0; i < count; i++) {
        axes[i] = &resize->axes[listed && listed->count ? (listed->ints[i] + rank) % rank : i];
        axes[i]->scale = real_at(given, i) / (by_sizes ? (double)axes[i]->inputs : 1);
        least_scale = fmin(least_scale, axes[i]->scale);
        most_scale = fmax(most_scale, axes[i]->scale);
        if (resize->coordinates == CROP) {
            axes[i]->roi_begin = real_at(step->inputs[ROI], i);
            axes[i]->roi_end = real_at(step->inputs[ROI], count + i);
        }
    }
    for (int64_t i = 0; i < count && policy != STRETCH; i++) {
        axes[i]->scale = policy == NOT_LARGER ? least_scale : most_scale;
    }
    for (ebb_resize_axis *axis = resize->axes; axis < resize->axes + rank; axis++) {
        axis->unchanged = axis->scale == 1 && axis->roi_begin == 0 && axis->roi_end == 1;
    }
}

/* Frameworks work with scales in single precision, which makes 10 x 0.7 a whole number and decides
 * ties between two nearest inputs. So does this, as long as it can tell positions apart. */
static double coarse(const ebb_resize_axis *axis, double value) {
    return axis->inputs < 1 << 22 && axis->outputs < 1 << 22 ? (float)value : value;
}

static double unscale(const ebb_resize *resize, const ebb_resize_axis *axis, double position) {
    bool is_nearest = resize->radius == 0;
    return is_nearest ? coarse(axis, position / coarse(axis, axis->scale)) : position / axis->scale;
}

/* Where an output lies among the inputs, or NaN if it takes the extrapolation value. */
static double coordinate(const ebb_resize *resize, const ebb_resize_axis *axis, int64_t output) {
    double position = (double)output;
    double inputs = (double)axis->inputs;
    double width = coarse(axis, axis->scale * inputs); /* of the output; it may be fractional */
    double last = inputs - 1;
    double spread = axis->outputs > 1 ? position * last / (width - 1) : 0;
    double centred = unscale(resize, axis, position + 0.5) - 0.5;
    switch (resize->coordinates) {
    case SYMMETRIC:
        return centred + inputs / 2 * (1 - (double)axis->outputs / width);
    case PYTORCH:
        return axis->outputs > 1 ? centred : 0;
    case ALIGN_CORNERS:
        return spread;
    case ASYMMETRIC:
        return unscale(resize, axis, position);
    case TF_HALF_PIXEL:
        return centred + 0.5;
    case CROP: {
        double within = axis->outputs > 1 ? spread : last / 2;
        double cropped = axis->roi_begin * last + within * (axis->roi_end - axis->roi_begin);
        return cropped >= 0 && cropped <= last ? cropped : NAN;
    }
    default:
        return centred;
    }
}

int64_t ebb_resize_nearest(const ebb_resize *resize, int32_t axis, int64_t output) {
    const ebb_resize_axis *along = &resize->axes[axis];
    if (along->unchanged) {
        return output;
    }
    double x = coordinate(resize, along, output);
    if (isnan(x)) {
        return -1;
    }
    double nearest = resize->rounding == PREFER_FLOOR  ? ceil(x - 0.5)
                     : resize->rounding == PREFER_CEIL ? floor(x + 0.5)
                     : resize->rounding == FLOOR       ? floor(x)
                                                       : ceil(x);
    return clamp((int64_t)nearest, 0, along->inputs - 1);
}

/* Antialiasing widens the filter by the inverse of a scale below 1. The dims alone give a bound,
 * since the output's was rounded by half an element at most. */
static double most_widening(const ebb_resize *resize, const ebb_resize_axis *axis) {
    double inverse = (double)axis->inputs / fmax((double)axis->outputs - 0.5, 0.5);
    return resize->antialias ? fmax(inverse, 1) : 1;
}

int64_t ebb_resize_most_taps(const ebb_resize *resize, int32_t axis) {
    const ebb_resize_axis *along = &resize->axes[axis];
    return clamp(2 * (int64_t)ceil(resize->radius * most_widening(resize, along)), 0,
                 along->inputs);
}

double ebb_resize_filter(int radius, double a, double distance) {
    if (distance >= radius) {
        return 0;
    }
    if (radius == 1) {
        return 1 - distance;
    }
    return distance < 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                        : a * (distance - 1) * (distance - 2) * (distance - 2);
}

/* Drops taps of no weight from both ends, since 0 times an infinite input would be NaN. */
static ebb_tap_range trim(ebb_tap_range taps, double *weights) {
    while (taps.count > 1 && weights[taps.count - 1] == 0) {
        taps.count--;
    }
    int64_t skipped = 0;
    while (skipped + 1 < taps.count && weights[skipped] == 0) {
        skipped++;
    }
    memmove(weights, weights + skipped, (taps.count - skipped) * sizeof *weights);
    return (ebb_tap_range){taps.first + skipped, taps.count - skipped};
}

ebb_tap_range ebb_resize_taps(const ebb_resize *resize, int32_t axis, int64_t output,
                              double *out_weights) {
    const ebb_resize_axis *along = &resize->axes[axis];
    if (along->unchanged) {
        out_weights[0] = 1;
        return (ebb_tap_range){output, 1};
    }
    double x = coordinate(resize, along, output);
    if (isnan(x)) {
        return (ebb_tap_range){0, 0};
    }
    double widening = fmin(fmax(1 / along->scale, 1), most_widening(resize, along));
    int64_t reach = (int64_t)ceil(resize->radius * widening);
    int64_t low = (int64_t)floor(x) - reach + 1;
    int64_t high = (int64_t)floor(x) + reach;
    int64_t last = along->inputs - 1;
    ebb_tap_range taps = {.first = clamp(low, 0, last)};
    taps.count = clamp(high, 0, last) - taps.first + 1;

    memset(out_weights, 0, taps.count * sizeof *out_weights);
    double total = 0;
    for (int64_t input = low; input <= high; input++) {
        int64_t inside = clamp(input, 0, last); /* the edges repeat */
        if (inside == input || !resize->exclude_outside) {
            double weight = ebb_resize_filter(resize->radius, resize->cubic_a,
                                              fabs((double)input - x) / widening);
            out_weights[inside - taps.first] += weight;
            total += weight;
        }
    }
    for (int64_t i = 0; i < taps.count && total != 0; i++) {
        out_weights[i] /= total;
    }
    return trim(taps, out_weights);
}
