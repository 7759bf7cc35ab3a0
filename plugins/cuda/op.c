#include "plugins/cuda/op.h"

#include "plugins/common/half.h"

#define DEFAULT_ALLOWANCE ((uint64_t)32 << 20)
#define SMALL_WORKSPACE ((uint64_t)64 << 10) /* many fast engines need a few bytes, and no more */
#define MOST_BLOCKS (1 << 20)

int64_t cuda_integer_at(const ebb_operand *operand, int64_t index) {
    return operand->dtype == EBB_INT32 ? ((const int32_t *)operand->data)[index]
                                       : ((const int64_t *)operand->data)[index];
}

float cuda_real_at(const ebb_operand *operand, int64_t index) {
    return operand->dtype == EBB_FLOAT16
               ? ebb_from_float16(((const uint16_t *)operand->data)[index])
               : ((const float *)operand->data)[index];
}

int32_t cuda_choice(const ebb_step *step, const char *name, const char *const *choices) {
    for (int32_t i = 0; choices[i]; i++) {
        if (strcmp(choices[i], ebb_op_string(step->op, name)) == 0) {
            return i;
        }
    }
    return -1;
}

int32_t cuda_accept_real(const ebb_step *step) {
    for (uint32_t i = 1; i < step->output_count; i++) {
        if (step->outputs[i]) {
            return false;
        }
    }
    return cuda_is_real(step->inputs[0]->dtype);
}

/* Asking the library would double the cost of a new shape. What it can use is copies of operands in
 * other layouts, and partial sums. */
void cuda_ask_for_workspace(const ebb_step *step, uint64_t operand_bytes, ebb_needs *out_needs) {
    const uint64_t allowance = step->workspace_bytes ? step->workspace_bytes : DEFAULT_ALLOWANCE;
    const uint64_t useful = 4 * operand_bytes + SMALL_WORKSPACE;
    out_needs->least_workspace_bytes = allowance < SMALL_WORKSPACE ? 0 : SMALL_WORKSPACE;
    out_needs->preferred_workspace_bytes = useful < allowance ? useful : allowance;
}

static bool continues(const cuda_walk_axis *inner, const cuda_walk_axis *outer) {
    for (size_t i = 0; i < CUDA_WALK_OPERANDS; i++) {
        if (outer->strides[i] != inner->strides[i] * inner->size) {
            return false;
        }
    }
    return true;
}

void cuda_walk_simplify(cuda_walk *walk) {
    cuda_walk sorted = {.count = 1};
    for (int32_t i = 0; i < walk->rank; i++) {
        const cuda_walk_axis *axis = &walk->axes[i];
        sorted.count *= axis->size;
        if (axis->size > 1) {
            int32_t place = sorted.rank++;
            for (; place > 0 && sorted.axes[place - 1].strides[0] > axis->strides[0]; place--) {
                sorted.axes[place] = sorted.axes[place - 1];
            }
            sorted.axes[place] = *axis;
        }
    }
    *walk = (cuda_walk){sorted.count, 1, {sorted.rank ? sorted.axes[0] : (cuda_walk_axis){1, {0}}}};
    for (int32_t i = 1; i < sorted.rank; i++) {
        cuda_walk_axis *last = &walk->axes[walk->rank - 1];
        if (continues(last, &sorted.axes[i])) {
            last->size *= sorted.axes[i].size;
        } else {
            cuda_walk_add(walk, sorted.axes[i]);
        }
    }
}

cuda_walk cuda_walk_broadcast(const ebb_operand *const *operands, size_t count) {
    cuda_walk walk = {.rank = operands[0]->rank};
    for (size_t i = 0; i < count; i++) {
        int64_t strides[EBB_MAX_RANK] = {0};
        if (operands[i] && ebb_operand_elements(operands[i]) > 1) {
            ebb_broadcast_strides(operands[i], walk.rank, strides);
        }
        for (int32_t axis = 0; axis < walk.rank; axis++) {
            walk.axes[axis].size = operands[0]->dims[axis];
            walk.axes[axis].strides[i] = strides[axis];
        }
    }
    cuda_walk_simplify(&walk);
    return walk;
}

ebb_status cuda_launch(const ebb_step *step, cuda_kernel kernel, const void *arguments,
                       int64_t count, int threads, ebb_error *error) {
    if (count == 0) {
        return EBB_OK;
    }
    const cuda_backend *backend = step->plugin;
    const cuda_stream *stream = step->stream;
    const int64_t blocks = ebb_min(ebb_divide_up(count, CUDA_THREADS / threads), MOST_BLOCKS);
    void *parameters[] = {(void *)arguments};
    return CUDA_DRIVER(&backend->context.calls, error, cuLaunchKernel, backend->kernels[kernel],
                       (unsigned)blocks, 1, 1, CUDA_THREADS, 1, 1, 0, stream->queue, parameters,
                       NULL);
}
