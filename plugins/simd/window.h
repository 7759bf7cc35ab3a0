/* The geometry of a convolution or pooling over channels-last images, always with three axes. */
#ifndef EBB_PLUGINS_SIMD_WINDOW_H
#define EBB_PLUGINS_SIMD_WINDOW_H

#include "plugins/simd/matrix.h"

enum { SIMD_Z, SIMD_Y, SIMD_X };

typedef struct simd_axis {
    int64_t inputs;
    int64_t outputs;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t pad; /* before the first input */
    int64_t pad_end;
    ptrdiff_t pitch; /* of the input, in floats */
} simd_axis;

typedef struct simd_window {
    const float *input;
    int64_t images;
    int64_t channels; /* of the input */
    ptrdiff_t image_pitch;
    simd_axis axes[SIMD_AXES];
} simd_window;

/* For `accept`: bounds the attributes, so that no offset that follows from them overflows. */
bool simd_window_is_modest(const ebb_step *step);

/* Axes that the op lacks are one element long. So is any axis that it leaves as one element, and
 * those come first: a column is then a line. */
simd_window simd_window_of(const ebb_step *step);

static inline int64_t simd_window_taps(const simd_window *window) {
    return window->axes[SIMD_Z].taps * window->axes[SIMD_Y].taps * window->axes[SIMD_X].taps;
}

/* Lines of the output, in all images. */
static inline int64_t simd_window_lines(const simd_window *window) {
    return window->images * window->axes[SIMD_Z].outputs * window->axes[SIMD_Y].outputs;
}

/* The input under an output's first tap. */
static inline int64_t simd_first_input(const simd_axis *axis, int64_t output) {
    return output * axis->stride - axis->pad;
}

/* An output's taps that are not in the padding. */
static inline simd_range simd_taps_inside(const simd_axis *axis, int64_t output) {
    return simd_inside(simd_first_input(axis, output), axis->dilation, axis->taps, axis->inputs);
}

/* Copies `count` pixels of a line, `step` apart from `start` on. Those outside the line are zeros,
 * as all are if `line` is NULL. */
void simd_copy_pixels(const simd_window *window, const float *line, int64_t start, int64_t step,
                      int64_t count, float *to);

/* That line of the input, or NULL if it is in the padding. */
const float *simd_input_line(const simd_window *window, int64_t image, int64_t z, int64_t y);

/* As many of those lines as are in the input. */
simd_ahead simd_input_lines(const simd_window *window, int64_t image, int64_t z, simd_range lines);

#endif
