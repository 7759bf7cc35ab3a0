/* The methods of convolving. convolution.c chooses among them, by geometry alone. */
#ifndef EBB_PLUGINS_SIMD_CONVOLUTION_H
#define EBB_PLUGINS_SIMD_CONVOLUTION_H

#include "plugins/simd/layer.h"
#include "plugins/simd/window.h"

typedef struct simd_convolution {
    const ebb_step *step;
    simd_window window;
    int64_t groups;
    const simd_matrix *weights; /* of the first group */
    simd_destination to;
} simd_convolution;

/* Each output is the product of its window with the weights. It suits every geometry. */
void simd_direct_measure(const simd_convolution *convolution, ebb_needs *out_needs);
void simd_direct_run(const simd_convolution *convolution);

/* For one input and one output in each group, and two axes at most. The weights are a dense matrix
 * of taps by channels. It needs no workspace. */
void simd_depthwise_run(const simd_convolution *convolution);

/* Raises the preferred workspace to what Winograd's method would like, if that pays. */
void simd_winograd_measure(const simd_convolution *convolution, ebb_needs *needs);
/* False, with nothing done, if it does not pay or the workspace is too small. */
bool simd_winograd_run(const simd_convolution *convolution);

#endif
