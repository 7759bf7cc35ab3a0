#include "plugins/ref/expression.h"

#include <stdatomic.h>

#include "plugins/common/walk.h"
#include "plugins/ref/parallel.h"

const void *ref_read_block(const ebb_operand *input, const ebb_operand *output, int64_t begin,
                           int64_t count, ebb_dtype dtype, ref_buffer *buffer) {
    ebb_walk walk;
    ebb_cursor cursor;
    ebb_walk_broadcast(output, input, &walk);
    ebb_cursor_seek(&walk, begin, &cursor);
    int64_t stride = walk.axes[0].from;
    if (input->dtype == dtype && stride == 1 && ebb_cursor_run(&walk, &cursor, count) == count) {
        return ref_address(input->data, dtype, cursor.from);
    }
    for (int64_t done = 0, run = 0; done < count; done += run) {
        run = ebb_cursor_run(&walk, &cursor, count - done);
        ref_convert(ref_shift(ref_dense(buffer, dtype), done),
                    ref_span_of(input, cursor.from, stride), run);
        ebb_cursor_advance(&walk, &cursor, run);
    }
    return buffer;
}

typedef struct evaluation {
    const ref_expression *expression;
    const ebb_operand *output;
    ebb_dtype dtype; /* that it is computed in */
    atomic_bool divided_by_zero;
} evaluation;

/* The inputs' own type if they agree and it has a loop, or else a wide one that suits them all. */
static ebb_dtype compute_type(const ref_expression *expression) {
    const ref_formula *formula = expression->formula;
    uint32_t first = formula->takes_condition ? 1 : 0;
    ebb_dtype dtype = expression->inputs[first]->dtype;
    for (uint32_t i = first + 1; i < expression->input_count; i++) {
        ebb_dtype other = expression->inputs[i]->dtype;
        if (other != dtype) {
            dtype = ref_is_real(dtype) ? EBB_FLOAT64 : ref_wide_type(other);
        }
    }
    if (!ref_formula_loop(formula, dtype)) {
        dtype = ref_wide_type(dtype);
    }
    return ref_formula_loop(formula, dtype) ? dtype : EBB_FLOAT64;
}

static void evaluate_block(evaluation *job, int64_t begin, int64_t count) {
    const ref_expression *expression = job->expression;
    const ref_formula *formula = expression->formula;
    ebb_dtype result_type = formula->gives_bool ? EBB_BOOL : job->dtype;
    ref_span output = ref_span_of(job->output, begin, 1);
    ref_buffer buffers[REF_MOST_ARGUMENTS];
    ref_buffer result;
    /* A partial result must not overwrite an input that is yet to be read. */
    bool direct =
        output.dtype == result_type && !(expression->folds && expression->input_count > 2);
    ref_block block = {.count = count,
                       .out = direct ? output.data : &result,
                       .alpha = expression->alpha,
                       .beta = expression->beta};

    for (uint32_t i = 0; i < expression->input_count; i++) {
        uint32_t slot = expression->folds && i > 1 ? 1 : i;
        ebb_dtype dtype = formula->takes_condition && i == 0 ? EBB_BOOL : job->dtype;
        block.in[slot] =
            ref_read_block(expression->inputs[i], job->output, begin, count, dtype, &buffers[slot]);
        if (expression->folds ? i > 0 : i + 1 == expression->input_count) {
            ref_formula_loop(formula, job->dtype)(&block);
            block.in[0] = block.out;
        }
    }
    if (expression->finish) {
        ref_formula_loop(expression->finish, job->dtype)(&block);
    }
    if (!direct) {
        ref_convert(output, ref_dense(&result, result_type), count);
    }
    if (block.divided_by_zero) {
        atomic_store(&job->divided_by_zero, true);
    }
}

static void evaluate_elements(void *job, int64_t begin, int64_t end) {
    for (; begin < end; begin += REF_BLOCK) {
        evaluate_block(job, begin, ebb_min(REF_BLOCK, end - begin));
    }
}

ebb_status ref_evaluate(const ebb_step *step, const ref_expression *expression, ebb_error *error) {
    evaluation job = {expression, step->outputs[0], compute_type(expression), false};
    ref_parallel(step, ebb_operand_elements(job.output), 1, evaluate_elements, &job);
    if (atomic_load(&job.divided_by_zero)) {
        return step->host->fail(error, EBB_ERROR_INPUT, "integer division by zero");
    }
    return EBB_OK;
}
