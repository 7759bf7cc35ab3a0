#include "plugins/cuda/ops/map.h"

/* Each operand must be dense floats along the first axis, or stand still on it. */
static void pack_if_possible(cuda_map_arguments *job) {
    cuda_walk_axis *first = &job->walk.axes[0];
    job->packed = first->size % CUDA_PACK == 0;
    for (size_t i = 0; i < CUDA_WALK_OPERANDS; i++) {
        job->packed &= first->strides[i] == 0 ||
                       (first->strides[i] == 1 && cuda_is_real(job->operands[i].dtype));
    }
    if (job->packed) {
        job->walk.count /= CUDA_PACK;
        first->size /= CUDA_PACK;
        for (size_t i = 0; i < CUDA_WALK_OPERANDS; i++) {
            first->strides[i] *= CUDA_PACK;
        }
    }
}

static ebb_status launch(const ebb_step *step, cuda_map_arguments *job,
                         const ebb_operand *const *operands, ebb_error *error) {
    bool has_reals = false;
    for (size_t i = 0; i < CUDA_WALK_OPERANDS; i++) {
        job->operands[i] = cuda_tensor_of(operands[i]);
        has_reals |= cuda_is_real(job->operands[i].dtype);
    }
    job->walk = cuda_walk_broadcast(operands, CUDA_WALK_OPERANDS);
    job->faults = cuda_faults(step);
    if (!has_reals) {
        return CUDA_LAUNCH(step, map_integers, job, job->walk.count, 1, error);
    }
    pack_if_possible(job);
    return CUDA_LAUNCH(step, map_reals, job, job->walk.count, 1, error);
}

ebb_status cuda_map(const ebb_step *step, cuda_function function, const ebb_operand *result,
                    const ebb_operand *a, const ebb_operand *b, const ebb_operand *c,
                    ebb_error *error) {
    return launch(step, &(cuda_map_arguments){.function = function},
                  (const ebb_operand *[]){result, a, b, c}, error);
}

ebb_operand cuda_by_channel(const ebb_operand *like, ebb_dtype dtype, cuda_address address,
                            int64_t *dims) {
    for (int32_t axis = 1; axis < like->rank; axis++) {
        dims[axis - 1] = axis == 1 ? like->dims[1] : 1;
    }
    return (ebb_operand){
        .dtype = dtype, .rank = like->rank - 1, .dims = dims, .data = cuda_pointer_to(address)};
}

cuda_function cuda_activation(const ebb_op *op) {
    static const cuda_formula formulas[EBB_ACTIVATION_UNKNOWN] = {
        [EBB_ACTIVATION_NONE] = CUDA_IDENTITY,
        [EBB_ACTIVATION_RELU] = CUDA_RELU,
        [EBB_ACTIVATION_SIGMOID] = CUDA_SIGMOID,
        [EBB_ACTIVATION_TANH] = CUDA_TANH,
        [EBB_ACTIVATION_HARD_SWISH] = CUDA_HARD_SWISH,
        [EBB_ACTIVATION_GELU] = CUDA_GELU,
        [EBB_ACTIVATION_GELU_TANH] = CUDA_GELU_TANH,
        [EBB_ACTIVATION_LEAKY_RELU] = CUDA_LEAKY_RELU,
        [EBB_ACTIVATION_SWISH] = CUDA_SWISH,
        [EBB_ACTIVATION_HARD_SIGMOID] = CUDA_HARD_SIGMOID,
        [EBB_ACTIVATION_CLIP] = CUDA_CLIP,
    };
    const ebb_activation activation = ebb_op_activation(op);
    return (cuda_function){formulas[activation.kind], activation.alpha, activation.beta};
}

ebb_status cuda_finish(const ebb_step *step, cuda_epilogue epilogue, uint32_t done,
                       ebb_error *error) {
    const ebb_operand *operands[] = {step->outputs[0], step->outputs[0],
                                     done & CUDA_WITH_BIAS ? NULL : epilogue.bias,
                                     done & CUDA_WITH_RESIDUAL ? NULL : epilogue.residual};
    cuda_map_arguments job = {
        .function = epilogue.activation, .sums_first = true, .b_scale = epilogue.bias_scale};
    if (done & CUDA_WITH_RELU) {
        job.function.formula = CUDA_IDENTITY;
    }
    return operands[2] || operands[3] || job.function.formula != CUDA_IDENTITY
               ? launch(step, &job, operands, error)
               : EBB_OK;
}
