/* What Resize's attributes and inputs mean for one axis: which inputs make each output. Indices
 * count in the whole tensor, not in a tile. */
#ifndef EBB_PLUGINS_COMMON_RESIZE_AXES_H
#define EBB_PLUGINS_COMMON_RESIZE_AXES_H

#include <stdbool.h>

#include "ebb/plugin.h"

typedef struct ebb_resize_axis {
    int64_t inputs;
    int64_t outputs;
    double scale;
    double roi_begin;
    double roi_end;
    bool unchanged;
} ebb_resize_axis;

/* The attributes, as numbers that resize_axes.c gives them, and what follows for each axis. */
typedef struct ebb_resize {
    int coordinates;
    int rounding;
    int radius; /* of the filter: 0 for nearest, 1 for linear and 2 for cubic */
    bool antialias;
    bool exclude_outside;
    double cubic_a;
    ebb_resize_axis axes[EBB_MAX_RANK];
} ebb_resize;

/* Neighbouring inputs. There are none for an output that takes the extrapolation value. */
typedef struct ebb_tap_range {
    int64_t first;
    int64_t count;
} ebb_tap_range;

/* Reads the attributes and dims, which is enough for ebb_resize_most_taps. */
void ebb_resize_describe(const ebb_step *step, ebb_resize *out_resize);

/* Goes on to read the values of roi, scales and sizes. */
void ebb_resize_read_inputs(const ebb_step *step, ebb_resize *resize);

int64_t ebb_resize_most_taps(const ebb_resize *resize, int32_t axis);

/* The weight of an input at that distance: linear for a radius of 1, or cubic with coefficient `a`.
 */
double ebb_resize_filter(int radius, double a, double distance);

/* The one input that an output copies, or -1. */
int64_t ebb_resize_nearest(const ebb_resize *resize, int32_t axis, int64_t output);

/* The inputs that an output blends, and their weights. */
ebb_tap_range ebb_resize_taps(const ebb_resize *resize, int32_t axis, int64_t output,
                              double *out_weights);

#endif
