/* CumSum and CumProd, whose totals are kept in the wide types. */
#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

typedef struct running {
    ref_split input;
    const ebb_operand *output;
    bool multiplies;
    bool exclusive;
    bool reverse;
} running;

/* Each of these replaces values with their totals, which go on from `*total`. */
static void total_reals(const running *job, double *values, int64_t count, double *total) {
    for (int64_t i = 0; i < count; i++) {
        double before = *total;
        *total = job->multiplies ? before * values[i] : before + values[i];
        values[i] = job->exclusive ? before : *total;
    }
}

/* Unsigned arithmetic wraps, and gives signed numbers their bits too. */
static void total_integers(const running *job, uint64_t *values, int64_t count, uint64_t *total) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t before = *total;
        *total = job->multiplies ? before * values[i] : before + values[i];
        values[i] = job->exclusive ? before : *total;
    }
}

static void total_line(const running *job, int64_t offset) {
    ebb_dtype dtype = ref_wide_type(job->input.operand->dtype);
    int64_t stride = job->reverse ? -job->input.after : job->input.after;
    offset += job->reverse ? (job->input.length - 1) * job->input.after : 0;
    double real_total = job->multiplies ? 1 : 0;
    uint64_t integer_total = job->multiplies ? 1 : 0;
    for (int64_t done = 0; done < job->input.length; done += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, job->input.length - done);
        int64_t first = offset + done * stride;
        ref_buffer values;
        ref_convert(ref_dense(&values, dtype), ref_span_of(job->input.operand, first, stride),
                    count);
        if (dtype == EBB_FLOAT64) {
            total_reals(job, values.reals, count, &real_total);
        } else {
            total_integers(job, values.bits, count, &integer_total);
        }
        ref_convert(ref_span_of(job->output, first, stride), ref_dense(&values, dtype), count);
    }
}

static void total_lines(void *argument, int64_t begin, int64_t end) {
    const running *job = argument;
    for (int64_t line = begin; line < end; line++) {
        total_line(job, ref_line_start(&job->input, line));
    }
}

static ebb_status run_running(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    int32_t axis = (int32_t)ebb_from_end(ref_integer_at(step->inputs[1], 0), input->rank);
    running job = {.input = ref_split_at(input, axis),
                   .output = step->outputs[0],
                   .multiplies = strcmp(step->op->name, "CumProd") == 0,
                   .exclusive = ebb_op_int(step->op, "exclusive") != 0,
                   .reverse = ebb_op_int(step->op, "reverse") != 0};
    ref_parallel(step, ref_line_count(&job.input), job.input.length, total_lines, &job);
    return EBB_OK;
}

const ebb_kernel ref_cumulative_kernels[] = {
    {.op = "CumSum", .run = run_running, .in_place_inputs = EBB_INPUT(0)},
    {.op = "CumProd", .run = run_running, .in_place_inputs = EBB_INPUT(0)},
    {0},
};
