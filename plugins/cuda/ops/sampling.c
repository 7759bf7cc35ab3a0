/* Resize and RoiAlign. */
#include "plugins/cuda/op.h"

/* ---- Resize ---- */

enum { DATA, ROI, SCALES, SIZES };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL };

static const char *const coordinate_modes[] = {"half_pixel",
                                               "half_pixel_symmetric",
                                               "pytorch_half_pixel",
                                               "align_corners",
                                               "asymmetric",
                                               "tf_half_pixel_for_nn",
                                               NULL};
static const char *const roundings[] = {[CUDA_ROUND_HALF_DOWN] = "round_prefer_floor",
                                        [CUDA_ROUND_HALF_UP] = "round_prefer_ceil",
                                        [CUDA_ROUND_DOWN] = "floor",
                                        [CUDA_ROUND_UP] = "ceil",
                                        NULL};

static bool has_value(const ebb_step *step, const char *attribute, const char *value) {
    return strcmp(ebb_op_string(step->op, attribute), value) == 0;
}

static int32_t accept_resize(const ebb_step *step) {
    return cuda_accept_real(step) && !has_value(step, "mode", "cubic") &&
           has_value(step, "keep_aspect_ratio_policy", "stretch") &&
           cuda_choice(step, "coordinate_transformation_mode", coordinate_modes) >= 0 &&
           !ebb_op_int(step->op, "antialias");
}

static void read_scales(const ebb_step *step, double *out_scales) {
    const ebb_operand *input = step->inputs[DATA];
    const ebb_attribute *listed = ebb_op_attribute(step->op, "axes");
    const bool by_sizes = cuda_length(step->inputs[SIZES]) > 0;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        out_scales[axis] =
            by_sizes ? (double)ebb_extent(step->outputs[0], axis) / (double)ebb_extent(input, axis)
                     : 1;
    }
    for (int64_t i = 0; !by_sizes && i < cuda_length(step->inputs[SCALES]); i++) {
        out_scales[listed && listed->count ? cuda_from_end(listed->ints[i], input->rank) : i] =
            cuda_real_at(step->inputs[SCALES], i);
    }
}

/* As on the reference backend, single precision decides between two nearest inputs. */
static void set_coordinates(cuda_resized_axis *axis, int32_t mode, double scale, bool is_nearest) {
    const bool is_short = cuda_max(axis->inputs, axis->outputs) < 1 << 22;
    const double inputs = (double)axis->inputs;
    const double width = is_short ? (float)(scale * inputs) : scale * inputs;
    axis->is_coarse = is_nearest && is_short && mode != ALIGN_CORNERS;
    axis->times = 1;
    axis->over = axis->is_coarse ? (float)scale : scale;
    if (axis->outputs == 1 && (mode == PYTORCH || mode == ALIGN_CORNERS)) {
        axis->times = 0;
    } else if (mode == ALIGN_CORNERS) {
        axis->times = inputs - 1;
        axis->over = width - 1;
    } else if (mode != ASYMMETRIC) {
        axis->before = 0.5;
        axis->after = mode == TF_HALF_PIXEL ? 0 : -0.5;
        axis->after += mode == SYMMETRIC ? inputs / 2 * (1 - (double)axis->outputs / width) : 0;
    }
}

static cuda_resize_arguments describe_resize(const ebb_step *step) {
    const ebb_operand *input = step->inputs[DATA];
    const ebb_operand *output = step->outputs[0];
    const bool is_nearest = has_value(step, "mode", "nearest");
    const int32_t mode = cuda_choice(step, "coordinate_transformation_mode", coordinate_modes);
    cuda_resize_arguments job = {
        .to = cuda_data(output),
        .taps = cuda_address_of(step->workspace),
        .from = cuda_tensor_of(input),
        .count = cuda_length(output),
        .rounding = is_nearest ? cuda_choice(step, "nearest_mode", roundings) : CUDA_BLEND,
        .rank = output->rank};
    double scales[EBB_MAX_RANK];
    int64_t strides[EBB_MAX_RANK];
    read_scales(step, scales);
    ebb_strides(input, strides);
    for (int32_t i = 0; i < job.rank; i++) {
        const int32_t axis = ebb_stored_axis(output, job.rank - 1 - i);
        cuda_resized_axis *own = &job.axes[i];
        *own = (cuda_resized_axis){ebb_extent(output, axis), ebb_extent(input, axis), strides[axis],
                                   .first_tap = -1};
        if (scales[axis] != 1) {
            set_coordinates(own, mode, scales[axis], is_nearest);
            own->before += (double)ebb_origin(output, axis);
            own->after -= (double)ebb_origin(input, axis);
            own->first_tap = job.tap_count;
            job.tap_count += output->dims[axis];
            job.resized_axes++;
        }
        own->outputs = output->dims[axis];
        own->inputs = input->dims[axis];
    }
    return job;
}

static ebb_status measure_resize(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes = describe_resize(step).tap_count * sizeof(cuda_tap);
    return EBB_OK;
}

static ebb_status run_resize(const ebb_step *step, ebb_error *error) {
    const cuda_resize_arguments job = describe_resize(step);
    CUDA_TRY(CUDA_LAUNCH(step, tabulate_taps, &job, job.tap_count, 1, error));
    return CUDA_LAUNCH(step, resize, &job, job.count, 1, error);
}

/* ---- RoiAlign. It is never narrowed, since 16 bits cannot hold a region's corners. ---- */

static int32_t accept_regions(const ebb_step *step) {
    return cuda_accept_real(step) && has_value(step, "mode", "avg");
}

static ebb_status run_regions(const ebb_step *step, ebb_error *error) {
    const ebb_operand *image = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    cuda_region_arguments job = {
        .to = cuda_data(output),
        .regions = cuda_data(step->inputs[1]),
        .images = cuda_data(step->inputs[2]),
        .from = cuda_tensor_of(image),
        .channels_last = ebb_is_channels_last(output),
        .half_pixel = has_value(step, "coordinate_transformation_mode", "half_pixel"),
        .sampling_ratio = (int32_t)cuda_max(ebb_op_int(step->op, "sampling_ratio"), 0),
        .scale = ebb_op_float(step->op, "spatial_scale"),
        .faults = cuda_faults(step)};
    memcpy(job.dims, image->dims, sizeof job.dims);
    memcpy(job.result_dims, output->dims, sizeof job.result_dims);
    ebb_strides(image, job.strides);
    return CUDA_LAUNCH(step, align_regions, &job, cuda_length(output), 1, error);
}

const cuda_op cuda_sampling_ops[] = {
    {{.op = "Resize",
      .reads_origins = 1,
      .accept = accept_resize,
      .measure = measure_resize,
      .run = run_resize,
      .layouts = CUDA_ANY_LAYOUT,
      .narrowing = EBB_NARROW_TO_FOLLOW},
     0},
    {{.op = "RoiAlign", .accept = accept_regions, .run = run_regions, .layouts = CUDA_ANY_LAYOUT},
     0},
    {{0}, 0},
};
