/* Transpose and Reorder, for elements of four bytes. An item is a tile of the plane of two axes:
 * the one that is dense in the output, and the one that is dense in the input. */
#include "plugins/common/walk.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/turn.h"

enum { TILE_ELEMENTS = 4096, TILE_SIDE = 64 };

typedef uint32_t word;

typedef struct transposition {
    const word *from;
    word *to;
    ebb_walk_axis along;  /* dense in the output */
    ebb_walk_axis across; /* dense in the input, unless `along` is that too */
    ebb_walk planes;
    int64_t tile_along;
    int64_t tile_across;
} transposition;

static void copy_tile(const void *argument, int64_t item, float *slot) {
    (void)slot;
    const transposition *job = argument;
    const int64_t tiles_along = ebb_divide_up(job->along.size, job->tile_along);
    const int64_t tiles_across = ebb_divide_up(job->across.size, job->tile_across);
    const int64_t i = item % tiles_along * job->tile_along;
    const int64_t j = item / tiles_along % tiles_across * job->tile_across;
    const int64_t along = ebb_min(job->tile_along, job->along.size - i);
    const int64_t across = ebb_min(job->tile_across, job->across.size - j);
    ebb_cursor plane;
    ebb_cursor_seek(&job->planes, item / tiles_along / tiles_across, &plane);
    const word *from = job->from + plane.from + i * job->along.from + j * job->across.from;
    word *to = job->to + plane.to + i + j * job->across.to;
    if (job->along.from != 1) {
        simd_turn(from, job->along.from, to, job->across.to, along, across);
        return;
    }
    for (int64_t row = 0; row < across; row++) {
        memcpy(to + row * job->across.to, from + row * job->across.from, along * sizeof *to);
    }
}

/* The walk is simplified, and visits every element of both operands once. */
static void copy(const ebb_step *step, const ebb_walk *walk) {
    transposition job = {.from = step->inputs[0]->data,
                         .to = step->outputs[0]->data,
                         .along = walk->axes[0],
                         .across = {1, 0, 0}};
    for (int32_t i = 1; i < walk->rank; i++) {
        if (job.along.from == 1 ? i == 1 : walk->axes[i].from == 1) {
            job.across = walk->axes[i];
        } else {
            job.planes.axes[job.planes.rank++] = walk->axes[i];
        }
    }
    const int64_t side = job.along.from == 1 ? 1 : ebb_min(job.across.size, TILE_SIDE);
    job.tile_along = ebb_min(job.along.size, simd_round_up(TILE_ELEMENTS / side, SIMD_TURN_SIDE));
    job.tile_across = simd_round_up(ebb_divide_up(TILE_ELEMENTS, job.tile_along), SIMD_TURN_SIDE);
    const simd_work work = {.count = ebb_walk_elements(&job.planes) *
                                     ebb_divide_up(job.along.size, job.tile_along) *
                                     ebb_divide_up(job.across.size, job.tile_across),
                            .cycles = (double)ebb_walk_elements(walk),
                            .run = copy_tile};
    simd_work_run(step, &work, &job);
}

static int32_t accept_words(const ebb_step *step) {
    return ebb_dtype_bytes(step->inputs[0]->dtype) == sizeof(word);
}

static ebb_status run_transpose(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    const int32_t rank = output->rank;
    const ebb_attribute *order = ebb_op_attribute(step->op, "perm");
    int64_t from[EBB_MAX_RANK];
    int64_t to[EBB_MAX_RANK];
    ebb_strides(step->inputs[0], from);
    ebb_strides(output, to);
    ebb_walk walk = {0};
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t source =
            order && order->count > 0 ? (order->ints[axis] + rank) % rank : rank - 1 - axis;
        ebb_walk_add(&walk, output->dims[axis], to[axis], from[source]);
    }
    ebb_walk_simplify(&walk);
    copy(step, &walk);
    return EBB_OK;
}

static ebb_status run_reorder(const ebb_step *step, ebb_error *error) {
    (void)error;
    ebb_walk walk;
    ebb_walk_broadcast(step->outputs[0], step->inputs[0], &walk);
    copy(step, &walk);
    return EBB_OK;
}

const ebb_kernel simd_transpose_kernels[] = {
    {.op = "Transpose", .accept = accept_words, .run = run_transpose},
    {.domain = "ebb",
     .op = "Reorder",
     .layouts = EBB_ANY_LAYOUT,
     .accept = accept_words,
     .run = run_reorder},
    {0},
};
