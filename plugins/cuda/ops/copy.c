#include "plugins/cuda/ops/copy.h"

enum { TO, FROM };

#define WIDEST_ELEMENT 16
#define LEAST_TRANSPOSED_SIDE 8

cuda_walk cuda_walk_over(const int64_t *dims, const ebb_operand *to, const ebb_operand *from) {
    int64_t to_strides[EBB_MAX_RANK];
    int64_t from_strides[EBB_MAX_RANK];
    ebb_strides(to, to_strides);
    ebb_strides(from, from_strides);
    cuda_walk walk = {0};
    for (int32_t axis = 0; axis < to->rank; axis++) {
        cuda_walk_add(&walk, (cuda_walk_axis){dims[axis], {to_strides[axis], from_strides[axis]}});
    }
    return walk;
}

/* Makes one element of each two neighbours, if every such pair is aligned on both sides. */
static bool widen(cuda_copy_arguments *job) {
    cuda_walk *walk = &job->walk;
    const uint64_t wider = 2 * (uint64_t)job->element_bytes;
    bool can = wider <= WIDEST_ELEMENT && ((job->to | job->from) & (wider - 1)) == 0 &&
               walk->axes[0].size % 2 == 0 && walk->axes[0].strides[TO] == 1 &&
               walk->axes[0].strides[FROM] == 1;
    for (int32_t i = 1; i < walk->rank; i++) {
        can &= walk->axes[i].strides[TO] % 2 == 0 && walk->axes[i].strides[FROM] % 2 == 0;
    }
    if (!can) {
        return false;
    }
    job->element_bytes *= 2;
    walk->count /= 2;
    walk->axes[0].size /= 2;
    for (int32_t i = 1; i < walk->rank; i++) {
        walk->axes[i].strides[TO] /= 2;
        walk->axes[i].strides[FROM] /= 2;
    }
    return true;
}

/* The axis that is dense in the source, if it is worth going through squares for; or 0. */
static int32_t transposed_axis(const cuda_copy_arguments *job) {
    const cuda_walk_axis *axes = job->walk.axes;
    if (job->element_bytes > 4 || axes[0].strides[TO] != 1 || axes[0].strides[FROM] <= 1 ||
        axes[0].size < LEAST_TRANSPOSED_SIDE) {
        return 0;
    }
    int32_t axis = job->walk.rank - 1;
    while (axis > 0 && (axes[axis].strides[FROM] != 1 || axes[axis].size < LEAST_TRANSPOSED_SIDE)) {
        axis--;
    }
    return axis;
}

static ebb_status transpose(const ebb_step *step, const cuda_copy_arguments *copy, int32_t axis,
                            ebb_error *error) {
    const cuda_walk_axis *along_row = &copy->walk.axes[0];
    const cuda_walk_axis *along_column = &copy->walk.axes[axis];
    cuda_transpose_arguments job = {*copy, along_column->size, along_row->size,
                                    along_column->strides[TO], along_row->strides[FROM]};
    cuda_walk *matrices = &job.matrices.walk;
    matrices->axes[0].size = matrices->axes[axis].size = 1;
    cuda_walk_simplify(matrices);
    const int64_t squares = matrices->count * ebb_divide_up(job.rows, CUDA_TILE) *
                            ebb_divide_up(job.columns, CUDA_TILE);
    return CUDA_LAUNCH(step, transpose, &job, squares, CUDA_THREADS, error);
}

ebb_status cuda_copy(const ebb_step *step, cuda_walk walk, const ebb_operand *to, int64_t to_offset,
                     const ebb_operand *from, int64_t from_offset, ebb_error *error) {
    const int32_t bytes = (int32_t)ebb_dtype_bytes(to->dtype);
    cuda_walk_simplify(&walk);
    cuda_copy_arguments job = {walk, cuda_data(to) + (uint64_t)(to_offset * bytes),
                               cuda_data(from) + (uint64_t)(from_offset * bytes), bytes};
    if (walk.count == 0) {
        return EBB_OK;
    }
    while (widen(&job)) {
    }
    const int32_t axis = transposed_axis(&job);
    return axis ? transpose(step, &job, axis, error)
                : CUDA_LAUNCH(step, copy, &job, job.walk.count, 1, error);
}

ebb_status cuda_broadcast(const ebb_step *step, const ebb_operand *from, ebb_error *error) {
    const ebb_operand *operands[] = {step->outputs[0], from};
    return from->data == operands[TO]->data
               ? EBB_OK
               : cuda_copy(step, cuda_walk_broadcast(operands, 2), operands[TO], 0, from, 0, error);
}
