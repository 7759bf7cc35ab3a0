#include "plugins/ref/resize_axes.h"

#include <math.h>

#include "plugins/ref/values.h"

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

void ref_resize_describe(const ebb_step *step, ref_resize *out_resize) {
    *out_resize = (ref_resize){
        .coordinates = ref_choice(step, "coordinate_transformation_mode", coordinate_modes),
        .rounding = ref_choice(step, "nearest_mode", roundings),
        .radius = ref_choice(step, "mode", modes),
        .antialias = ebb_op_int(step->op, "antialias") != 0,
        .exclude_outside = ebb_op_int(step->op, "exclude_outside") != 0,
        .cubic_a = ebb_op_float(step->op, "cubic_coeff_a"),
    };
    for (int32_t axis = 0; axis < step->inputs[DATA]->rank; axis++) {
        out_resize->axes[axis] = (ref_resize_axis){.inputs = ref_extent(step->inputs[DATA], axis),
                                                   .outputs = ref_extent(step->outputs[0], axis),
                                                   .scale = 1,
                                                   .roi_end = 1};
    }
}

void ref_resize_read_inputs(const ebb_step *step, ref_resize *resize) {
    int32_t rank = step->inputs[DATA]->rank;
    const ebb_attribute *listed = ebb_op_attribute(step->op, "axes");
    bool by_sizes = ref_length(ref_input(step, SIZES)) > 0;
    const ebb_operand *given = ref_input(step, by_sizes ? SIZES : SCALES);
    int policy = by_sizes ? ref_choice(step, "keep_aspect_ratio_policy", policies) : STRETCH;
    int64_t count = ref_length(given);

    ref_resize_axis *axes[EBB_MAX_RANK];
    double least_scale = INFINITY;
    double most_scale = 0;
    for (int64_t i = 0; i < count; i++) {
        axes[i] = &resize->axes[listed && listed->count ? ref_from_end(listed->ints[i], rank) : i];
        axes[i]->scale = ref_real_at(given, i) / (by_sizes ? (double)axes[i]->inputs : 1);
        least_scale = fmin(least_scale, axes[i]->scale);
        most_scale = fmax(most_scale, axes[i]->scale);
        if (resize->coordinates == CROP) {
            axes[i]->roi_begin = ref_real_at(step->inputs[ROI], i);
            axes[i]->roi_end = ref_real_at(step->inputs[ROI], count + i);
        }
    }
    for (int64_t i = 0; i < count && policy != STRETCH; i++) {
        axes[i]->scale = policy == NOT_LARGER ? least_scale : most_scale;
    }
    for (ref_resize_axis *axis = resize->axes; axis < resize->axes + rank; axis++) {
        axis->unchanged = axis->scale == 1 && axis->roi_begin == 0 && axis->roi_end == 1;
    }
}

/* Frameworks work with scales in single precision, which makes 10 x 0.7 a whole number and decides
 * ties between two nearest inputs. So does this, as long as it can tell positions apart. */
static double coarse(const ref_resize_axis *axis, double value) {
    return ref_max(axis->inputs, axis->outputs) < 1 << 22 ? (float)value : value;
}

static double unscale(const ref_resize *resize, const ref_resize_axis *axis, double position) {
    bool is_nearest = resize->radius == 0;
    return is_nearest ? coarse(axis, position / coarse(axis, axis->scale)) : position / axis->scale;
}

/* Where an output lies among the inputs, or NaN if it takes the extrapolation value. */
static double coordinate(const ref_resize *resize, const ref_resize_axis *axis, int64_t output) {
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

int64_t ref_resize_nearest(const ref_resize *resize, int32_t axis, int64_t output) {
    const ref_resize_axis *along = &resize->axes[axis];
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
    return ref_clamp((int64_t)nearest, 0, along->inputs - 1);
}

/* Antialiasing widens the filter by the inverse of a scale below 1. The dims alone give a bound,
 * since the output's was rounded by half an element at most. */
static double most_widening(const ref_resize *resize, const ref_resize_axis *axis) {
    double inverse = (double)axis->inputs / fmax((double)axis->outputs - 0.5, 0.5);
    return resize->antialias ? fmax(inverse, 1) : 1;
}

int64_t ref_resize_most_taps(const ref_resize *resize, int32_t axis) {
    const ref_resize_axis *along = &resize->axes[axis];
    return ref_min(along->inputs, 2 * (int64_t)ceil(resize->radius * most_widening(resize, along)));
}

double ref_resize_filter(int radius, double a, double distance) {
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
static ref_taps trim(ref_taps taps, double *weights) {
    while (taps.count > 1 && weights[taps.count - 1] == 0) {
        taps.count--;
    }
    int64_t skipped = 0;
    while (skipped + 1 < taps.count && weights[skipped] == 0) {
        skipped++;
    }
    memmove(weights, weights + skipped, (taps.count - skipped) * sizeof *weights);
    return (ref_taps){taps.first + skipped, taps.count - skipped};
}

ref_taps ref_resize_taps(const ref_resize *resize, int32_t axis, int64_t output,
                         double *out_weights) {
    const ref_resize_axis *along = &resize->axes[axis];
    if (along->unchanged) {
        out_weights[0] = 1;
        return (ref_taps){output, 1};
    }
    double x = coordinate(resize, along, output);
    if (isnan(x)) {
        return (ref_taps){0, 0};
    }
    double widening = fmin(fmax(1 / along->scale, 1), most_widening(resize, along));
    int64_t reach = (int64_t)ceil(resize->radius * widening);
    int64_t low = (int64_t)floor(x) - reach + 1;
    int64_t high = (int64_t)floor(x) + reach;
    int64_t last = along->inputs - 1;
    ref_taps taps = {.first = ref_clamp(low, 0, last)};
    taps.count = ref_clamp(high, 0, last) - taps.first + 1;

    memset(out_weights, 0, taps.count * sizeof *out_weights);
    double total = 0;
    for (int64_t input = low; input <= high; input++) {
        int64_t inside = ref_clamp(input, 0, last); /* the edges repeat */
        if (inside == input || !resize->exclude_outside) {
            double weight = ref_resize_filter(resize->radius, resize->cubic_a,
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
