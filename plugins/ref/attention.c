/* Attention, one query at a time, so that the workspace holds only a row of scores for each thread.
 * Scores are in float64, whatever softmax_precision asks for. */
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/copy.h"
#include "plugins/ref/heads.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/vectors.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_LENGTHS };
enum { RESULT, PRESENT_KEY, PRESENT_VALUE, SCORES };

/* The values of qk_matmul_output_mode: how far the scores have come when they are given out. */
enum { NOT_GIVEN = -1, SCALED, CAPPED, MASKED, NORMALIZED };

/* Keys and values come in two parts. */
enum { PAST, NEW, PARTS };

typedef struct attention {
    const ebb_step *step;
    ref_heads queries;
    ref_heads keys[PARTS];
    ref_heads values[PARTS];
    ref_heads results;
    int64_t key_count;
    int64_t unpadded_keys; /* those that the mask reaches */
    int64_t mask_strides[4];
    double scale;
    double softcap;
    bool causal;
    int64_t given_stage;
    ref_slotted rows;
} attention;

typedef struct query {
    int64_t number;
    int64_t batch;
    int64_t head;
    int64_t token;
    double *scores;
} query;

/* The tokens of one part that are among the first `count` of both, for the query's head. */
static ref_matrix part_of(const attention *job, const ref_heads *parts, int part, const query *row,
                          int64_t count) {
    const ref_heads *own = &parts[part];
    int64_t tokens = ebb_clamp(count - (part == NEW ? parts[PAST].tokens : 0), 0, own->tokens);
    if (tokens == 0) {
        return (ref_matrix){0};
    }
    int64_t head = row->head / (job->queries.heads / own->heads);
    return (ref_matrix){ref_head_vector(own, row->batch, head, 0), own->token_pitch, tokens,
                        own->size};
}

/* The keys from this one on are hidden from the query. */
static int64_t visible_keys(const attention *job, const query *row) {
    const ebb_operand *lengths = job->step->inputs[VALID_LENGTHS];
    int64_t count = lengths ? ref_integer_at(lengths, row->batch) : job->key_count;
    count = ebb_min(count, job->unpadded_keys);
    return job->causal ? ebb_min(count, job->keys[PAST].tokens + row->token + 1) : count;
}

/* Gives the row out if that is asked for at this stage, with `rest` after its first `count`. */
static void give_scores(const attention *job, const query *row, int64_t stage, int64_t count,
                        double rest) {
    if (stage == job->given_stage) {
        ref_span to = ref_span_of(job->step->outputs[SCORES], row->number * job->key_count, 1);
        ref_store_reals(to, row->scores, count);
        ref_fill(ref_shift(to, count), rest, job->key_count - count);
    }
}

static void score(const attention *job, const query *row, int64_t count) {
    double *scores = row->scores;
    ref_span vector = ref_head_vector(&job->queries, row->batch, row->head, row->token);
    memset(scores, 0, count * sizeof *scores);
    ref_add_row_products(scores, part_of(job, job->keys, PAST, row, count), vector);
    ref_add_row_products(scores + job->keys[PAST].tokens, part_of(job, job->keys, NEW, row, count),
                         vector);
    for (int64_t i = 0; i < count; i++) {
        scores[i] *= job->scale;
    }
    give_scores(job, row, SCALED, count, 0);
    for (int64_t i = 0; job->softcap > 0 && i < count; i++) {
        scores[i] = job->softcap * tanh(scores[i] / job->softcap);
    }
    give_scores(job, row, CAPPED, count, 0);
}

static void apply_mask(const attention *job, const query *row, int64_t count) {
    const ebb_operand *mask = job->step->inputs[MASK];
    const int64_t *strides = job->mask_strides;
    int64_t offset = row->batch * strides[0] + row->head * strides[1] + row->token * strides[2];
    for (int64_t first = 0; mask && first < count; first += REF_BLOCK) {
        double terms[REF_BLOCK];
        double *scores = row->scores + first;
        int64_t length = ebb_min(REF_BLOCK, count - first);
        ref_load_reals(terms, ref_span_of(mask, offset + first * strides[3], strides[3]), length);
        for (int64_t i = 0; i < length; i++) {
            scores[i] = mask->dtype != EBB_BOOL ? scores[i] + terms[i]
                        : terms[i] != 0         ? scores[i]
                                                : -INFINITY;
        }
    }
}

/* A row that is masked throughout attends to nothing. */
static void normalize(double *scores, int64_t count) {
    double peak = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        peak = scores[i] > peak ? scores[i] : peak;
    }
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        scores[i] = scores[i] == -INFINITY ? 0 : exp(scores[i] - peak);
        total += scores[i];
    }
    double share = total == 0 ? 0 : 1 / total;
    for (int64_t i = 0; i < count; i++) {
        scores[i] *= share;
    }
}

static void attend(const void *argument, int64_t item, void *slot) {
    const attention *job = argument;
    const ref_heads *queries = &job->queries;
    query row = {item, item / queries->tokens / queries->heads,
                 item / queries->tokens % queries->heads, item % queries->tokens, slot};
    int64_t count = visible_keys(job, &row);
    bool gives_unmasked = job->given_stage == SCALED || job->given_stage == CAPPED;
    score(job, &row, gives_unmasked ? job->key_count : count);
    apply_mask(job, &row, count);
    give_scores(job, &row, MASKED, count, -INFINITY);
    normalize(row.scores, count);
    give_scores(job, &row, NORMALIZED, count, 0);

    double *result = row.scores + job->key_count;
    memset(result, 0, job->results.size * sizeof *result);
    ref_add_weighted_rows(result, row.scores, part_of(job, job->values, PAST, &row, count));
    ref_add_weighted_rows(result, row.scores + job->keys[PAST].tokens,
                          part_of(job, job->values, NEW, &row, count));
    ref_store_reals(ref_head_vector(&job->results, row.batch, row.head, row.token), result,
                    job->results.size);
}

static void join_parts(const ebb_step *step, const ref_heads *parts, const ebb_operand *present) {
    if (ebb_length_of(present) == 0) {
        return;
    }
    ref_heads to = ref_heads_of(present, parts[NEW].heads);
    for (int part = parts[PAST].operand ? PAST : NEW; part < PARTS; part++) {
        const ref_heads *from = &parts[part];
        ebb_walk walk = {0};
        ebb_walk_add(&walk, present->dims[0], to.batch_pitch, from->batch_pitch);
        ebb_walk_add(&walk, from->heads, to.head_pitch, from->head_pitch);
        ebb_walk_add(&walk, from->tokens, to.token_pitch, from->token_pitch);
        ebb_walk_add(&walk, from->size, 1, 1);
        ref_copy(step, &walk, present, part == NEW ? parts[PAST].tokens * to.token_pitch : 0,
                 from->operand, 0);
    }
}

static void describe(const ebb_step *step, attention *job) {
    const ebb_operand *const *in = step->inputs;
    int64_t heads = ebb_op_int(step->op, "q_num_heads");
    int64_t shared_heads = ebb_op_int(step->op, "kv_num_heads");
    const ebb_operand *scores = ebb_output_of(step, SCORES);
    *job = (attention){
        .step = step,
        .queries = ref_heads_of(in[QUERY], heads),
        .keys = {ref_heads_of(in[PAST_KEY], shared_heads), ref_heads_of(in[KEY], shared_heads)},
        .values = {ref_heads_of(in[PAST_VALUE], shared_heads),
                   ref_heads_of(in[VALUE], shared_heads)},
        .results = ref_heads_of(step->outputs[RESULT], heads),
        .softcap = ebb_op_float(step->op, "softcap"),
        .causal = ebb_op_int(step->op, "is_causal") != 0,
        .given_stage = scores ? ebb_op_int(step->op, "qk_matmul_output_mode") : NOT_GIVEN,
        .rows = {.run = attend},
    };
    job->key_count = job->keys[PAST].tokens + job->keys[NEW].tokens;
    job->scale = ebb_op_attribute(step->op, "scale")
                     ? ebb_op_float(step->op, "scale")
                     : 1 / sqrt((double)ebb_max(job->queries.size, 1));
    job->unpadded_keys = job->key_count;
    if (in[MASK]) {
        int64_t length = in[MASK]->dims[in[MASK]->rank - 1];
        bool broadcasts = length == 1 && ebb_op_int(step->op, "mask_broadcasts");
        job->unpadded_keys = broadcasts ? job->key_count : length;
        ebb_broadcast_strides(in[MASK], 4, job->mask_strides);
    }
    if (ebb_length_of(step->outputs[RESULT]) > 0 || ebb_length_of(scores) > 0) {
        job->rows.count = in[QUERY]->dims[0] * job->queries.heads * job->queries.tokens;
        job->rows.cost = (double)job->key_count * (double)(job->queries.size + job->results.size);
        job->rows.slot_bytes = (job->key_count + job->results.size) * sizeof(double);
    }
}

static ebb_status measure_attention(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    attention job;
    describe(step, &job);
    ref_slotted_measure(step, &job.rows, out_needs);
    return EBB_OK;
}

static ebb_status run_attention(const ebb_step *step, ebb_error *error) {
    attention job;
    describe(step, &job);
    const ebb_operand *lengths = step->inputs[VALID_LENGTHS];
    for (int64_t i = 0; i < ebb_length_of(lengths); i++) {
        int64_t length = ref_integer_at(lengths, i);
        if (length < 0 || length > job.key_count) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "nonpad_kv_seqlen must be from 0 to %" PRId64 ", not %" PRId64,
                                    job.key_count, length);
        }
    }
    join_parts(step, job.keys, ebb_output_of(step, PRESENT_KEY));
    join_parts(step, job.values, ebb_output_of(step, PRESENT_VALUE));
    ref_slotted_run(step, &job.rows, &job);
    return EBB_OK;
}

const ebb_kernel ref_attention_kernels[] = {
    {.op = "Attention", .measure = measure_attention, .run = run_attention},
    {0},
};
