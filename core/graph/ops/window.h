/* The sliding window of convolutions and poolings: its padding, the output's size, and tiles. */
#ifndef EBB_CORE_GRAPH_OPS_WINDOW_H
#define EBB_CORE_GRAPH_OPS_WINDOW_H

#include "core/graph/ops/families.h"

enum { EBB_BATCH_AXIS, EBB_CHANNEL_AXIS, EBB_FIRST_SPATIAL_AXIS };

/* All but kernel_shape, which only poolings require. */
#define EBB_WINDOW_ATTRIBUTES                                                                      \
    EBB_CHOICE("auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"),                         \
        EBB_MAY_HAVE("dilations", INTS), EBB_MAY_HAVE("pads", INTS), EBB_MAY_HAVE("strides", INTS)

/* Input 0 must have a batch, channels, and from one to EBB_MAX_SPATIAL_RANK more axes. */
EBB_MUST_CHECK ebb_status ebb_require_spatial_input(const ebb_inference *inference,
                                                    ebb_error *error);

/* After that check, each of these fills in the window, and gives output 0 the shape of input 0
 * with new spatial dims. `kernel` is the weights' spatial dims. */
EBB_MUST_CHECK ebb_status ebb_infer_pooling_window(const ebb_inference *inference,
                                                   ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_infer_convolution_window(const ebb_inference *inference,
                                                       const int64_t *kernel, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_infer_transposed_window(const ebb_inference *inference,
                                                      const int64_t *kernel, ebb_error *error);

/* Tiling rules, along the batch or a spatial axis. A tile that sees only padding needs an empty
 * span of the input. */
ebb_cut ebb_tile_window(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                        ebb_window *out_window);
ebb_cut ebb_tile_transposed_window(const ebb_inference *whole, ebb_span output,
                                   ebb_span *out_inputs, ebb_window *out_window);

/* The distance from the first tap to just past the last, on spatial axis `index`. */
static inline int64_t ebb_window_reach(const ebb_window *window, int32_t index) {
    return (window->kernel[index] - 1) * window->dilations[index] + 1;
}

#endif
