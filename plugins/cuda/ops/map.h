/* Launching the element-wise kernels, for their own ops and for others' epilogues. */
#ifndef EBB_PLUGINS_CUDA_OPS_MAP_H
#define EBB_PLUGINS_CUDA_OPS_MAP_H

#include "plugins/common/activation.h"
#include "plugins/cuda/op.h"

/* result = function(a, b, c), with broadcasting. `b` and `c` may be NULL. */
EBB_MUST_CHECK ebb_status cuda_map(const ebb_step *step, cuda_function function,
                                   const ebb_operand *result, const ebb_operand *a,
                                   const ebb_operand *b, const ebb_operand *c, ebb_error *error);

/* A vector at `address`, as an operand that broadcasts along axis 1 of `like`. `dims` is room for
 * its own. */
ebb_operand cuda_by_channel(const ebb_operand *like, ebb_dtype dtype, cuda_address address,
                            int64_t *dims);

/* What follows a convolution or a product: activation(it + bias * bias_scale + residual). */
typedef struct cuda_epilogue {
    const ebb_operand *bias; /* which broadcasts to the result; or NULL */
    float bias_scale;
    const ebb_operand *residual; /* or NULL */
    cuda_function activation;
} cuda_epilogue;

/* The parts of one that a library is to do, or has done. */
enum { CUDA_WITH_BIAS = 1, CUDA_WITH_RESIDUAL = 2, CUDA_WITH_RELU = 4 };

/* For an op whose activation is known. */
cuda_function cuda_activation(const ebb_op *op);

/* Does the parts that are not among `done`, in place on output 0. */
EBB_MUST_CHECK ebb_status cuda_finish(const ebb_step *step, cuda_epilogue epilogue, uint32_t done,
                                      ebb_error *error);

#endif
