/* RotaryEmbedding, and the two ops that carry a state of a fixed size from token to token:
 * LinearAttention and CausalConvWithState. */
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/formulas.h"
#include "plugins/ref/heads.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/vectors.h"

/* ---- RotaryEmbedding ---- */

enum { COSINES = 1, SINES, POSITIONS };

typedef struct rotation {
    const ebb_step *step;
    ref_heads input;
    ref_heads output;
    int64_t pairs;
    int64_t stride;           /* from one pair to the next */
    int64_t distance;         /* between the two of a pair */
    int64_t token_strides[3]; /* in the positions, or without them in the angles */
} rotation;

static void rotate_vector(const rotation *job, ref_span to, ref_span from, int64_t angles) {
    to.stride = from.stride = job->stride;
    for (int64_t first = 0; first < job->pairs; first += REF_BLOCK) {
        int64_t count = ref_min(REF_BLOCK, job->pairs - first);
        int64_t offset = first * job->stride;
        double cosines[REF_BLOCK];
        double sines[REF_BLOCK];
        double real[REF_BLOCK];
        double imaginary[REF_BLOCK];
        ref_load_reals(cosines, ref_span_of(job->step->inputs[COSINES], angles + first, 1), count);
        ref_load_reals(sines, ref_span_of(job->step->inputs[SINES], angles + first, 1), count);
        ref_load_reals(real, ref_shift(from, offset), count);
        ref_load_reals(imaginary, ref_shift(from, offset + job->distance), count);
        for (int64_t i = 0; i < count; i++) {
            double turned = cosines[i] * real[i] - sines[i] * imaginary[i];
            imaginary[i] = sines[i] * real[i] + cosines[i] * imaginary[i];
            real[i] = turned;
        }
        ref_store_reals(ref_shift(to, offset), real, count);
        ref_store_reals(ref_shift(to, offset + job->distance), imaginary, count);
    }
}

static void rotate_tokens(void *argument, int64_t begin, int64_t end) {
    const rotation *job = argument;
    const ebb_operand *positions = job->step->inputs[POSITIONS];
    for (int64_t item = begin; item < end; item++) {
        int64_t batch = item / job->input.tokens;
        int64_t token = item % job->input.tokens;
        int64_t place = batch * job->token_strides[0] + token * job->token_strides[1];
        int64_t angles = positions ? ref_integer_at(positions, place) * job->pairs : place;
        for (int64_t head = 0; head < job->input.heads; head++) {
            ref_span from = ref_head_vector(&job->input, batch, head, token);
            ref_span to = ref_head_vector(&job->output, batch, head, token);
            rotate_vector(job, to, from, angles);
            ref_convert(ref_shift(to, 2 * job->pairs), ref_shift(from, 2 * job->pairs),
                        job->input.size - 2 * job->pairs);
        }
    }
}

static ebb_status run_rotary_embedding(const ebb_step *step, ebb_error *error) {
    const ebb_operand *cosines = step->inputs[COSINES];
    const ebb_operand *positions = step->inputs[POSITIONS];
    for (int64_t i = 0; i < ref_length(positions); i++) {
        int64_t position = ref_integer_at(positions, i);
        if (position < 0 || position >= cosines->dims[0]) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "position %" PRId64 " is outside a cache of %" PRId64, position,
                                    cosines->dims[0]);
        }
    }
    int64_t heads = ebb_op_int(step->op, "num_heads");
    bool interleaved = ebb_op_int(step->op, "interleaved") != 0;
    int64_t pairs = cosines->dims[cosines->rank - 1];
    rotation job = {.step = step,
                    .input = ref_heads_of(step->inputs[0], heads),
                    .output = ref_heads_of(step->outputs[0], heads),
                    .pairs = pairs,
                    .stride = interleaved ? 2 : 1,
                    .distance = interleaved ? 1 : pairs};
    ebb_broadcast_strides(positions ? positions : cosines, positions ? 2 : 3, job.token_strides);
    ref_parallel(step, step->inputs[0]->dims[0] * job.input.tokens,
                 2 * job.input.heads * job.input.size, rotate_tokens, &job);
    return EBB_OK;
}

/* ---- LinearAttention ---- */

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

static void scale_vector(double *values, double factor, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        values[i] *= factor;
    }
}

static void decay_state(const recurrence *job, place at, ref_matrix state, double *logarithms) {
    ref_span decays = vector_at(&job->decays, at);
    decays.stride = job->decays.size > 1;
    ref_load_reals(logarithms, decays, state.rows);
    for (int64_t row = 0; row < state.rows; row++) {
        scale_vector(ref_shift(state.first_row, row * state.pitch).data, exp(logarithms[row]),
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
        scale_vector(value, -1, state.columns);
        ref_add_weighted_rows(value, key, state);
        scale_vector(value, -ref_real_at(rates, offset), state.columns);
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
        scale_vector(result, job->scale, state.columns);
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
    const ebb_operand *present = ref_output(job->step, 1);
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
        job.scale = 1 / sqrt((double)ref_max(job.keys.size, 1));
    }
    if (ref_length(step->outputs[0]) > 0 || ref_length(ref_output(step, 1)) > 0) {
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

/* ---- CausalConvWithState ---- */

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
    int64_t old = ref_clamp(job->memory - first, 0, count);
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
        scale_vector(values, weight, count);
        ref_update(&ref_add, EBB_FLOAT64, sums, values, count);
    }
    if (job->activates) {
        ref_swish.float64(&(ref_block){.count = count, .out = sums, .in = {sums}, .alpha = 1});
    }
    ref_store_reals(ref_span_of(job->step->outputs[0], line * job->length + first, 1), sums, count);
}

static void filter_lines(void *argument, int64_t begin, int64_t end) {
    const filtering *job = argument;
    const ebb_operand *present = ref_output(job->step, 1);
    for (int64_t line = begin; line < end; line++) {
        for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
            filter_block(job, line, first, ref_min(REF_BLOCK, job->length - first));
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

const ebb_kernel ref_token_mixing_kernels[] = {
    {.op = "RotaryEmbedding", .run = run_rotary_embedding, .in_place_inputs = REF_INPUT(0)},
    {.op = "LinearAttention", .measure = measure_linear_attention, .run = run_linear_attention},
    {.op = "CausalConvWithState", .run = run_causal_conv},
    {0},
};
