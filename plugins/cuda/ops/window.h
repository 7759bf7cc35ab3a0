/* The geometry of a convolution or pooling. */
#ifndef EBB_PLUGINS_CUDA_OPS_WINDOW_H
#define EBB_PLUGINS_CUDA_OPS_WINDOW_H

#include "plugins/cuda/op.h"

/* For a step whose dims are known. */
static inline cuda_window cuda_window_of(const ebb_step *step) {
    const ebb_window *given = step->window;
    const int64_t *inputs = step->inputs[0]->dims;
    const int64_t *outputs = step->outputs[0]->dims;
    cuda_window window = {
        inputs[0], inputs[1], outputs[1], ebb_max(ebb_op_int(step->op, "group"), 1), {{0}}};
    for (int32_t place = 0; place < CUDA_SPATIAL; place++) {
        const int32_t i = place - (CUDA_SPATIAL - given->rank);
        window.axes[place] =
            i < 0 ? (cuda_window_axis){1, 1, 1, 1, 1, 0, 0}
                  : (cuda_window_axis){inputs[2 + i],     outputs[2 + i],      given->kernel[i],
                                       given->strides[i], given->dilations[i], given->pads_begin[i],
                                       given->pads_end[i]};
    }
    return window;
}

/* How many threads the kernels that take packs of channels can use. */
static inline int64_t cuda_channel_runs(const ebb_operand *output) {
    return ebb_length_of(output) / (output->dims[1] % CUDA_PACK == 0 ? CUDA_PACK : 1);
}

#endif
