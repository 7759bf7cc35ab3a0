/* The geometry of a sliding window over operands of either layout, and a way through it for the
 * ops that treat each channel by itself. */
#ifndef EBB_PLUGINS_REF_WINDOW_H
#define EBB_PLUGINS_REF_WINDOW_H

#include "plugins/ref/product.h"

enum { REF_AXES = EBB_MAX_SPATIAL_RANK, REF_LAST_AXIS = REF_AXES - 1 };

/* Tap k of output o reads input start + o * stride + k * dilation. */
typedef struct ref_window_axis {
    int64_t inputs;
    int64_t outputs;
    int64_t taps;
    int64_t start;
    int64_t stride;
    int64_t dilation;
    int64_t pad_end;
    int64_t input_pitch; /* how far apart neighbours are in memory */
    int64_t output_pitch;
    int64_t weight_pitch;
} ref_window_axis;

/* Fewer spatial axes than REF_AXES get leading ones of size 1. */
typedef struct ref_window {
    const ebb_operand *input;
    const ebb_operand *output;
    int64_t input_pitches[2]; /* of the batch and channel axes */
    int64_t output_pitches[2];
    int64_t output_offset; /* of the first output and the first tap */
    int64_t weight_offset;
    ref_window_axis axes[REF_AXES];
} ref_window;

/* `weights` may be NULL. */
void ref_window_describe(const ebb_step *step, const ebb_operand *weights, ref_window *out_window);

/* The values of i in `within` for which first + i * step is at least 0 and below `size`. */
ref_range ref_inside(int64_t first, int64_t step, int64_t size, ref_range within);

/* Neighbouring outputs, which are computed side by side. */
typedef struct ref_lanes {
    int64_t batch;
    int64_t channel;
    int64_t position[REF_AXES];
    int64_t count;        /* a block at most */
    bool across_channels; /* or else along the last axis */
    int64_t output_offset;
    int64_t output_stride;
} ref_lanes;

/* One tap of the window, for those of the lanes where it is inside the input. */
typedef struct ref_tap {
    ref_range lanes;
    int64_t input_offset;
    int64_t input_stride;
    int64_t weight_offset;
    const double *values; /* the inputs, from the first of those lanes on */
} ref_tap;

typedef void ref_lanes_visitor(const void *job, const ref_lanes *lanes);
typedef void ref_tap_visitor(void *state, const ref_tap *tap);

/* Visits every output once, from several threads. */
void ref_window_visit_lanes(const ebb_step *step, const ref_window *window,
                            ref_lanes_visitor *visit, const void *job);

/* Visits the taps in order, with each lane's input taken from its own channel. */
void ref_window_visit_taps(const ref_window *window, const ref_lanes *lanes, ref_tap_visitor *visit,
                           void *state);

#endif
