/* MatMul and Gemm when the second operand cannot be packed at load, as in attention. */
#include "plugins/common/strides.h"
#include "plugins/onednn/bfloat16.h"
#include "plugins/onednn/kernel.h"

/* The size of an operand's axis, counted back from its last, which is 1. 1 if it has none. */
static int64_t size_from_end(const ebb_operand *operand, int32_t back) {
    return back <= operand->rank ? operand->dims[operand->rank - back] : 1;
}

/* A job narrows its rows and the whole of B, which a few rows do not repay. */
static void plan_narrowing(const ebb_step *step, onednn_plan *plan) {
    enum { LEAST_ROWS = 8, MOST_BYTES = 1 << 30 };
    int64_t rows = ebb_divide_up(plan->axes[ONEDNN_WIDTH].output, plan->band_count);
    double bytes =
        (double)(rows + plan->channels) * (double)plan->recipe.input_channels * sizeof(uint16_t);
    if (onednn_wants_bfloat16(step) && plan->axes[ONEDNN_WIDTH].output >= LEAST_ROWS &&
        bytes <= MOST_BYTES) {
        plan->recipe.flags |= ONEDNN_BFLOAT16;
        plan->narrow_buffer_bytes = (uint64_t)bytes;
    }
}

static void plan_product(const ebb_step *step, onednn_plan *plan) {
    const ebb_operand *a = step->inputs[0];
    const ebb_operand *b = step->inputs[1];
    bool transposes_a = ebb_op_int(step->op, "transA") != 0;
    bool transposes_b = ebb_op_int(step->op, "transB") != 0;
    int64_t depth = size_from_end(a, transposes_a ? 2 : 1);
    int64_t columns = b->rank == 1 ? 1 : size_from_end(b, transposes_b ? 2 : 1);
    int64_t all_rows = ebb_operand_elements(step->outputs[0]) / columns;
    /* If there is one B, the whole batch of A is one matrix. */
    int64_t rows = b->rank <= 2 ? all_rows : size_from_end(a, 2);
    onednn_plan_rows(plan, rows, depth, columns);
    plan->image_count = all_rows / rows;
    plan->recipe.operation = depth > 0 ? ONEDNN_MATMUL : ONEDNN_NOTHING;
    plan->recipe.flags = (transposes_a ? ONEDNN_TRANSPOSES_SOURCE : 0) |
                         (transposes_b ? ONEDNN_TRANSPOSES_WEIGHTS : 0);
    onednn_plan_lanes(plan, step, (double)all_rows * (double)depth * (double)columns);
    onednn_plan_bands(plan, INT64_MAX);
    plan_narrowing(step, plan);
}

/* The operand's matrix for one of the output's, under broadcasting. */
static const float *matrix_at(const ebb_step *step, const ebb_operand *operand, int64_t image) {
    const ebb_operand *a = step->inputs[0];
    const ebb_operand *b = step->inputs[1];
    int64_t stride = size_from_end(operand, 1) * size_from_end(operand, 2);
    int64_t offset = 0;
    for (int32_t back = 3; back <= operand->rank; back++) {
        int64_t size = size_from_end(operand, back);
        int64_t broadcast = ebb_max(size_from_end(a, back), size_from_end(b, back));
        offset += image % size * stride;
        image /= broadcast;
        stride *= size;
    }
    return (const float *)operand->data + offset;
}

/* Gemm's alpha, beta and C. */
static void finish_gemm(const onednn_lane *lane, const onednn_job *job, float *product) {
    const ebb_operand *addend = ebb_input_of(lane->step, 2);
    float alpha = ebb_op_float(lane->step->op, "alpha");
    float beta = ebb_op_float(lane->step->op, "beta");
    int64_t columns = job->piece.channels;
    for (int64_t i = 0; alpha != 1 && i < job->piece.output * columns; i++) {
        product[i] *= alpha;
    }
    if (!addend || beta == 0) {
        return;
    }
    int64_t strides[2];
    ebb_broadcast_strides(addend, 2, strides);
    for (int64_t row = 0; row < job->piece.output; row++) {
        const float *values = (const float *)addend->data + (job->first_output + row) * strides[0];
        for (int64_t column = 0; column < columns; column++) {
            product[row * columns + column] += beta * values[column * strides[1]];
        }
    }
}

static void multiply(const onednn_lane *lane, const onednn_job *job, float *product) {
    const ebb_step *step = lane->step;
    int64_t depth = lane->plan->recipe.input_channels;
    const void *left = matrix_at(step, step->inputs[0], job->image) + job->first_input * depth;
    const void *right = matrix_at(step, step->inputs[1], job->image);
    if (lane->plan->recipe.flags & ONEDNN_BFLOAT16) {
        int64_t right_elements = depth * job->piece.channels;
        right = onednn_narrow(right, right_elements, lane->narrow_buffer);
        left = onednn_narrow(left, job->piece.input * depth, lane->narrow_buffer + right_elements);
    }
    onednn_execute(lane, job, left, right, NULL, product);
}

static void run_job(const onednn_lane *lane, const onednn_job *job) {
    const ebb_step *step = lane->step;
    float *product = (float *)step->outputs[0]->data + onednn_output_offset(lane->plan, job);
    if (lane->plan->recipe.operation == ONEDNN_MATMUL) {
        multiply(lane, job, product);
    } else {
        memset(product, 0, (size_t)(job->piece.output * job->piece.channels) * sizeof *product);
    }
    if (onednn_is_op(step, "Gemm")) {
        finish_gemm(lane, job, product);
    }
}

const onednn_method onednn_matmul = {.plan = plan_product, .run_job = run_job};
