/* Attention without a cache of past keys. It needs no workspace at any length. */
#include <math.h>

#include "plugins/cuda/op.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_LENGTHS };

static int32_t accept_attention(const ebb_step *step) {
    const ebb_operand *const *inputs = step->inputs;
    const ebb_operand *mask = inputs[MASK];
    return cuda_accept_real(step) && inputs[VALUE]->dtype == inputs[QUERY]->dtype &&
           (!mask || mask->dtype == EBB_BOOL || cuda_is_real(mask->dtype)) && !inputs[PAST_KEY] &&
           !inputs[PAST_VALUE] && !inputs[VALID_LENGTHS];
}

/* At rank 3 the last axis holds all the heads, and the attribute `counter` says how many. */
static cuda_heads heads_of(const ebb_step *step, const ebb_operand *operand, const char *counter) {
    const int64_t *dims = operand->dims;
    if (operand->rank == 4) {
        return (cuda_heads){
            cuda_data(operand), dims[1], dims[2], dims[3], ebb_dims_product(operand, 1, 4),
            dims[2] * dims[3],  dims[3]};
    }
    const int64_t heads = ebb_op_int(step->op, counter);
    const int64_t size = dims[2] / heads; // NOLINT(clang-analyzer-core.DivideZero): the core checks
    return (cuda_heads){cuda_data(operand), heads, dims[1], size, dims[1] * dims[2], size, dims[2]};
}

static ebb_status run_attention(const ebb_step *step, ebb_error *error) {
    const ebb_operand *mask = step->inputs[MASK];
    cuda_attention_arguments job = {
        .results = heads_of(step, step->outputs[0], "q_num_heads"),
        .queries = heads_of(step, step->inputs[QUERY], "q_num_heads"),
        .keys = heads_of(step, step->inputs[KEY], "kv_num_heads"),
        .values = heads_of(step, step->inputs[VALUE], "kv_num_heads"),
        .dtype = step->outputs[0]->dtype,
        .mask = cuda_tensor_of(mask),
        .causal = ebb_op_int(step->op, "is_causal") != 0,
        .softcap = ebb_op_float(step->op, "softcap"),
    };
    job.scale = ebb_op_attribute(step->op, "scale")
                    ? ebb_op_float(step->op, "scale")
                    : 1 / sqrtf((float)ebb_max(job.queries.size, 1));
    job.visible_keys = job.keys.tokens;
    if (mask) {
        const int64_t length = mask->dims[mask->rank - 1];
        if (length != 1 || !ebb_op_int(step->op, "mask_broadcasts")) {
            job.visible_keys = ebb_min(length, job.keys.tokens);
        }
        ebb_broadcast_strides(mask, 4, job.mask_strides);
    }
    job.tasks = step->outputs[0]->dims[0] * job.results.heads *
                ebb_divide_up(job.results.tokens, CUDA_QUERY_TILE) *
                ebb_divide_up(job.results.size, CUDA_VALUE_TILE);
    return CUDA_LAUNCH(step, attend, &job, job.tasks, CUDA_THREADS, error);
}

const cuda_op cuda_attention_ops[] = {
    {{.op = "Attention",
      .accept = accept_attention,
      .run = run_attention,
      .narrowing = EBB_NARROW_ALWAYS},
     0},
    {{0}, 0},
};
