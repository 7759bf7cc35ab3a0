/* Concat along the channels. In channels-last images the inputs alternate every few floats, so an
 * item fills a run of whole pixels from all of them while that is in the cache. */
#include "plugins/simd/parallel.h"

enum { GOOD_FLOATS = 4096 };

typedef struct joining {
    const ebb_step *step;
    int64_t rows;
    int64_t row_floats;
    int64_t channel_floats; /* what one channel adds to a row */
    int64_t rows_together;
    int64_t row_parts;
} joining;

static int32_t accept_concat(const ebb_step *step) {
    return simd_accept_floats(step) && step->outputs[0]->rank >= 4 &&
           ebb_op_int(step->op, "axis") == 1;
}

static void join_rows(const void *argument, int64_t item, float *slot) {
    (void)slot;
    const joining *job = argument;
    const int64_t first = item / job->row_parts * job->rows_together;
    const int64_t end = ebb_min(first + job->rows_together, job->rows);
    float *out = job->step->outputs[0]->data;
    for (uint32_t i = 0; i < job->step->input_count; i++) {
        const float *in = job->step->inputs[i]->data;
        const int64_t length = job->step->inputs[i]->dims[1] * job->channel_floats;
        const simd_range part = simd_part(length, job->row_parts, item % job->row_parts);
        for (int64_t row = first; row < end && (i > 0 || in != out); row++) {
            memcpy(out + row * job->row_floats + part.first, in + row * length + part.first,
                   part.count * sizeof *out);
        }
        out += length;
    }
}

static ebb_status run_concat(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    const int64_t elements = ebb_operand_elements(output);
    joining job = {.step = step};
    job.channel_floats =
        ebb_is_channels_last(output) ? 1 : ebb_dims_product(output, 2, output->rank);
    job.row_floats = output->dims[1] * job.channel_floats;
    job.rows = elements / job.row_floats;
    job.rows_together = ebb_divide_up(GOOD_FLOATS, job.row_floats);
    job.row_parts = ebb_divide_up(job.row_floats, (int64_t)GOOD_FLOATS * step->input_count);
    const simd_work work = {.count = ebb_divide_up(job.rows, job.rows_together) * job.row_parts,
                            .cycles = (double)elements / 2,
                            .run = join_rows};
    simd_work_run(step, &work, &job);
    return EBB_OK;
}

const ebb_kernel simd_concat_kernels[] = {
    {.op = "Concat",
     .layouts = EBB_ANY_LAYOUT,
     .in_place_inputs = EBB_INPUT(0),
     .accept = accept_concat,
     .run = run_concat},
    {0},
};
