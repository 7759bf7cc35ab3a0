/* GridSample, SampleAxis and AffineGrid. Coordinates run from -1 to 1, with the last axis first. */
#include <math.h>

#include "plugins/common/resize_axes.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/sampler.h"

/* ---- GridSample ---- */

enum { ZEROS, BORDER, REFLECTION };
static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
static const char *const modes[] = {"nearest", "linear", "cubic", NULL}; /* by radius */

typedef struct sampling {
    const ebb_operand *image;
    const ebb_operand *grid;
    const ebb_operand *output;
    int radius;
    int padding;
    int32_t axis; /* SampleAxis's */
    bool align_corners;
    int64_t image_strides[EBB_MAX_RANK];
    int64_t output_strides[EBB_MAX_RANK];
} sampling;

/* Single precision decides ties between two nearest pixels, as it does in Resize. */
static double in_pixels(const sampling *job, double coordinate, int64_t size) {
    double span = (double)(job->align_corners ? size - 1 : size);
    bool coarse = job->radius == 0 && job->grid->dtype != EBB_FLOAT64 && size < 1 << 22;
    double doubled = coarse ? (float)(coordinate + 1) * (float)span : (coordinate + 1) * span;
    return job->align_corners ? doubled / 2 : (doubled - 1) / 2;
}

/* The pixels from one reflection to the next. */
static int64_t mirror_length(const sampling *job, int64_t size) {
    return job->align_corners ? ebb_max(size - 1, 1) : size;
}

/* An equivalent point that is near the image, or NaN if there is none. As in PyTorch, `border`
 * repeats pixels and does not move the point, which ONNX's reference does; they differ for cubic.
 */
static double bring_near(const sampling *job, double point, int64_t size) {
    if (job->padding == REFLECTION) {
        return fmod(point, 2 * (double)mirror_length(job, size));
    }
    double last = (double)(size - 1);
    if (point < -job->radius || point > last + job->radius) {
        return job->padding == ZEROS ? NAN : point < 0 ? 0 : last;
    }
    return point;
}

/* The pixel that stands for one which may be in the padding, or -1. */
static int64_t pixel_for(const sampling *job, int64_t pixel, int64_t size) {
    if (pixel >= 0 && pixel < size) {
        return pixel;
    }
    if (job->padding == REFLECTION) {
        int64_t period = 2 * mirror_length(job, size);
        pixel = ref_wrap(pixel, period);
        pixel = ebb_min(pixel, period - pixel - !job->align_corners);
    }
    return job->padding == ZEROS ? -1 : ebb_clamp(pixel, 0, size - 1);
}

static ref_neighbours neighbours_of(const sampling *job, int32_t axis, double coordinate) {
    int64_t size = job->image->dims[axis];
    double point = in_pixels(job, coordinate, size);
    point = size > 0 ? bring_near(job, job->radius ? point : rint(point), size) : NAN;
    ref_neighbours result = {0};
    if (isnan(point)) {
        return result;
    }
    int64_t last = (int64_t)floor(point) + job->radius;
    for (int64_t at = last - ebb_max(2 * job->radius - 1, 0); at <= last; at++) {
        int64_t pixel = pixel_for(job, at, size);
        if (pixel >= 0) {
            double distance = fabs((double)at - point);
            ref_add_neighbour(&result, pixel * job->image_strides[axis],
                              job->radius ? ebb_resize_filter(job->radius, -0.75, distance) : 1);
        }
    }
    return result;
}

/* Copying keeps every bit of a 64-bit integer. */
static void copy_nearest(ref_span to, ref_span from, int64_t count, const ref_neighbours *axes,
                         int32_t rank) {
    for (int32_t axis = 0; axis < rank; axis++) {
        if (axes[axis].count == 0) {
            ref_fill(to, 0, count);
            return;
        }
        from = ref_shift(from, axes[axis].offsets[0]);
    }
    ref_convert(to, from, count);
}

static void blend(ref_span to, ref_span from, int64_t count, const ref_neighbours *axes,
                  int32_t rank) {
    for (int64_t first = 0; first < count; first += REF_BLOCK) {
        int64_t part = ebb_min(REF_BLOCK, count - first);
        double sums[REF_BLOCK];
        memset(sums, 0, part * sizeof *sums);
        ref_sample(sums, ref_shift(from, first * from.stride), part, axes, rank, 1);
        ref_store_reals(ref_shift(to, first * to.stride), sums, part);
    }
}

static void sample_points(void *argument, int64_t begin, int64_t end) {
    const sampling *job = argument;
    int32_t rank = job->image->rank - 2;
    int64_t points = ebb_dims_product(job->output, 2, job->output->rank);
    const int64_t *strides = job->output_strides;
    for (int64_t item = begin; item < end; item++) {
        double coordinates[EBB_MAX_SPATIAL_RANK];
        ref_neighbours axes[EBB_MAX_SPATIAL_RANK];
        ref_load_reals(coordinates, ref_span_of(job->grid, item * rank, 1), rank);
        for (int32_t i = 0; i < rank; i++) {
            axes[i] = neighbours_of(job, 2 + i, coordinates[rank - 1 - i]);
        }
        int64_t image = item / points;
        int64_t offset = image * strides[0] + item % points * strides[rank + 1];
        (job->radius ? blend : copy_nearest)(
            ref_span_of(job->output, offset, strides[1]),
            ref_span_of(job->image, image * job->image_strides[0], job->image_strides[1]),
            job->output->dims[1], axes, rank);
    }
}

static sampling sampling_of(const ebb_step *step) {
    sampling job = {.image = step->inputs[0],
                    .grid = step->inputs[1],
                    .output = step->outputs[0],
                    .radius = ebb_choice(step, "mode", modes),
                    .padding = ebb_choice(step, "padding_mode", paddings),
                    .align_corners = ebb_op_int(step->op, "align_corners") != 0};
    ebb_strides(job.image, job.image_strides);
    ebb_strides(job.output, job.output_strides);
    return job;
}

static ebb_status run_grid_sample(const ebb_step *step, ebb_error *error) {
    (void)error;
    sampling job = sampling_of(step);
    int64_t channels = job.output->dims[1];
    ref_parallel(step, ebb_operand_elements(job.output) / channels, 32 + 4 * channels,
                 sample_points, &job);
    return EBB_OK;
}

/* ---- SampleAxis ---- */

/* An item is one position on the axis, with all that lies inside it. */
static void sample_positions(void *argument, int64_t begin, int64_t end) {
    const sampling *job = argument;
    const ref_split from = ref_split_at(job->image, job->axis);
    int64_t points = job->grid->dims[1];
    int64_t lines_per_image = from.before / job->image->dims[0];
    for (int64_t item = begin; item < end; item++) {
        int64_t line = item / points;
        double coordinate = ref_real_at(job->grid, line / lines_per_image * points + item % points);
        const ref_neighbours along = neighbours_of(job, job->axis, coordinate);
        (job->radius ? blend : copy_nearest)(
            ref_span_of(job->output, item * from.after, 1),
            ref_span_of(job->image, line * from.length * from.after, 1), from.after, &along, 1);
    }
}

static ebb_status run_sample_axis(const ebb_step *step, ebb_error *error) {
    (void)error;
    sampling job = sampling_of(step);
    job.axis = ebb_axis_attribute(step);
    const ref_split to = ref_split_at(job.output, job.axis);
    ref_parallel(step, to.before * to.length, 2 * to.after, sample_positions, &job);
    return EBB_OK;
}

/* ---- AffineGrid ---- */

static double centre_of(int64_t pixel, int64_t size, bool align_corners) {
    double from_middle = (double)(2 * pixel + 1 - size);
    return from_middle / (double)(align_corners ? ebb_max(size - 1, 1) : size);
}

static void transform_points(void *argument, int64_t begin, int64_t end) {
    const ebb_step *step = argument;
    const ebb_operand *grid = step->outputs[0];
    int64_t rank = grid->rank - 2;
    bool align_corners = ebb_op_int(step->op, "align_corners") != 0;
    for (int64_t item = begin; item < end; item++) {
        double point[EBB_MAX_SPATIAL_RANK];
        int64_t rest = item;
        for (int64_t i = 0; i < rank; rest /= grid->dims[rank - i], i++) {
            point[i] = centre_of(rest % grid->dims[rank - i], grid->dims[rank - i], align_corners);
        }
        double moved[EBB_MAX_SPATIAL_RANK];
        for (int64_t i = 0; i < rank; i++) {
            double row[EBB_MAX_SPATIAL_RANK + 1];
            ref_load_reals(row, ref_span_of(step->inputs[0], (rest * rank + i) * (rank + 1), 1),
                           rank + 1);
            moved[i] = row[rank];
            for (int64_t j = 0; j < rank; j++) {
                moved[i] += row[j] * point[j];
            }
        }
        ref_store_reals(ref_span_of(grid, item * rank, 1), moved, rank);
    }
}

static ebb_status run_affine_grid(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *grid = step->outputs[0];
    ref_parallel(step, ebb_dims_product(grid, 0, grid->rank - 1), 32, transform_points,
                 (void *)step);
    return EBB_OK;
}

const ebb_kernel ref_grid_kernels[] = {
    {.op = "AffineGrid", .run = run_affine_grid},
    {.op = "GridSample", .run = run_grid_sample, .layouts = EBB_ANY_LAYOUT},
    {.domain = "ebb", .op = "SampleAxis", .run = run_sample_axis},
    {0},
};
