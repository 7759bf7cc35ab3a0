/* An op of this backend, and what the files that implement them share. */
#ifndef EBB_PLUGINS_CUDA_OP_H
#define EBB_PLUGINS_CUDA_OP_H

#include "plugins/common/operands.h"
#include "plugins/common/strides.h"
#include "plugins/cuda/stream.h"

/* It is the kernel's `data`. Its `run` and `specialize` are called during a visit. */
typedef struct cuda_op {
    ebb_kernel kernel;
    int32_t variant; /* for functions that serve several ops */
} cuda_op;

/* Each list ends with an op that has no name. */
extern const cuda_op cuda_attention_ops[];
extern const cuda_op cuda_convolution_ops[];
extern const cuda_op cuda_elementwise_ops[];
extern const cuda_op cuda_indexing_ops[];
extern const cuda_op cuda_matmul_ops[];
extern const cuda_op cuda_movement_ops[];
extern const cuda_op cuda_normalization_ops[];
extern const cuda_op cuda_pooling_ops[];
extern const cuda_op cuda_reduction_ops[];
extern const cuda_op cuda_sampling_ops[];

/* ---- Reading a step ---- */

static inline int32_t cuda_variant(const ebb_step *step) {
    return ((const cuda_op *)step->kernel_data)->variant;
}

/* These two take NULL for an operand that is absent. */
static inline cuda_address cuda_data(const ebb_operand *operand) {
    return operand ? cuda_address_of(operand->data) : 0;
}

static inline cuda_tensor cuda_tensor_of(const ebb_operand *operand) {
    return (cuda_tensor){cuda_data(operand), operand ? operand->dtype : EBB_DTYPE_NONE};
}

static inline bool cuda_is_real(ebb_dtype dtype) {
    return dtype == EBB_FLOAT32 || dtype == EBB_FLOAT16;
}

/* An element of an int32 or int64 input that is in host memory. */
int64_t cuda_integer_at(const ebb_operand *operand, int64_t index);
/* An element of a float32 or float16 one. */
float cuda_real_at(const ebb_operand *operand, int64_t index);
/* The place of a string attribute's value in a list that ends with NULL, or -1. */
int32_t cuda_choice(const ebb_step *step, const char *name, const char *const *choices);

/* An `accept`: input 0 is float32 or float16, and there is no output but the first. */
int32_t cuda_accept_real(const ebb_step *step);

/* For a `measure` whose library can use workspace, on operands of that many bytes. */
void cuda_ask_for_workspace(const ebb_step *step, uint64_t operand_bytes, ebb_needs *out_needs);

/* ---- Walks ---- */

static inline void cuda_walk_add(cuda_walk *walk, cuda_walk_axis axis) {
    walk->axes[walk->rank++] = axis;
}

/* Orders the axes as operand 0 stores them, drops those of size 1, merges those that are one run in
 * every operand, and sets `count`. At least one axis is left. */
void cuda_walk_simplify(cuda_walk *walk);

/* The simplified walk over operand 0, to whose dims the others are broadcast. Any may be NULL. */
cuda_walk cuda_walk_broadcast(const ebb_operand *const *operands, size_t count);

/* ---- Launching ---- */

/* Enqueues a kernel with enough threads for `count` tasks of `threads` each, or does nothing if
 * there are none. Use CUDA_LAUNCH, which checks the type of the arguments. */
EBB_MUST_CHECK ebb_status cuda_launch(const ebb_step *step, cuda_kernel kernel,
                                      const void *arguments, int64_t count, int threads,
                                      ebb_error *error);

#define CUDA_ARGUMENTS_TYPE(name, arguments) typedef arguments cuda_arguments_of_##name;
CUDA_KERNELS(CUDA_ARGUMENTS_TYPE)

#define CUDA_LAUNCH(step, name, arguments, count, threads, error)                                  \
    cuda_launch(step, CUDA_KERNEL_##name, (const cuda_arguments_of_##name *){arguments}, count,    \
                threads, error)

static inline cuda_fault_box cuda_faults(const ebb_step *step) {
    return (cuda_fault_box){((const cuda_stream *)step->stream)->fault_address,
                            ((const cuda_op *)step->kernel_data)->kernel.op};
}

#endif
