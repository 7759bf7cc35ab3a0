/* The ops that look for the largest or the least element of each line: ArgMax, ArgMin, Hardmax. */
#include <math.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

typedef struct search {
    const ebb_operand *input;
    const ebb_operand *output;
    int64_t length; /* of the axis */
    int64_t stride;
    bool for_least;
    bool prefer_last;
} search;

/* Turns values of a wide type into keys, of which the largest wins. As in NumPy, NaN always does.
 */
static void make_keys(const search *job, ebb_dtype dtype, ref_buffer *values, int64_t count) {
    const uint64_t sign = UINT64_C(1) << 63;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = values->bits[i];
        if (dtype == EBB_FLOAT64) {
            key = key & sign ? sign - (key & ~sign) : sign + key;
        } else if (dtype == EBB_INT64) {
            key ^= sign;
        }
        bool is_nan = dtype == EBB_FLOAT64 && isnan(values->reals[i]);
        values->bits[i] = is_nan ? UINT64_MAX : job->for_least ? ~key : key;
    }
}

static int64_t search_line(const search *job, int64_t offset) {
    ebb_dtype dtype = ref_wide_type(job->input->dtype);
    uint64_t best_key = 0;
    int64_t best_index = 0;
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        int64_t count = ref_min(REF_BLOCK, job->length - first);
        ref_buffer keys;
        ref_convert(ref_dense(&keys, dtype),
                    ref_span_of(job->input, offset + first * job->stride, job->stride), count);
        make_keys(job, dtype, &keys, count);
        for (int64_t i = 0; i < count; i++) {
            if (keys.bits[i] > best_key || (job->prefer_last && keys.bits[i] == best_key)) {
                best_key = keys.bits[i];
                best_index = first + i;
            }
        }
    }
    return best_index;
}

static void list_winners(void *argument, int64_t begin, int64_t end) {
    const search *job = argument;
    int64_t *indices = job->output->data;
    for (int64_t line = begin; line < end; line++) {
        indices[line] = search_line(job, ref_line_offset(line, job->length, job->stride));
    }
}

static void mark_winners(void *argument, int64_t begin, int64_t end) {
    const search *job = argument;
    for (int64_t line = begin; line < end; line++) {
        int64_t offset = ref_line_offset(line, job->length, job->stride);
        int64_t winner = search_line(job, offset);
        ref_fill(ref_span_of(job->output, offset, job->stride), 0, job->length);
        ref_fill(ref_span_of(job->output, offset + winner * job->stride, 1), 1, 1);
    }
}

static ebb_status search_lines(const ebb_step *step, bool for_least, ref_items *report) {
    const ebb_operand *input = step->inputs[0];
    int32_t axis = ref_axis_attribute(step);
    search job = {.input = input,
                  .output = step->outputs[0],
                  .length = input->dims[axis],
                  .stride = ref_dims_product(input, axis + 1, input->rank),
                  .for_least = for_least,
                  .prefer_last = ebb_op_int(step->op, "select_last_index") != 0};
    ref_parallel(step, ref_dims_product(input, 0, axis) * job.stride, job.length, report, &job);
    return EBB_OK;
}

static ebb_status run_arg_max(const ebb_step *step, ebb_error *error) {
    (void)error;
    return search_lines(step, false, list_winners);
}

static ebb_status run_arg_min(const ebb_step *step, ebb_error *error) {
    (void)error;
    return search_lines(step, true, list_winners);
}

static ebb_status run_hardmax(const ebb_step *step, ebb_error *error) {
    (void)error;
    return search_lines(step, false, mark_winners);
}

const ebb_kernel ref_search_kernels[] = {
    {.op = "ArgMax", .run = run_arg_max},
    {.op = "ArgMin", .run = run_arg_min},
    {.op = "Hardmax", .run = run_hardmax, .in_place_inputs = REF_INPUT(0)},
    {0},
};
