/* RoiAlign and MaxRoiPool: each divides a region into bins, and makes one output of each. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/sampler.h"

enum { IMAGE, REGIONS, BATCH_INDICES };

/* One bin of a region, for a block of channels. Pairs are down, then across. */
typedef struct bin {
    double begin[2]; /* of the whole region, scaled to the image */
    double end[2];
    int64_t place[2];
    ref_span channels;
    int64_t channel_count;
} bin;

typedef struct pooling {
    const ebb_step *step;
    void (*pool)(const struct pooling *job, const bin *at, double *values);
    double scale;
    const int64_t *sizes; /* of the image and of the output, down and across */
    const int64_t *bins;
    int64_t strides[4];
    /* RoiAlign's attributes. */
    bool half_pixel;
    bool takes_max;
    int64_t sampling_ratio;
} pooling;

/* ---- RoiAlign ---- */

/* Evenly spaced points along one axis of a bin. Only `visited` of them, from `first`, can be near
 * enough to the image to count, which bounds the work however large the region is. */
typedef struct points {
    double count;
    double first;
    double spacing;
    int64_t visited;
} points;

static points points_along(const pooling *job, const bin *at, int axis) {
    double extent = at->end[axis] - at->begin[axis];
    double length = (job->half_pixel ? extent : fmax(extent, 1)) / (double)job->bins[axis];
    double start = at->begin[axis] - (job->half_pixel ? 0.5 : 0) + (double)at->place[axis] * length;
    if (job->sampling_ratio > 0) {
        double count = (double)job->sampling_ratio;
        return (points){count, start + length / count / 2, length / count, job->sampling_ratio};
    }
    double count = ceilf((float)fmin(length, FLT_MAX)); /* a whole number stays one */
    if (!(count > 0)) {
        return (points){0};
    }
    double spacing = length / count; /* above a half, if there is more than one point */
    double skipped = fmin(fmax(floor((-1 - start) / spacing) - 1, 0), count);
    return (points){count, start + (skipped + 0.5) * spacing, spacing,
                    (int64_t)fmin(count - skipped, 2 * (double)job->sizes[axis] + 8)};
}

/* A point within a pixel of the edge takes the edge's value. */
static ref_neighbours neighbours_of(const pooling *job, int axis, const points *along, int64_t i) {
    double point = along->first + (double)i * along->spacing;
    int64_t last = job->sizes[axis] - 1;
    ref_neighbours result = {0};
    if (point >= -1 && point <= (double)last + 1 && last >= 0) {
        point = fmin(fmax(point, 0), (double)last);
        int64_t low = (int64_t)point;
        ref_add_neighbour(&result, low * job->strides[2 + axis], 1 - (point - (double)low));
        ref_add_neighbour(&result, ebb_min(low + 1, last) * job->strides[2 + axis],
                          point - (double)low);
    }
    return result;
}

static void keep_greatest(double *values, ref_span channels, int64_t count, double weight) {
    double others[REF_BLOCK];
    ref_load_reals(others, channels, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = weight * others[i] > values[i] ? weight * others[i] : values[i];
    }
}

/* As ONNX defines it, the greatest of the weighted pixels, and not of the points that they make. */
static void keep_greatest_term(double *values, const bin *at, const ref_neighbours *axes) {
    for (int32_t y = 0; y < axes[0].count; y++) {
        for (int32_t x = 0; x < axes[1].count; x++) {
            keep_greatest(values, ref_shift(at->channels, axes[0].offsets[y] + axes[1].offsets[x]),
                          at->channel_count, axes[0].weights[y] * axes[1].weights[x]);
        }
    }
}

static void align_bin(const pooling *job, const bin *at, double *values) {
    const points down = points_along(job, at, 0);
    const points across = points_along(job, at, 1);
    double count = down.count * across.count;
    double inside = 0;
    ref_fill(ref_dense(values, EBB_FLOAT64), job->takes_max ? -INFINITY : 0, at->channel_count);
    for (int64_t y = 0; y < down.visited; y++) {
        ref_neighbours axes[2] = {neighbours_of(job, 0, &down, y)};
        for (int64_t x = 0; x < across.visited; x++) {
            axes[1] = neighbours_of(job, 1, &across, x);
            inside += axes[0].count > 0 && axes[1].count > 0;
            if (job->takes_max) {
                keep_greatest_term(values, at, axes);
            } else {
                ref_sample(values, at->channels, at->channel_count, axes, 2, 1 / count);
            }
        }
    }
    if (job->takes_max && (inside == 0 || inside < count)) { /* a point outside is 0 */
        keep_greatest(values, (ref_span){&(double){0}, EBB_FLOAT64, 0}, at->channel_count, 1);
    }
}

/* ---- MaxRoiPool ---- */

/* Where the edge after `bins` bins falls. Single precision decides which pixels a bin has. */
static int64_t pixel_edge(const pooling *job, const bin *at, int axis, int64_t bins,
                          float (*to_whole)(float)) {
    float first = roundf((float)at->begin[axis]);
    float extent = fmaxf(roundf((float)at->end[axis]) - first + 1, 1);
    double edge = (double)first + to_whole((float)bins * (extent / (float)job->bins[axis]));
    return (int64_t)fmin(fmax(edge, 0), (double)job->sizes[axis]);
}

static void max_of_bin(const pooling *job, const bin *at, double *values) {
    int64_t low[2];
    int64_t high[2];
    for (int axis = 0; axis < 2; axis++) {
        low[axis] = pixel_edge(job, at, axis, at->place[axis], floorf);
        high[axis] = pixel_edge(job, at, axis, at->place[axis] + 1, ceilf);
    }
    bool is_empty = high[0] <= low[0] || high[1] <= low[1];
    ref_fill(ref_dense(values, EBB_FLOAT64), is_empty ? 0 : -INFINITY, at->channel_count);
    for (int64_t y = low[0]; y < high[0]; y++) {
        for (int64_t x = low[1]; x < high[1]; x++) {
            keep_greatest(values,
                          ref_shift(at->channels, y * job->strides[2] + x * job->strides[3]),
                          at->channel_count, 1);
        }
    }
}

/* ---- Both ---- */

/* MaxRoiPool has the image's index in the region's row, before the corners. */
static double image_of(const ebb_step *step, int64_t region) {
    const ebb_operand *indices = ebb_input_of(step, BATCH_INDICES);
    return indices ? ref_real_at(indices, region) : ref_real_at(step->inputs[REGIONS], 5 * region);
}

static bin corners_of(const pooling *job, int64_t region) {
    const ebb_operand *regions = job->step->inputs[REGIONS];
    double corners[4]; /* x1, y1, x2, y2 */
    ref_load_reals(corners, ref_span_of(regions, (region + 1) * regions->dims[1] - 4, 1), 4);
    return (bin){.begin = {corners[1] * job->scale, corners[0] * job->scale},
                 .end = {corners[3] * job->scale, corners[2] * job->scale}};
}

static void pool_bins(void *argument, int64_t begin, int64_t end) {
    const pooling *job = argument;
    const ebb_operand *output = job->step->outputs[0];
    int64_t to[4];
    ebb_strides(output, to);
    for (int64_t item = begin; item < end; item++) {
        int64_t region = item / job->bins[1] / job->bins[0];
        int64_t image = (int64_t)image_of(job->step, region) * job->strides[0];
        bin at = corners_of(job, region);
        at.place[0] = item / job->bins[1] % job->bins[0];
        at.place[1] = item % job->bins[1];
        int64_t offset = region * to[0] + at.place[0] * to[2] + at.place[1] * to[3];
        for (int64_t first = 0; first < output->dims[1]; first += REF_BLOCK) {
            double values[REF_BLOCK];
            at.channels = ref_span_of(job->step->inputs[IMAGE], image + first * job->strides[1],
                                      job->strides[1]);
            at.channel_count = ebb_min(REF_BLOCK, output->dims[1] - first);
            job->pool(job, &at, values);
            ref_store_reals(ref_span_of(output, offset + first * to[1], to[1]), values,
                            at.channel_count);
        }
    }
}

static ebb_status check_region(const pooling *job, int64_t region, ebb_error *error) {
    const ebb_step *step = job->step;
    double image = image_of(step, region);
    if (!(image >= 0 && image < (double)step->inputs[IMAGE]->dims[0])) {
        return step->host->fail(error, EBB_ERROR_INPUT,
                                "region %" PRId64 " is in image %g, but the batch has %" PRId64,
                                region, image, step->inputs[IMAGE]->dims[0]);
    }
    const bin at = corners_of(job, region);
    if (!isfinite(at.end[0] - at.begin[0]) || !isfinite(at.end[1] - at.begin[1])) {
        return step->host->fail(error, EBB_ERROR_INPUT,
                                "region %" PRId64 " has a corner that is not finite", region);
    }
    return EBB_OK;
}

static ebb_status pool_regions(const ebb_step *step, pooling job, ebb_error *error) {
    const ebb_operand *output = step->outputs[0];
    job.step = step;
    job.scale = ebb_op_float(step->op, "spatial_scale");
    job.sizes = step->inputs[IMAGE]->dims + 2;
    job.bins = output->dims + 2;
    ebb_strides(step->inputs[IMAGE], job.strides);
    for (int64_t region = 0; region < output->dims[0]; region++) {
        ebb_status status = check_region(&job, region, error);
        if (status != EBB_OK) {
            return status;
        }
    }
    ref_parallel(step, ebb_operand_elements(output) / output->dims[1], 4 * output->dims[1],
                 pool_bins, &job);
    return EBB_OK;
}

static ebb_status run_roi_align(const ebb_step *step, ebb_error *error) {
    const char *coordinates = ebb_op_string(step->op, "coordinate_transformation_mode");
    const pooling job = {.pool = align_bin,
                         .half_pixel = strcmp(coordinates, "half_pixel") == 0,
                         .takes_max = strcmp(ebb_op_string(step->op, "mode"), "max") == 0,
                         .sampling_ratio = ebb_op_int(step->op, "sampling_ratio")};
    return pool_regions(step, job, error);
}

static ebb_status run_max_roi_pool(const ebb_step *step, ebb_error *error) {
    return pool_regions(step, (pooling){.pool = max_of_bin}, error);
}

const ebb_kernel ref_region_kernels[] = {
    {.op = "MaxRoiPool", .run = run_max_roi_pool, .layouts = EBB_ANY_LAYOUT},
    {.op = "RoiAlign", .run = run_roi_align, .layouts = EBB_ANY_LAYOUT},
    {0},
};
