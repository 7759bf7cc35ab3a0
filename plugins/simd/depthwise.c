/* Depthwise convolution, straight from the input: an item is a stretch of one output line. */
#include "plugins/simd/convolution.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"

enum { LONGEST_STRETCH = 1024, SHORTEST_STRETCH = 16, ITEMS_FOR_A_THREAD = 4 };

typedef struct cut_lines {
    const simd_convolution *convolution;
    int64_t stretches; /* in a line */
} cut_lines;

static void convolve_stretch(const void *argument, int64_t item, float *slot) {
    (void)slot;
    const cut_lines *cut = argument;
    const simd_convolution *job = cut->convolution;
    const simd_window *window = &job->window;
    const simd_axis *y = &window->axes[SIMD_Y];
    const simd_axis *x = &window->axes[SIMD_X];
    const int64_t line = item / cut->stretches;
    const simd_range own = simd_part(x->outputs, cut->stretches, item % cut->stretches);
    const simd_range rows = simd_taps_inside(y, line % y->outputs);
    const int64_t top = simd_first_input(y, line % y->outputs) + rows.first * y->dilation;
    simd_depthwise stretch = {.input = simd_input_line(window, line / y->outputs, 0, top),
                              .row_pitch = y->dilation * y->pitch,
                              .weights =
                                  job->weights->data + rows.first * x->taps * window->channels,
                              .rows = x->inputs > 0 ? rows.count : 0,
                              .taps = x->taps,
                              .stride = x->stride,
                              .dilation = x->dilation,
                              .channels = window->channels,
                              .input_width = x->inputs,
                              .first_input = simd_first_input(x, own.first),
                              .outputs = own.count};
    simd_destination to = simd_destination_at(&job->to, line * x->outputs + own.first, 0);
    if (cut->stretches == 1 && line % y->outputs + 1 < y->outputs) {
        const int64_t unread = top + (rows.count - 1) * y->dilation + 1;
        stretch.ahead[0] =
            simd_input_lines(window, line / y->outputs, 0, (simd_range){unread, y->stride});
        stretch.ahead[1] = (simd_ahead){to.out + x->outputs * to.pitch, x->outputs * to.pitch};
    }
    job->weights->routines->depthwise(&stretch, &to);
}

void simd_depthwise_run(const simd_convolution *convolution) {
    const simd_window *window = &convolution->window;
    const int64_t lines = simd_window_lines(window);
    const int64_t outputs = window->axes[SIMD_X].outputs;
    const double cycles = 2 * simd_product_cycles(convolution->weights, lines * outputs);
    const int64_t threads = simd_threads_for(convolution->step, cycles);
    const int64_t wanted = threads > 1 ? ebb_divide_up(ITEMS_FOR_A_THREAD * threads, lines) : 1;
    const cut_lines cut = {convolution, ebb_max(ebb_divide_up(outputs, LONGEST_STRETCH),
                                                ebb_min(wanted, outputs / SHORTEST_STRETCH))};
    const simd_work work = {.count = lines * cut.stretches,
                            .cycles = cycles,
                            .multiplies = true,
                            .run = convolve_stretch};
    simd_work_run(convolution->step, &work, &cut);
}
