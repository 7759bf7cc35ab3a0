/* AdaptivePool: one axis is divided into a stated number of windows, which may be unequal. */
#include <math.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

typedef struct pooling {
    ref_split from;
    ref_split to;
    bool takes_max;
} pooling;

/* `count` windows side by side, of `length` positions each. */
static void pool_block(const pooling *job, ref_span to, ref_span from, int64_t length,
                       int64_t count) {
    double results[REF_BLOCK];
    ref_fill(ref_dense(results, EBB_FLOAT64), job->takes_max ? -INFINITY : 0, count);
    for (int64_t position = 0; position < length; position++) {
        double values[REF_BLOCK];
        ref_load_reals(values, ref_shift(from, position * job->from.after), count);
        for (int64_t i = 0; i < count; i++) {
            results[i] = job->takes_max ? fmax(results[i], values[i])
                                        : results[i] + values[i] / (double)length;
        }
    }
    ref_store_reals(to, results, count);
}

static void pool_windows(void *argument, int64_t begin, int64_t end) {
    const pooling *job = argument;
    int64_t after = job->from.after;
    for (int64_t item = begin; item < end; item++) {
        int64_t window = item % job->to.length;
        int64_t first = window * job->from.length / job->to.length;
        int64_t length = ebb_divide_up((window + 1) * job->from.length, job->to.length) - first;
        int64_t source = (item / job->to.length * job->from.length + first) * after;
        for (int64_t done = 0; done < after; done += REF_BLOCK) {
            pool_block(job, ref_span_of(job->to.operand, item * after + done, 1),
                       ref_span_of(job->from.operand, source + done, 1), length,
                       ebb_min(REF_BLOCK, after - done));
        }
    }
}

static ebb_status run_adaptive_pool(const ebb_step *step, ebb_error *error) {
    (void)error;
    int32_t axis = ebb_axis_attribute(step);
    pooling job = {ref_split_at(step->inputs[0], axis), ref_split_at(step->outputs[0], axis),
                   strcmp(ebb_op_string(step->op, "mode"), "max") == 0};
    ref_parallel(step, job.to.before * job.to.length,
                 ebb_divide_up(job.from.length, job.to.length) * job.to.after, pool_windows, &job);
    return EBB_OK;
}

const ebb_kernel ref_adaptive_pool_kernels[] = {
    {.domain = "ebb", .op = "AdaptivePool", .run = run_adaptive_pool},
    {0},
};
