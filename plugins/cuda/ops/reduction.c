/* The Reduce ops, and the global poolings. Each one's variant is its row of `recipes`. */
#include "plugins/cuda/op.h"

#define LEAST_TERMS_PER_THREAD 8
#define BLOCKS_PER_MULTIPROCESSOR 4

enum { SUM, MEAN, MAX, MIN, PRODUCT, L1, L2, SUM_OF_SQUARES, LOG_OF_SUM, GLOBAL_MEAN, GLOBAL_MAX };

static const struct recipe {
    cuda_formula before, combine, after;
    bool averages;
} recipes[] = {
    [SUM] = {.combine = CUDA_ADD},
    [MEAN] = {.combine = CUDA_ADD, .averages = true},
    [MAX] = {.combine = CUDA_MAXIMUM},
    [MIN] = {.combine = CUDA_MINIMUM},
    [PRODUCT] = {.combine = CUDA_MULTIPLY},
    [L1] = {.before = CUDA_ABS, .combine = CUDA_ADD},
    [L2] = {.before = CUDA_SQUARE, .combine = CUDA_ADD, .after = CUDA_SQRT},
    [SUM_OF_SQUARES] = {.before = CUDA_SQUARE, .combine = CUDA_ADD},
    [LOG_OF_SUM] = {.combine = CUDA_ADD, .after = CUDA_LOG},
    [GLOBAL_MEAN] = {.combine = CUDA_ADD, .averages = true},
    [GLOBAL_MAX] = {.combine = CUDA_MAXIMUM},
};

/* Bit i stands for axis i. */
static uint32_t reduced_axes(const ebb_step *step) {
    if (cuda_variant(step) >= GLOBAL_MEAN) {
        return ~3U;
    }
    const ebb_operand *listed = ebb_input_of(step, 1);
    uint32_t axes = ebb_length_of(listed) || ebb_op_int(step->op, "noop_with_empty_axes") ? 0 : ~0U;
    for (int64_t i = 0; i < ebb_length_of(listed); i++) {
        axes |= 1U << ebb_from_end(cuda_integer_at(listed, i), step->inputs[0]->rank);
    }
    return axes;
}

/* Reads should span a warp, and beyond that threads go where there is work for them. */
static void share_out_threads(cuda_reduce_arguments *job) {
    job->terms_are_adjacent = job->terms.axes[0].strides[0] == 1;
    const int64_t side_by_side =
        job->terms_are_adjacent ? 1 : ebb_min(job->results.count, CUDA_WARP);
    const int64_t wanted =
        ebb_max(job->terms.count / LEAST_TERMS_PER_THREAD,
                job->terms_are_adjacent ? ebb_min(job->terms.count, CUDA_WARP) : 1);
    job->lanes = 1;
    while (2 * (int64_t)job->lanes <= ebb_min(wanted, CUDA_THREADS / side_by_side)) {
        job->lanes *= 2;
    }
}

static int64_t count_blocks(const cuda_reduce_arguments *job) {
    return ebb_divide_up(job->results.count, CUDA_THREADS / job->lanes) * job->parts;
}

/* In one part. Results are dense in the order in which the source stores their axes. */
static cuda_reduce_arguments describe(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    const struct recipe *recipe = &recipes[cuda_variant(step)];
    cuda_reduce_arguments job = {.to = cuda_tensor_of(step->outputs[0]),
                                 .from = cuda_tensor_of(input),
                                 .before = recipe->before,
                                 .combine = recipe->combine,
                                 .after = recipe->after,
                                 .parts = 1};
    const uint32_t reduced = reduced_axes(step);
    int64_t source_stride = 1;
    int64_t result_stride = 1;
    for (int32_t place = input->rank - 1; place >= 0; place--) {
        const int32_t axis = ebb_stored_axis(input, place);
        const int64_t size = input->dims[axis];
        if (reduced >> axis & 1) {
            cuda_walk_add(&job.terms, (cuda_walk_axis){size, {source_stride}});
        } else {
            cuda_walk_add(&job.results, (cuda_walk_axis){size, {result_stride, source_stride}});
            result_stride *= size;
        }
        source_stride *= size;
    }
    cuda_walk_simplify(&job.terms);
    cuda_walk_simplify(&job.results);
    job.scale = recipe->averages ? 1 / (double)job.terms.count : 1;
    share_out_threads(&job);
    return job;
}

/* A few results of many terms would leave most of the card idle, so their terms are cut in parts.
 */
static int64_t useful_parts(const ebb_step *step, const cuda_reduce_arguments *job) {
    const cuda_backend *backend = step->plugin;
    return ebb_min((int64_t)BLOCKS_PER_MULTIPROCESSOR * backend->multiprocessors /
                       count_blocks(job),
                   job->terms.count / ((int64_t)job->lanes * 4 * LEAST_TERMS_PER_THREAD));
}

static ebb_status measure_reduction(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const cuda_reduce_arguments job = describe(step);
    const int64_t parts = useful_parts(step, &job);
    out_needs->preferred_workspace_bytes =
        parts > 1 ? parts * job.results.count * sizeof(double) : 0;
    return EBB_OK;
}

static ebb_status run_reduction(const ebb_step *step, ebb_error *error) {
    cuda_reduce_arguments job = describe(step);
    const int64_t results = job.results.count;
    const int64_t parts = (int64_t)(step->workspace_bytes / sizeof(double)) / results;
    if (parts > 1) {
        cuda_reduce_arguments first = job;
        first.to = job.from = (cuda_tensor){cuda_address_of(step->workspace), EBB_FLOAT64};
        job.before = CUDA_IDENTITY;
        first.parts = parts;
        CUDA_TRY(CUDA_LAUNCH(step, reduce, &first, count_blocks(&first), CUDA_THREADS, error));
        job.results = (cuda_walk){results, 1, {{results, {1, 1}}}};
        job.terms = (cuda_walk){parts, 1, {{parts, {results}}}};
        share_out_threads(&job);
    }
    return CUDA_LAUNCH(step, reduce, &job, count_blocks(&job), CUDA_THREADS, error);
}

#define REDUCES(name)                                                                              \
    .op = (name), .accept = cuda_accept_real, .measure = measure_reduction, .run = run_reduction
#define STAYS_IN_RANGE(name) REDUCES(name), .narrowing = EBB_NARROW_TO_FOLLOW

const cuda_op cuda_reduction_ops[] = {
    {{STAYS_IN_RANGE("GlobalAveragePool"), .layouts = EBB_ANY_LAYOUT}, GLOBAL_MEAN},
    {{STAYS_IN_RANGE("GlobalMaxPool"), .layouts = EBB_ANY_LAYOUT}, GLOBAL_MAX},
    {{REDUCES("ReduceL1")}, L1},
    {{REDUCES("ReduceL2")}, L2},
    {{REDUCES("ReduceLogSum")}, LOG_OF_SUM},
    {{STAYS_IN_RANGE("ReduceMax")}, MAX},
    {{STAYS_IN_RANGE("ReduceMean")}, MEAN},
    {{STAYS_IN_RANGE("ReduceMin")}, MIN},
    {{REDUCES("ReduceProd")}, PRODUCT},
    {{REDUCES("ReduceSum")}, SUM},
    {{REDUCES("ReduceSumSquare")}, SUM_OF_SQUARES},
    {{0}, 0},
};
