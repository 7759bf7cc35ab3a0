/* MaxPool, AveragePool and GlobalAveragePool. */
#include "plugins/simd/parallel.h"
#include "plugins/simd/window.h"

/* Up to this many floats add up precisely enough in float32. */
enum { MOST_SUMMED = 1024, STRETCH = 128 };

/* ---- Windows: an item is a stretch of one output line ---- */

typedef struct pooling {
    const simd_routines *routines;
    simd_window window;
    bool is_maximum;
    bool counts_padding;
    float *out;
} pooling;

static int32_t accept_pool(const ebb_step *step) {
    if (!simd_accept_floats(step) || ebb_output_of(step, 1) || !simd_window_is_modest(step)) {
        return false;
    }
    const ebb_attribute *kernel = ebb_op_attribute(step->op, "kernel_shape");
    if (!kernel || kernel->count > SIMD_AXES) {
        return false;
    }
    int64_t taps = 1;
    for (int64_t i = 0; i < kernel->count; i++) {
        taps *= kernel->ints[i];
    }
    return taps <= MOST_SUMMED || strcmp(step->op->name, "MaxPool") == 0;
}

/* Narrows the box to an output's window on one axis. Returns the taps that an average counts. */
static int64_t place_window(const pooling *job, int place, int64_t output, simd_box *box) {
    const simd_axis *axis = &job->window.axes[place];
    const simd_range taps = simd_taps_inside(axis, output);
    box->sizes[place] = taps.count;
    box->pitches[place] = axis->dilation * axis->pitch;
    if (taps.count > 0) {
        box->data += (simd_first_input(axis, output) + taps.first * axis->dilation) * axis->pitch;
    }
    return job->counts_padding ? simd_inside(output * axis->stride, axis->dilation, axis->taps,
                                             axis->pad + axis->inputs + axis->pad_end)
                                     .count
                               : taps.count;
}

static void pool_stretch(const void *argument, int64_t item, float *slot) {
    (void)slot;
    const pooling *job = argument;
    const simd_window *window = &job->window;
    const simd_axis *axes = window->axes;
    const int64_t width = axes[SIMD_X].outputs;
    const int64_t line = item / ebb_divide_up(width, STRETCH);
    const int64_t first = item % ebb_divide_up(width, STRETCH) * STRETCH;
    const int64_t plane = line / axes[SIMD_Y].outputs;
    simd_box rows = {.data = window->input + plane / axes[SIMD_Z].outputs * window->image_pitch,
                     .channels = window->channels};
    int64_t counted_rows = place_window(job, SIMD_Z, plane % axes[SIMD_Z].outputs, &rows);
    counted_rows *= place_window(job, SIMD_Y, line % axes[SIMD_Y].outputs, &rows);
    for (int64_t x = first; x < ebb_min(first + STRETCH, width); x++) {
        simd_box box = rows;
        const int64_t counted = counted_rows * place_window(job, SIMD_X, x, &box);
        float *out = job->out + (line * width + x) * window->channels;
        if (job->is_maximum) {
            job->routines->pool_maximum(&box, out);
        } else {
            job->routines->pool_sum(&box, counted > 0 ? 1 / (float)counted : 0, out);
        }
    }
}

static ebb_status run_pool(const ebb_step *step, ebb_error *error) {
    (void)error;
    const pooling job = {.routines = simd_routines_of(step),
                         .window = simd_window_of(step),
                         .is_maximum = strcmp(step->op->name, "MaxPool") == 0,
                         .counts_padding = ebb_op_int(step->op, "count_include_pad") != 0,
                         .out = step->outputs[0]->data};
    const simd_work work = {.count = simd_window_lines(&job.window) *
                                     ebb_divide_up(job.window.axes[SIMD_X].outputs, STRETCH),
                            .cycles = (double)ebb_operand_elements(step->outputs[0]) *
                                      (double)simd_window_taps(&job.window) / 4,
                            .run = pool_stretch};
    simd_work_run(step, &work, &job);
    return EBB_OK;
}

/* ---- Whole images ---- */

enum { MOST_BANDS = 16, PIXELS_TOGETHER = 64, CHANNELS_TOGETHER = 512 };

/* Channels-last images are cut into bands, by their size alone. Their sums are in the workspace. */
typedef struct averaging {
    const simd_routines *routines;
    const float *input;
    int64_t channels;
    int64_t pixels;
    int64_t bands;
    double *sums;
    float *out;
} averaging;

static void average_plane(const void *argument, int64_t plane, float *slot) {
    (void)slot;
    const averaging *job = argument;
    job->out[plane] = job->routines->mean(job->input + plane * job->pixels, job->pixels);
}

static void sum_band(const void *argument, int64_t item, float *slot) {
    (void)slot;
    const averaging *job = argument;
    const simd_range band = simd_part(job->pixels, job->bands, item % job->bands);
    const float *input =
        job->input + (item / job->bands * job->pixels + band.first) * job->channels;
    double *sums = job->sums + item * job->channels;
    memset(sums, 0, job->channels * sizeof *sums);
    for (int64_t pixel = 0; pixel < band.count; pixel += PIXELS_TOGETHER) {
        for (int64_t channel = 0; channel < job->channels; channel += CHANNELS_TOGETHER) {
            const simd_box box = {input + pixel * job->channels + channel,
                                  ebb_min(CHANNELS_TOGETHER, job->channels - channel),
                                  {1, 1, ebb_min(PIXELS_TOGETHER, band.count - pixel)},
                                  {0, 0, job->channels}};
            float part[CHANNELS_TOGETHER];
            job->routines->pool_sum(&box, 1, part);
            for (int64_t i = 0; i < box.channels; i++) {
                sums[channel + i] += part[i];
            }
        }
    }
}

static averaging averaging_of(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    const int64_t pixels = ebb_dims_product(input, 2, input->rank);
    return (averaging){.routines = simd_routines_of(step),
                       .input = input->data,
                       .channels = input->dims[1],
                       .pixels = pixels,
                       .bands =
                           ebb_is_channels_last(input) ? ebb_clamp(pixels / 256, 1, MOST_BANDS) : 0,
                       .sums = step->workspace,
                       .out = step->outputs[0]->data};
}

static ebb_status measure_global_pool(const ebb_step *step, ebb_needs *out_needs,
                                      ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes =
        averaging_of(step).bands * ebb_operand_elements(step->outputs[0]) * sizeof(double);
    return EBB_OK;
}

static ebb_status run_global_pool(const ebb_step *step, ebb_error *error) {
    (void)error;
    const averaging job = averaging_of(step);
    const int64_t images = step->inputs[0]->dims[0];
    const simd_work work = {.count = images * (job.bands ? job.bands : job.channels),
                            .cycles = (double)ebb_operand_elements(step->inputs[0]) / 2,
                            .run = job.bands ? sum_band : average_plane};
    simd_work_run(step, &work, &job);
    for (int64_t image = 0; job.bands && image < images; image++) {
        const double *sums = job.sums + image * job.bands * job.channels;
        for (int64_t channel = 0; channel < job.channels; channel++) {
            double total = 0;
            for (int64_t band = 0; band < job.bands; band++) {
                total += sums[band * job.channels + channel];
            }
            job.out[image * job.channels + channel] = (float)(total / (double)job.pixels);
        }
    }
    return EBB_OK;
}

const ebb_kernel simd_pooling_kernels[] = {
    {.op = "MaxPool", .layouts = EBB_ONLY_CHANNELS_LAST, .accept = accept_pool, .run = run_pool},
    {.op = "AveragePool",
     .layouts = EBB_ONLY_CHANNELS_LAST,
     .accept = accept_pool,
     .run = run_pool},
    {.op = "GlobalAveragePool",
     .layouts = EBB_ANY_LAYOUT,
     .accept = simd_accept_floats,
     .measure = measure_global_pool,
     .run = run_global_pool},
    {0},
};
