/* LinearAttention, which carries a state of a fixed size from token to token. */
#include <math.h>

#include "plugins/ref/heads.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/vectors.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };

/* Each item is one head of keys and values through one sequence. Its slot holds the state, in
 * float64, then a vector of the key's size and one of the value's. */
typedef struct recurrence {
    const ebb_step *step;
    ref_heads queries;
    ref_heads keys;
    ref_heads values;
    ref_heads decays;
    ref_heads results;
    double scale;
    ref_slotted heads;
} recurrence;

typedef struct place {
    int64_t batch;
    int64_t head;
    int64_t token;
} place;

static ref_span vector_at(const ref_heads *of, place at) {
    return ref_head_vector(of, at.batch, at.head, at.token);
}

static void decay_state(const recurrence *job, place at, ref_matrix state, double *logarithms) {
    ref_span decays = vector_at(&job->decays, at);
    decays.stride = job->decays.size > 1;
    ref_load_reals(logarithms, decays, state.rows);
    for (int64_t row = 0; row < state.rows; row++) {
        ref_scale_vector(ref_shift(state.first_row, row * state.pitch).data, exp(logarithms[row]),
                         state.columns);
    }
}

static void write_state(const recurrence *job, place at, ref_matrix state, double *key,
                        double *value) {
    ref_load_reals(key, vector_at(&job->keys, at), state.rows);
    ref_load_reals(value, vector_at(&job->values, at), state.columns);
    const ebb_operand *rates = job->step->inputs[BETA];
    if (rates) { /* the value becomes beta * (value - key x state) */
        int64_t width = rates->dims[2];
        int64_t offset = (at.batch * job->keys.tokens + at.token) * width + at.head % width;
        ref_scale_vector(value, -1, state.columns);
        ref_add_weighted_rows(value, key, state);
        ref_scale_vector(value, -ref_real_at(rates, offset), state.columns);
    }
    for (int64_t row = 0; row < state.rows; row++) {
        double *elements = ref_shift(state.first_row, row * state.pitch).data;
        for (int64_t i = 0; i < state.columns; i++) {
            elements[i] += key[row] * value[i];
        }
    }
}

static void read_state(const recurrence *job, place at, ref_matrix state, double *query,
                       double *result) {
    int64_t group = job->queries.heads / job->keys.heads;
    for (int64_t i = 0; i < group; i++) {
        place own = {at.batch, at.head * group + i, at.token};
        ref_load_reals(query, vector_at(&job->queries, own), state.rows);
        memset(result, 0, state.columns * sizeof *result);
        ref_add_weighted_rows(result, query, state);
        ref_scale_vector(result, job->scale, state.columns);
        ref_store_reals(vector_at(&job->results, own), result, state.columns);
    }
}

static void run_head(const void *argument, int64_t item, void *slot) {
    const recurrence *job = argument;
    ref_matrix state = {ref_dense(slot, EBB_FLOAT64), job->values.size, job->keys.size,
                        job->values.size};
    int64_t elements = state.rows * state.columns;
    double *by_row = (double *)slot + elements;
    double *by_column = by_row + state.rows;
    const ebb_operand *past = job->step->inputs[PAST_STATE];
    if (past) {
        ref_load_reals(slot, ref_span_of(past, item * elements, 1), elements);
    } else {
        memset(slot, 0, elements * sizeof(double));
    }
    place at = {item / job->keys.heads, item % job->keys.heads, 0};
    for (; at.token < job->keys.tokens; at.token++) {
        if (job->decays.size > 0) {
            decay_state(job, at, state, by_row);
        }
        write_state(job, at, state, by_row, by_column);
        read_state(job, at, state, by_row, by_column);
    }
    const ebb_operand *present = ebb_output_of(job->step, 1);
    if (present) {
        ref_store_reals(ref_span_of(present, item * elements, 1), slot, elements);
    }
}

static recurrence describe_recurrence(const ebb_step *step) {
    int64_t heads = ebb_op_int(step->op, "q_num_heads");
    int64_t shared_heads = ebb_op_int(step->op, "kv_num_heads");
    recurrence job = {.step = step,
                      .queries = ref_heads_of(step->inputs[QUERY], heads),
                      .keys = ref_heads_of(step->inputs[KEY], shared_heads),
                      .values = ref_heads_of(step->inputs[VALUE], shared_heads),
                      .decays = ref_heads_of(step->inputs[DECAY], shared_heads),
                      .results = ref_heads_of(step->outputs[0], heads),
                      .scale = ebb_op_float(step->op, "scale")};
    if (job.scale == 0) {
        job.scale = 1 / sqrt((double)ebb_max(job.keys.size, 1));
    }
    if (ebb_length_of(step->outputs[0]) > 0 || ebb_length_of(ebb_output_of(step, 1)) > 0) {
        int64_t elements = job.keys.size * job.values.size;
        job.heads = (ref_slotted){.count = step->inputs[KEY]->dims[0] * shared_heads,
                                  .cost = 4 * (double)job.keys.tokens * (double)elements,
                                  .slot_bytes =
                                      (elements + job.keys.size + job.values.size) * sizeof(double),
                                  .run = run_head};
    }
    return job;
}

static ebb_status measure_linear_attention(const ebb_step *step, ebb_needs *out_needs,
                                           ebb_error *error) {
    (void)error;
    recurrence job = describe_recurrence(step);
    ref_slotted_measure(step, &job.heads, out_needs);
    return EBB_OK;
}

static ebb_status run_linear_attention(const ebb_step *step, ebb_error *error) {
    (void)error;
    recurrence job = describe_recurrence(step);
    ref_slotted_run(step, &job.heads, &job);
    return EBB_OK;
}

const ebb_kernel ref_linear_attention_kernels[] = {
    {.op = "LinearAttention", .measure = measure_linear_attention, .run = run_linear_attention},
    {0},
};
