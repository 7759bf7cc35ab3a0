/* Trilu, EyeLike and OneHot. */
#include "plugins/ref/copy.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

/* A diagonal's number, moved no further out than it takes to miss the matrix. */
static int64_t near_diagonal(const ebb_operand *matrices, int64_t diagonal) {
    return ebb_clamp(diagonal, -matrices->dims[matrices->rank - 2],
                     matrices->dims[matrices->rank - 1]);
}

typedef struct triangle {
    const ebb_operand *input;
    const ebb_operand *output;
    int64_t diagonal;
    bool upper;
} triangle;

static void keep_triangle(void *argument, int64_t begin, int64_t end) {
    const triangle *job = argument;
    int64_t rows = job->input->dims[job->input->rank - 2];
    int64_t columns = job->input->dims[job->input->rank - 1];
    for (int64_t row = begin; row < end; row++) {
        int64_t crossing = row % rows + job->diagonal;
        int64_t first = job->upper ? ebb_clamp(crossing, 0, columns) : 0;
        int64_t past = job->upper ? columns : ebb_clamp(crossing + 1, 0, columns);
        ref_span to = ref_span_of(job->output, row * columns, 1);
        ref_fill(to, 0, first);
        ref_convert(ref_shift(to, first), ref_span_of(job->input, row * columns + first, 1),
                    past - first);
        ref_fill(ref_shift(to, past), 0, columns - past);
    }
}

static ebb_status run_trilu(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *diagonal = ebb_input_of(step, 1);
    triangle job = {input, step->outputs[0],
                    diagonal ? near_diagonal(input, ref_integer_at(diagonal, 0)) : 0,
                    ebb_op_int(step->op, "upper") != 0};
    ref_parallel(step, ebb_dims_product(input, 0, input->rank - 1), input->dims[input->rank - 1],
                 keep_triangle, &job);
    return EBB_OK;
}

static ebb_status run_eye_like(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    int64_t columns = output->dims[1];
    int64_t diagonal = near_diagonal(output, ebb_op_int(step->op, "k"));
    int64_t row = ebb_max(-diagonal, 0);
    int64_t column = ebb_max(diagonal, 0);
    ref_fill(ref_span_of(output, 0, 1), 0, ebb_operand_elements(output));
    ref_fill(ref_span_of(output, row * columns + column, columns + 1), 1,
             ebb_min(output->dims[0] - row, columns - column));
    return EBB_OK;
}

static ebb_status run_one_hot(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *indices = step->inputs[0];
    const ebb_operand *values = step->inputs[2];
    const ebb_operand *output = step->outputs[0];
    int32_t axis = (int32_t)ebb_from_end(ebb_op_int(step->op, "axis"), output->rank);
    const ref_split lines = ref_split_at(output, axis);
    int64_t depth = lines.length;
    ebb_operand off = ref_reshaped(values, 0, NULL);
    ref_broadcast(step, output, &off);
    for (int64_t line = 0; line < ref_line_count(&lines); line++) {
        int64_t index = ref_integer_at(indices, line);
        bool wrapped = index < 0 && indices->dtype == EBB_UINT64;
        if (index >= -depth && index < depth && !wrapped) {
            int64_t at = ref_line_start(&lines, line) + ebb_from_end(index, depth) * lines.after;
            ref_convert(ref_span_of(output, at, 1), ref_span_of(values, 1, 1), 1);
        }
    }
    return EBB_OK;
}

const ebb_kernel ref_pattern_kernels[] = {
    {.op = "EyeLike", .run = run_eye_like},
    {.op = "OneHot", .run = run_one_hot},
    {.op = "Trilu", .run = run_trilu, .in_place_inputs = EBB_INPUT(0)},
    {0},
};
