/* A cuDNN operation graph as the double understands it, and its slow evaluation. */
#ifndef EBB_TESTS_CUDA_DOUBLE_CONVOLUTION_H
#define EBB_TESTS_CUDA_DOUBLE_CONVOLUTION_H

#include "tests/cuda/double/inside.h"

/* Dense and channels-last, with three spatial axes. An id of 0 stands for one that is absent. */
typedef struct tensor {
    int64_t id, outer, channels, sizes[3];
    bool is_half, is_virtual;
    uint64_t address; /* when it is executed */
} tensor;

/* Going forward, `wide` is the input and `narrow` the result. */
typedef struct convolution {
    tensor wide, narrow, weights, residual, bias;
    int64_t before[3], after[3], strides[3], dilations[3];
    bool backward, has_relu, as_tf32;
} convolution;

int64_t tensor_elements(const tensor *of);
void evaluate_convolution(const convolution *job);

#endif
