/* The ops that look for the largest or the least element of each line: ArgMax, ArgMin, Hardmax. */
#include "plugins/ref/parallel.h"
#include "plugins/ref/ranking.h"

typedef struct search {
    ref_split input;
    const ebb_operand *output;
    bool for_least;
    bool prefer_last;
} search;

/* Keys of which the largest wins. As in NumPy, NaN always does. */
static void make_keys(const search *job, uint64_t *out_keys, ref_span elements, int64_t count) {
    ref_order_keys(out_keys, elements, count);
    bool has_nans = ref_is_real(elements.dtype);
    for (int64_t i = 0; job->for_least && i < count; i++) {
        out_keys[i] = has_nans && out_keys[i] == REF_NAN_KEY ? REF_NAN_KEY : ~out_keys[i];
    }
}

static int64_t search_line(const search *job, int64_t offset) {
    ref_span line = ref_span_of(job->input.operand, offset, job->input.after);
    uint64_t best_key = 0;
    int64_t best_index = 0;
    for (int64_t first = 0; first < job->input.length; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, job->input.length - first);
        uint64_t keys[REF_BLOCK];
        make_keys(job, keys, ref_shift(line, first * line.stride), count);
        for (int64_t i = 0; i < count; i++) {
            if (keys[i] > best_key || (job->prefer_last && keys[i] == best_key)) {
                best_key = keys[i];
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
        indices[line] = search_line(job, ref_line_start(&job->input, line));
    }
}

static void mark_winners(void *argument, int64_t begin, int64_t end) {
    const search *job = argument;
    for (int64_t line = begin; line < end; line++) {
        int64_t offset = ref_line_start(&job->input, line);
        int64_t winner = search_line(job, offset);
        ref_fill(ref_span_of(job->output, offset, job->input.after), 0, job->input.length);
        ref_fill(ref_span_of(job->output, offset + winner * job->input.after, 1), 1, 1);
    }
}

static ebb_status search_lines(const ebb_step *step, bool for_least, ref_items *report) {
    search job = {.input = ref_split_at(step->inputs[0], ebb_axis_attribute(step)),
                  .output = step->outputs[0],
                  .for_least = for_least,
                  .prefer_last = ebb_op_int(step->op, "select_last_index") != 0};
    ref_parallel(step, ref_line_count(&job.input), job.input.length, report, &job);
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

const ebb_kernel ref_arg_max_kernels[] = {
    {.op = "ArgMax", .run = run_arg_max},
    {.op = "ArgMin", .run = run_arg_min},
    {.op = "Hardmax", .run = run_hardmax, .in_place_inputs = EBB_INPUT(0)},
    {0},
};
