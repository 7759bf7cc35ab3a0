/* DepthToSpace, SpaceToDepth, CenterCropPad, ReverseSequence and Col2Im. */
#include <inttypes.h>

#include "plugins/ref/copy.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/remap.h"
#include "plugins/ref/window.h"

/* ---- Between channels and blocks of pixels ---- */

/* From `deep` to `wide`, each in its own layout. */
static ebb_walk walk_to_space(const ebb_step *step, const ebb_operand *wide,
                              const ebb_operand *deep) {
    int64_t block = ebb_op_int(step->op, "blocksize");
    bool channels_outermost = strcmp(ebb_op_string(step->op, "mode"), "CRD") == 0;
    int64_t to[4];
    int64_t from[4];
    ebb_strides(wide, to);
    ebb_strides(deep, from);
    int64_t column = channels_outermost ? from[1] : from[1] * wide->dims[1];
    ebb_walk walk = {0};
    ebb_walk_add(&walk, wide->dims[0], to[0], from[0]);
    ebb_walk_add(&walk, wide->dims[1], to[1], from[1] * (channels_outermost ? block * block : 1));
    ebb_walk_add(&walk, deep->dims[2], to[2] * block, from[2]);
    ebb_walk_add(&walk, block, to[2], column * block);
    ebb_walk_add(&walk, deep->dims[3], to[3] * block, from[3]);
    ebb_walk_add(&walk, block, to[3], column);
    return walk;
}

static ebb_status run_depth_to_space(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_walk walk = walk_to_space(step, step->outputs[0], step->inputs[0]);
    ref_copy(step, &walk, step->outputs[0], 0, step->inputs[0], 0);
    return EBB_OK;
}

static ebb_status run_space_to_depth(const ebb_step *step, ebb_error *error) {
    (void)error;
    ebb_walk walk = walk_to_space(step, step->inputs[0], step->outputs[0]);
    for (ebb_walk_axis *axis = walk.axes; axis < walk.axes + walk.rank; axis++) {
        *axis = (ebb_walk_axis){axis->size, axis->from, axis->to};
    }
    ref_copy(step, &walk, step->outputs[0], 0, step->inputs[0], 0);
    return EBB_OK;
}

/* ---- CenterCropPad ---- */

/* Dividing towards zero leaves the odd element at the end, whether it is cropped or added. */
static int64_t centred_source(const void *argument, int32_t axis, int64_t index) {
    const ebb_step *step = argument;
    int64_t size = step->inputs[0]->dims[axis];
    index += (size - step->outputs[0]->dims[axis]) / 2;
    return index >= 0 && index < size ? index : REF_NO_SOURCE;
}

static ebb_status run_center_crop_pad(const ebb_step *step, ebb_error *error) {
    (void)error;
    ref_mapping mapping = {step->outputs[0], step->inputs[0], 0, centred_source, step, {0}};
    for (int32_t axis = 0; axis < mapping.input->rank; axis++) {
        if (mapping.output->dims[axis] != mapping.input->dims[axis]) {
            mapping.mapped_axes |= 1U << axis;
        }
    }
    ref_remap(step, &mapping);
    return EBB_OK;
}

/* ---- ReverseSequence ---- */

static ebb_status run_reverse_sequence(const ebb_step *step, ebb_error *error) {
    const ebb_operand *input = step->inputs[0];
    int64_t time_axis = ebb_op_int(step->op, "time_axis");
    int64_t times = input->dims[time_axis];
    int64_t slice = ebb_dims_product(input, 2, input->rank);
    int64_t strides[EBB_MAX_RANK];
    ebb_strides(input, strides);
    for (int64_t batch = 0; batch < input->dims[1 - time_axis]; batch++) {
        int64_t length = ref_integer_at(step->inputs[1], batch);
        if (length < 0 || length > times) {
            return step->host->fail(
                error, EBB_ERROR_INPUT,
                "a sequence's length must be from 0 to %" PRId64 ", not %" PRId64, times, length);
        }
        ref_span to = ref_span_of(step->outputs[0], batch * strides[1 - time_axis], 1);
        ref_span from = ref_span_of(input, batch * strides[1 - time_axis], 1);
        for (int64_t time = 0; time < times; time++) {
            int64_t source = time < length ? length - 1 - time : time;
            ref_convert(ref_shift(to, time * strides[time_axis]),
                        ref_shift(from, source * strides[time_axis]), slice);
        }
    }
    return EBB_OK;
}

/* ---- Col2Im ---- */

/* The window's inputs are the image's pixels, and its outputs the places that have a column. */
typedef struct folding {
    const ebb_operand *columns;
    const ebb_operand *image;
    ref_window_axis axes[REF_AXES];
    const ref_window_axis *last_axis;
} folding;

static void add_run(ref_span sums, ref_span terms, int64_t count) {
    for (int64_t first = 0; first < count; first += REF_BLOCK) {
        int64_t part = ebb_min(REF_BLOCK, count - first);
        ref_buffer values;
        ref_convert(ref_dense(&values, sums.dtype), ref_shift(terms, first), part);
        for (int64_t i = 0; i < part; i++) {
            if (sums.dtype == EBB_FLOAT64) {
                ((double *)sums.data)[(first + i) * sums.stride] += values.reals[i];
            } else {
                ((uint64_t *)sums.data)[(first + i) * sums.stride] += values.bits[i];
            }
        }
    }
}

/* `row`, `column` and `pixel` are numbers whose digits so far are those of the earlier axes. */
static void add_taps(const folding *job, const ref_window_axis *axis, int64_t row, int64_t column,
                     int64_t pixel, ref_span sums) {
    sums.stride = axis->stride;
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        int64_t start = axis->start + tap * axis->dilation;
        ref_range inside =
            ref_inside(start, axis->stride, axis->inputs, (ref_range){0, axis->outputs});
        int64_t tap_row = row * axis->taps + tap;
        int64_t first_column = column * axis->outputs + inside.first;
        int64_t first_pixel = pixel * axis->inputs + start + inside.first * axis->stride;
        if (axis < job->last_axis) {
            for (int64_t i = 0; i < inside.count; i++) {
                add_taps(job, axis + 1, tap_row, first_column + i, first_pixel + i * axis->stride,
                         sums);
            }
        } else if (inside.count > 0) {
            add_run(ref_shift(sums, first_pixel),
                    ref_span_of(job->columns, tap_row * job->columns->dims[2] + first_column, 1),
                    inside.count);
        }
    }
}

static void fold_plane(const void *argument, int64_t plane, void *slot) {
    const folding *job = argument;
    int64_t pixels = ebb_dims_product(job->image, 2, job->image->rank);
    ref_span sums = ref_dense(slot, ref_wide_type(job->image->dtype));
    ref_fill(sums, 0, pixels);
    add_taps(job, job->axes, plane, 0, 0, sums);
    ref_convert(ref_span_of(job->image, plane * pixels, 1), sums, pixels);
}

static ref_slotted planes_of(const ebb_operand *image) {
    int64_t pixels = ebb_dims_product(image, 2, image->rank);
    return (ref_slotted){ebb_dims_product(image, 0, 2), (double)pixels, pixels * sizeof(double),
                         fold_plane};
}

static ebb_status measure_col2im(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const ref_slotted planes = planes_of(step->outputs[0]);
    ref_slotted_measure(step, &planes, out_needs);
    return EBB_OK;
}

static ebb_status run_col2im(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_window *window = step->window;
    folding job = {.columns = step->inputs[0], .image = step->outputs[0]};
    job.last_axis = &job.axes[window->rank - 1];
    for (int32_t i = 0; i < window->rank; i++) {
        int64_t size = job.image->dims[2 + i];
        int64_t starts = window->pads_begin[i] + size + window->pads_end[i] -
                         (window->kernel[i] - 1) * window->dilations[i];
        job.axes[i] = (ref_window_axis){.inputs = size,
                                        .outputs = ebb_divide_up(starts, window->strides[i]),
                                        .taps = window->kernel[i],
                                        .start = -window->pads_begin[i],
                                        .stride = window->strides[i],
                                        .dilation = window->dilations[i]};
    }
    const ref_slotted planes = planes_of(job.image);
    ref_slotted_run(step, &planes, &job);
    return EBB_OK;
}

const ebb_kernel ref_rearrangement_kernels[] = {
    {.op = "CenterCropPad", .run = run_center_crop_pad},
    {.op = "Col2Im", .measure = measure_col2im, .run = run_col2im},
    {.op = "DepthToSpace", .run = run_depth_to_space, .layouts = EBB_ANY_LAYOUT},
    {.op = "ReverseSequence", .run = run_reverse_sequence},
    {.op = "SpaceToDepth", .run = run_space_to_depth, .layouts = EBB_ANY_LAYOUT},
    {0},
};
