/* Reductions, which are computed in the wide types: the Reduce ops and global pooling. */
#include <math.h>

#include "plugins/common/walk.h"
#include "plugins/ref/formulas.h"
#include "plugins/ref/parallel.h"

typedef struct reducer {
    const ref_formula *prepare; /* optional: for each input */
    const ref_formula *join;
    const ref_formula *finish; /* optional: for each total */
    double of_nothing;
    bool is_mean;
    bool is_real; /* integers are reduced as floats too */
} reducer;

typedef struct reduction {
    const reducer *how;
    const ebb_operand *input;
    const ebb_operand *output;
    ebb_dtype dtype;
    ebb_walk kept;    /* joins each output to the first of its inputs */
    ebb_walk reduced; /* goes on from there, by `from` */
    int64_t terms;    /* inputs for each output */
} reduction;

/* Joins `count` inputs into the lanes, or starts the lanes with them. */
static void join_terms(const reduction *job, ref_span terms, int64_t count, void *lanes,
                       bool start) {
    ref_buffer buffer;
    void *values = start ? lanes : &buffer;
    ref_convert(ref_dense(values, job->dtype), terms, count);
    if (job->how->prepare) {
        ref_update(job->how->prepare, job->dtype, values, NULL, count);
    }
    if (!start) {
        ref_update(job->how->join, job->dtype, lanes, values, count);
    }
}

static void store_totals(const reduction *job, ref_buffer *totals, int64_t offset, int64_t count) {
    if (job->how->is_mean) {
        ref_buffer divisors;
        ref_fill(ref_dense(&divisors, job->dtype), (double)job->terms, count);
        ref_update(&ref_divide, job->dtype, totals, &divisors, count);
    }
    if (job->how->finish) {
        ref_update(job->how->finish, job->dtype, totals, NULL, count);
    }
    ref_convert(ref_span_of(job->output, offset, job->kept.axes[0].to),
                ref_dense(totals, job->dtype), count);
}

/* Reduces several neighbouring outputs side by side, each in a lane. */
static void reduce_across(const reduction *job, int64_t offset, int64_t count, ref_buffer *totals) {
    ebb_cursor at = {0};
    for (int64_t term = 0; term < job->terms; term++) {
        join_terms(job, ref_span_of(job->input, offset + at.from, job->kept.axes[0].from), count,
                   totals, term == 0);
        ebb_cursor_advance(&job->reduced, &at, 1);
    }
}

/* Reduces one output: spreads its inputs over lanes, and then joins those in halves. */
static void reduce_along(const reduction *job, int64_t offset, uint64_t *out_total) {
    ref_buffer lanes;
    ebb_cursor at = {0};
    for (int64_t done = 0, run = 0; done < job->terms; done += run) {
        run = ebb_cursor_run(&job->reduced, &at, REF_BLOCK);
        join_terms(job, ref_span_of(job->input, offset + at.from, job->reduced.axes[0].from), run,
                   &lanes, done == 0);
        ebb_cursor_advance(&job->reduced, &at, run);
    }
    for (int64_t left = ebb_min(job->reduced.axes[0].size, REF_BLOCK); left > 1; left -= left / 2) {
        ref_update(job->how->join, job->dtype, &lanes, &lanes.bits[left - left / 2], left / 2);
    }
    memcpy(out_total, &lanes, sizeof *out_total);
}

static bool goes_along(const reduction *job) {
    enum { SHORT_RUN = 16 };
    const ebb_walk_axis *kept = &job->kept.axes[0];
    const ebb_walk_axis *reduced = &job->reduced.axes[0];
    bool both_long = kept->size >= SHORT_RUN && reduced->size >= SHORT_RUN;
    return both_long ? reduced->from < kept->from : reduced->size > kept->size;
}

static void reduce_outputs(void *argument, int64_t begin, int64_t end) {
    const reduction *job = argument;
    ebb_cursor at;
    ebb_cursor_seek(&job->kept, begin, &at);
    for (int64_t run = 0; begin < end; begin += run) {
        run = ebb_cursor_run(&job->kept, &at, ebb_min(REF_BLOCK, end - begin));
        ref_buffer totals;
        if (goes_along(job)) {
            for (int64_t i = 0; i < run; i++) {
                reduce_along(job, at.from + i * job->kept.axes[0].from, &totals.bits[i]);
            }
        } else {
            reduce_across(job, at.from, run, &totals);
        }
        store_totals(job, &totals, at.to, run);
        ebb_cursor_advance(&job->kept, &at, run);
    }
}

/* `axes` has a bit for each axis that is reduced. */
static void reduce(const ebb_step *step, uint32_t axes) {
    enum { LEAST_LANES = 64 };
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    reduction job = {.how = step->kernel_data, .input = input, .output = output};
    job.dtype = job.how->is_real ? EBB_FLOAT64 : ref_wide_type(input->dtype);

    int64_t input_strides[EBB_MAX_RANK];
    int64_t output_strides[EBB_MAX_RANK];
    ebb_strides(input, input_strides);
    ebb_strides(output, output_strides);
    for (int32_t axis = 0; axis < input->rank; axis++) {
        int64_t stride = input_strides[axis];
        if (axes >> axis & 1) {
            ebb_walk_add(&job.reduced, input->dims[axis], stride, stride);
        } else {
            int32_t output_axis = output->rank == input->rank ? axis : job.kept.rank;
            ebb_walk_add(&job.kept, input->dims[axis], output_strides[output_axis], stride);
        }
    }
    ebb_walk_simplify(&job.kept);
    ebb_walk_simplify(&job.reduced);
    job.terms = ebb_walk_elements(&job.reduced);

    int64_t outputs = ebb_operand_elements(output);
    if (job.terms == 0) {
        double value = job.how->of_nothing;
        ref_fill(ref_span_of(output, 0, 1), output->dtype == EBB_BOOL ? value > 0 : value, outputs);
    } else {
        int64_t most_cost = goes_along(&job) ? job.terms : REF_TASK_ELEMENTS / LEAST_LANES;
        ref_parallel(step, outputs, ebb_min(job.terms, most_cost), reduce_outputs, &job);
    }
}

static ebb_status run_reduce(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *list = ebb_input_of(step, 1);
    bool all = ebb_length_of(list) == 0 && !ebb_op_int(step->op, "noop_with_empty_axes");
    uint32_t axes = all ? UINT32_MAX : 0;
    for (int64_t i = 0; i < ebb_length_of(list); i++) {
        axes |= 1U << ebb_from_end(ref_integer_at(list, i), step->inputs[0]->rank);
    }
    reduce(step, axes);
    return EBB_OK;
}

static ebb_status run_global_pool(const ebb_step *step, ebb_error *error) {
    (void)error;
    reduce(step, UINT32_MAX << 2);
    return EBB_OK;
}

static const reducer sum = {.join = &ref_add};
static const reducer mean = {.join = &ref_add, .of_nothing = NAN, .is_mean = true};
static const reducer sum_of_sizes = {.prepare = &ref_abs, .join = &ref_add};
static const reducer sum_of_squares = {.prepare = &ref_square, .join = &ref_add};
static const reducer norm = {
    .prepare = &ref_square, .join = &ref_add, .finish = &ref_sqrt, .is_real = true};
static const reducer log_sum = {
    .join = &ref_add, .finish = &ref_log, .of_nothing = -INFINITY, .is_real = true};
static const reducer log_sum_exp = {
    .join = &ref_add_logs, .of_nothing = -INFINITY, .is_real = true};
static const reducer product = {.join = &ref_multiply, .of_nothing = 1};
static const reducer maximum = {.join = &ref_maximum, .of_nothing = -INFINITY};
static const reducer minimum = {.join = &ref_minimum, .of_nothing = INFINITY};

const ebb_kernel ref_reduce_kernels[] = {
    {.op = "ReduceSum", .run = run_reduce, .data = &sum},
    {.op = "ReduceMean", .run = run_reduce, .data = &mean},
    {.op = "ReduceL2", .run = run_reduce, .data = &norm},
    {.op = "ReduceL1", .run = run_reduce, .data = &sum_of_sizes},
    {.op = "ReduceSumSquare", .run = run_reduce, .data = &sum_of_squares},
    {.op = "ReduceLogSum", .run = run_reduce, .data = &log_sum},
    {.op = "ReduceLogSumExp", .run = run_reduce, .data = &log_sum_exp},
    {.op = "ReduceProd", .run = run_reduce, .data = &product},
    {.op = "ReduceMax", .run = run_reduce, .data = &maximum},
    {.op = "ReduceMin", .run = run_reduce, .data = &minimum},
    {.op = "GlobalAveragePool", .run = run_global_pool, .data = &mean, .layouts = EBB_ANY_LAYOUT},
    {.op = "GlobalMaxPool", .run = run_global_pool, .data = &maximum, .layouts = EBB_ANY_LAYOUT},
    {0},
};
