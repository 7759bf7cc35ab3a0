/* CausalConvWithState: a filter along each channel, which goes on from its last few inputs. */
#include "plugins/ref/formulas.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/vectors.h"

enum { SIGNAL, TAPS, BIAS, PAST_SIGNAL };

typedef struct filtering {
    const ebb_step *step;
    int64_t length;
    int64_t memory; /* the positions that the state holds: one fewer than the taps */
    bool activates;
} filtering;

/* Copies from one channel's line, which is its past followed by its input. */
static void read_line(const filtering *job, int64_t line, int64_t first, ref_span to,
                      int64_t count) {
    const ebb_operand *past = job->step->inputs[PAST_SIGNAL];
    int64_t old = ebb_clamp(job->memory - first, 0, count);
    if (past && old > 0) {
        ref_convert(to, ref_span_of(past, line * job->memory + first, 1), old);
    } else {
        ref_fill(to, 0, old);
    }
    if (old < count) {
        int64_t offset = line * job->length + first + old - job->memory;
        ref_convert(ref_shift(to, old), ref_span_of(job->step->inputs[SIGNAL], offset, 1),
                    count - old);
    }
}

static void filter_block(const filtering *job, int64_t line, int64_t first, int64_t count) {
    const ebb_operand *taps = job->step->inputs[TAPS];
    const ebb_operand *bias = job->step->inputs[BIAS];
    int64_t channel = line % taps->dims[0];
    double sums[REF_BLOCK];
    ref_fill(ref_dense(sums, EBB_FLOAT64), bias ? ref_real_at(bias, channel) : 0, count);
    for (int64_t tap = 0; tap <= job->memory; tap++) {
        double values[REF_BLOCK];
        double weight = ref_real_at(taps, channel * taps->dims[2] + tap);
        read_line(job, line, first + tap, ref_dense(values, EBB_FLOAT64), count);
        ref_scale_vector(values, weight, count);
        ref_update(&ref_add, EBB_FLOAT64, sums, values, count);
    }
    if (job->activates) {
        ref_swish.float64(&(ref_block){.count = count, .out = sums, .in = {sums}, .alpha = 1});
    }
    ref_store_reals(ref_span_of(job->step->outputs[0], line * job->length + first, 1), sums, count);
}

static void filter_lines(void *argument, int64_t begin, int64_t end) {
    const filtering *job = argument;
    const ebb_operand *present = ebb_output_of(job->step, 1);
    for (int64_t line = begin; line < end; line++) {
        for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
            filter_block(job, line, first, ebb_min(REF_BLOCK, job->length - first));
        }
        if (present) {
            read_line(job, line, job->length, ref_span_of(present, line * job->memory, 1),
                      job->memory);
        }
    }
}

static ebb_status run_causal_conv(const ebb_step *step, ebb_error *error) {
    (void)error;
    const int64_t *dims = step->inputs[SIGNAL]->dims;
    filtering job = {.step = step,
                     .length = dims[2],
                     .memory = step->inputs[TAPS]->dims[2] - 1,
                     .activates = strcmp(ebb_op_string(step->op, "activation"), "none") != 0};
    ref_parallel(step, dims[0] * dims[1], 8 * (job.length + job.memory), filter_lines, &job);
    return EBB_OK;
}

const ebb_kernel ref_causal_conv_kernels[] = {
    {.op = "CausalConvWithState", .run = run_causal_conv},
    {0},
};
