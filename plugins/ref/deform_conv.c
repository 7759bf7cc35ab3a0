/* DeformConv: the same matrix product as a convolution, for each image and group, but with patches
 * that are sampled between the pixels. */
#include <math.h>

#include "plugins/ref/epilogue.h"
#include "plugins/ref/product.h"
#include "plugins/ref/sampler.h"

enum { IMAGE, WEIGHTS, OFFSETS, BIAS, MASK };

typedef struct deformation {
    const ebb_step *step;
    ref_epilogue epilogue;
    int64_t groups;
    int64_t channels; /* inputs and outputs of one group */
    int64_t filters;
    int64_t offset_groups;
    int64_t taps;
    int64_t positions;
    int64_t strides[EBB_MAX_RANK]; /* the image's */
} deformation;

/* The depth counts taps, and channels within them. */
static void read_filters(const void *source, const ref_panel *panel) {
    const deformation *job = source;
    int64_t depth = job->channels * job->taps;
    int64_t filter = panel->batch % job->groups * job->filters + panel->rows.first;
    for (int64_t i = 0; i < panel->columns.count; i++) {
        int64_t column = panel->columns.first + i;
        int64_t offset = column % job->channels * job->taps + column / job->channels;
        ref_span to = ref_shift(panel->span, i);
        to.stride = panel->pitch;
        ref_convert(to, ref_span_of(job->step->inputs[WEIGHTS], filter * depth + offset, depth),
                    panel->rows.count);
    }
}

static ref_neighbours neighbours_of(double point, int64_t size, int64_t stride) {
    ref_neighbours result = {0};
    if (point > -1 && point < (double)size) {
        int64_t low = (int64_t)floor(point);
        for (int64_t pixel = ebb_max(low, 0); pixel <= low + 1 && pixel < size; pixel++) {
            ref_add_neighbour(&result, pixel * stride, 1 - fabs((double)pixel - point));
        }
    }
    return result;
}

/* `field` counts the taps of each offset group of each image. */
static void sample_tap(const deformation *job, int64_t field, int64_t position, ref_span channels,
                       int64_t count, double *values) {
    const ebb_step *step = job->step;
    const ebb_window *window = step->window;
    const ebb_operand *mask = ebb_input_of(step, MASK);
    double offsets[EBB_MAX_SPATIAL_RANK];
    ref_load_reals(offsets,
                   ref_span_of(step->inputs[OFFSETS],
                               field * window->rank * job->positions + position, job->positions),
                   window->rank);
    double weight = mask ? ref_real_at(mask, field * job->positions + position) : 1;
    ref_neighbours axes[EBB_MAX_SPATIAL_RANK];
    for (int32_t i = window->rank - 1; i >= 0; i--) {
        int64_t outputs = step->outputs[0]->dims[2 + i];
        int64_t pixel = position % outputs * window->strides[i] - window->pads_begin[i] +
                        field % window->kernel[i] * window->dilations[i];
        axes[i] = neighbours_of((double)pixel + offsets[i], step->inputs[IMAGE]->dims[2 + i],
                                job->strides[2 + i]);
        position /= outputs;
        field /= window->kernel[i];
    }
    memset(values, 0, count * sizeof *values);
    ref_sample(values, channels, count, axes, window->rank, weight);
}

/* Goes by runs of rows that have the same tap and the same offsets. */
static void read_patches(const void *source, const ref_panel *panel) {
    const deformation *job = source;
    int64_t image = panel->batch / job->groups;
    int64_t sharing = job->groups * job->channels / job->offset_groups;
    for (int64_t done = 0, count = 0; done < panel->rows.count; done += count) {
        int64_t row = panel->rows.first + done;
        int64_t channel = panel->batch % job->groups * job->channels + row % job->channels;
        int64_t field =
            (image * job->offset_groups + channel / sharing) * job->taps + row / job->channels;
        count = ebb_min(ebb_min(panel->rows.count - done, REF_BLOCK),
                        ebb_min(job->channels - row % job->channels, sharing - channel % sharing));
        ref_span channels =
            ref_span_of(job->step->inputs[IMAGE],
                        image * job->strides[0] + channel * job->strides[1], job->strides[1]);
        ref_span to = ref_shift(panel->span, done * panel->pitch);
        to.stride = panel->pitch;
        for (int64_t i = 0; i < panel->columns.count; i++) {
            double values[REF_BLOCK];
            sample_tap(job, field, panel->columns.first + i, channels, count, values);
            ref_store_reals(ref_shift(to, i), values, count);
        }
    }
}

static void write_outputs(const void *source, const ref_panel *panel) {
    const deformation *job = source;
    for (int64_t i = 0; i < panel->rows.count; i++) {
        int64_t plane = panel->batch * job->filters + panel->rows.first + i;
        ref_finish(&job->epilogue, ref_shift(panel->span, i * panel->pitch), panel->columns.count,
                   (ref_place){plane % (job->groups * job->filters), 0},
                   (ref_place){plane * job->positions + panel->columns.first, 1});
    }
}

static ref_product describe(const ebb_step *step, deformation *out_job) {
    const ebb_operand *weights = step->inputs[WEIGHTS];
    const ebb_operand *output = step->outputs[0];
    int64_t groups = ebb_op_int(step->op, "group");
    *out_job = (deformation){.step = step,
                             .epilogue = {.output = output, .bias = ebb_input_of(step, BIAS)},
                             .groups = groups,
                             .channels = weights->dims[1],
                             .filters = weights->dims[0] / ebb_max(groups, 1),
                             .offset_groups = ebb_op_int(step->op, "offset_group"),
                             .taps = ebb_dims_product(weights, 2, weights->rank),
                             .positions = ebb_dims_product(output, 2, output->rank)};
    ebb_strides(step->inputs[IMAGE], out_job->strides);
    return (ref_product){.batches = output->dims[0] * groups,
                         .rows = out_job->filters,
                         .columns = out_job->positions,
                         .depth = out_job->channels * out_job->taps,
                         .dtype = output->dtype,
                         .source = out_job,
                         .read_left = read_filters,
                         .read_right = read_patches,
                         .write = write_outputs};
}

static ebb_status measure_deform_conv(const ebb_step *step, ebb_needs *out_needs,
                                      ebb_error *error) {
    (void)error;
    deformation job;
    const ref_product product = describe(step, &job);
    ref_product_measure(step, &product, out_needs);
    return EBB_OK;
}

static ebb_status run_deform_conv(const ebb_step *step, ebb_error *error) {
    (void)error;
    deformation job;
    const ref_product product = describe(step, &job);
    ref_product_run(step, &product);
    return EBB_OK;
}

const ebb_kernel ref_deform_conv_kernels[] = {
    {.op = "DeformConv", .measure = measure_deform_conv, .run = run_deform_conv},
    {0},
};
