/* Attention that never holds the matrix of scores. An item is one panel of queries in one head. It
 * takes the keys a block at a time, and keeps a running softmax.
 *
 * Everything is transposed, so that a query is a column: then the keys and values are read where
 * they lie, as left-hand sides, and the softmax needs no sum across a vector. */
#include <inttypes.h>
#include <math.h>

#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"
#include "plugins/simd/turn.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_LENGTHS };
enum { KEY_BLOCK = 132 };

/* An operand as batch x heads x tokens x size, whether it has four axes or three. */
typedef struct heads {
    float *data;
    int64_t count;
    int64_t tokens;
    int64_t size;
    ptrdiff_t head_pitch;
    ptrdiff_t token_pitch;
} heads;

typedef struct attention {
    const simd_routines *routines;
    heads queries;
    heads keys;
    heads values;
    heads results;
    const ebb_operand *mask;
    int64_t mask_pitches[4];
    const int64_t *lengths;
    int64_t unpadded_keys; /* those that the mask reaches */
    bool is_causal;
    float scale;
    simd_matrix cut; /* of one head's queries into panels */
    simd_work work;
} attention;

/* An item at work. */
typedef struct panel {
    const attention *job;
    int64_t batch;
    int64_t head;
    simd_range queries;
    simd_matrix packed;
    simd_running_softmax softmax;
    float *scores;
} panel;

static heads heads_of(const ebb_operand *operand, int64_t count) {
    const int64_t *dims = operand->dims;
    if (operand->rank == 3) {
        const int64_t size = dims[2] / ebb_max(count, 1);
        return (heads){operand->data, count, dims[1], size, size, dims[2]};
    }
    return (heads){operand->data, dims[1], dims[2], dims[3], dims[2] * dims[3], dims[3]};
}

/* Heads of keys and values may each serve several of the queries'. */
static float *token_of(const panel *self, const heads *of, int64_t token) {
    const int64_t head = self->head / (self->job->queries.count / of->count);
    return of->data + self->batch * of->count * of->tokens * of->size + head * of->head_pitch +
           token * of->token_pitch;
}

static float mask_term(const panel *self, int64_t query, int64_t key) {
    const int64_t *pitches = self->job->mask_pitches;
    const int64_t at =
        self->batch * pitches[0] + self->head * pitches[1] + query * pitches[2] + key * pitches[3];
    const ebb_operand *mask = self->job->mask;
    return mask->dtype == EBB_FLOAT32          ? simd_floats(mask)[at]
           : ((const uint8_t *)mask->data)[at] ? 0
                                               : -INFINITY;
}

/* A boolean mask replaces a score, so that it hides a NaN or an infinity too. */
static float masked_score(const panel *self, float score, float term) {
    return self->job->mask->dtype == EBB_BOOL && term != 0 ? term : score + term;
}

/* Applies what differs between queries. Returns the terms that do not, or NULL. */
static const float *apply_mask(const panel *self, simd_range keys, float *terms) {
    const attention *job = self->job;
    const int64_t width = self->softmax.width;
    const bool is_per_key = job->mask && job->mask_pitches[2] == 0;
    for (int64_t i = 0; is_per_key && i < keys.count; i++) {
        terms[i] = mask_term(self, 0, keys.first + i);
        if (job->mask->dtype == EBB_BOOL && terms[i] != 0) {
            memset(self->scores + i * width, 0, width * sizeof *self->scores);
        }
    }
    for (int64_t j = 0; job->mask && !is_per_key && j < self->queries.count; j++) {
        for (int64_t i = 0; i < keys.count; i++) {
            float *score = &self->scores[i * width + j];
            *score = masked_score(self, *score,
                                  mask_term(self, self->queries.first + j, keys.first + i));
        }
    }
    for (int64_t i = 0; job->is_causal && i < keys.count; i++) {
        const int64_t earlier = ebb_min(keys.first + i - self->queries.first, width);
        for (int64_t j = 0; j < earlier; j++) {
            self->scores[i * width + j] = -INFINITY;
        }
    }
    return is_per_key ? terms : NULL;
}

static void attend_to_block(const panel *self, simd_range keys) {
    const attention *job = self->job;
    const int64_t width = self->softmax.width;
    ptrdiff_t key_offsets[KEY_BLOCK];
    simd_spaced_offsets(keys.count, job->keys.token_pitch, key_offsets);
    simd_multiply(&(simd_product){.left = token_of(self, &job->keys, keys.first),
                                  .rows = keys.count,
                                  .row_offsets = key_offsets,
                                  .depth = simd_plain_depth(job->keys.size, 1),
                                  .right = &self->packed,
                                  .panels = {0, 1},
                                  .to = {.out = self->scores, .pitch = width}});
    float terms[KEY_BLOCK];
    job->routines->soften(&self->softmax, self->scores, apply_mask(self, keys, terms), keys.count);

    simd_spaced_offsets(keys.count, job->values.token_pitch, key_offsets);
    for (int64_t first = 0; first < job->values.size; first += SIMD_MOST_ROWS) {
        ptrdiff_t row_offsets[SIMD_MOST_ROWS];
        const simd_left values = {token_of(self, &job->values, keys.first) + first, row_offsets,
                                  key_offsets, ebb_min(SIMD_MOST_ROWS, job->values.size - first),
                                  keys.count};
        simd_spaced_offsets(values.rows, 1, row_offsets);
        float *sums = self->softmax.sums + first * width;
        job->routines->multiply(
            &values, &(simd_panel){.data = self->scores, .width = width, .interleave = 1},
            &(simd_destination){.out = sums, .pitch = width, .addend = sums});
    }
}

/* A query that is masked throughout attends to nothing. */
static void write_results(const panel *self) {
    const heads *results = &self->job->results;
    const simd_running_softmax *softmax = &self->softmax;
    for (int64_t j = 0; j < softmax->width; j++) {
        softmax->totals[j] = softmax->totals[j] == 0 ? 0 : 1 / softmax->totals[j];
    }
    for (int64_t i = 0; i < results->size; i++) {
        float *row = softmax->sums + i * softmax->width;
        self->job->routines->combine(SIMD_MULTIPLY, (simd_run){row, false},
                                     (simd_run){softmax->totals, false}, softmax->width, row);
    }
    simd_turn(softmax->sums, softmax->width, token_of(self, results, self->queries.first),
              results->token_pitch, results->size, self->queries.count);
}

static void attend(const void *argument, int64_t item, float *slot) {
    const attention *job = argument;
    const int64_t size = job->queries.size;
    panel self = {.job = job,
                  .batch = item / job->cut.panels / job->queries.count,
                  .head = item / job->cut.panels % job->queries.count,
                  .queries =
                      simd_panel_columns(&job->cut, (simd_range){item % job->cut.panels, 1})};
    const int64_t width = simd_round_up(self.queries.count, job->routines->lanes);
    self.packed = simd_matrix_of(job->routines, size, 1, self.queries.count);
    self.packed.data = slot;
    simd_unpacked from = simd_unpacked_of(token_of(&self, &job->queries, self.queries.first),
                                          simd_plain_depth(size, 1), job->queries.token_pitch);
    from.factor = job->scale;
    simd_pack(&self.packed, &from);
    self.packed.columns = width; /* so that every score is written */

    self.scores = slot + size * width;
    float *state = self.scores + KEY_BLOCK * width;
    self.softmax =
        (simd_running_softmax){width, state, state + width, state + 2 * width, job->values.size};
    for (int64_t j = 0; j < width; j++) {
        self.softmax.peaks[j] = -INFINITY;
    }
    memset(self.softmax.totals, 0, (1 + job->values.size) * width * sizeof(float));

    int64_t visible =
        ebb_min(job->lengths ? job->lengths[self.batch] : job->keys.tokens, job->unpadded_keys);
    visible = job->is_causal ? ebb_min(visible, self.queries.first + self.queries.count) : visible;
    for (int64_t block = 0, blocks = ebb_divide_up(visible, KEY_BLOCK); block < blocks; block++) {
        attend_to_block(&self, simd_part(visible, blocks, block));
    }
    write_results(&self);
}

static int32_t accept_attention(const ebb_step *step) {
    const ebb_operand *mask = step->inputs[MASK];
    bool is_plain = !step->inputs[PAST_KEY] && ebb_op_float(step->op, "softcap") == 0;
    for (uint32_t i = 1; i < step->output_count; i++) {
        is_plain = is_plain && !step->outputs[i];
    }
    return is_plain && step->inputs[QUERY]->dtype == EBB_FLOAT32 &&
           step->inputs[VALUE]->dtype == EBB_FLOAT32 &&
           (!mask || mask->dtype == EBB_FLOAT32 || mask->dtype == EBB_BOOL);
}

static attention describe(const ebb_step *step) {
    const ebb_operand *const *in = step->inputs;
    const int64_t count = ebb_op_int(step->op, "q_num_heads");
    const int64_t shared = ebb_op_int(step->op, "kv_num_heads");
    attention job = {.routines = simd_routines_of(step),
                     .queries = heads_of(in[QUERY], count),
                     .keys = heads_of(in[KEY], shared),
                     .values = heads_of(in[VALUE], shared),
                     .results = heads_of(step->outputs[0], count),
                     .mask = in[MASK],
                     .lengths = in[VALID_LENGTHS] ? in[VALID_LENGTHS]->data : NULL,
                     .is_causal = ebb_op_int(step->op, "is_causal") != 0};
    job.scale = ebb_op_attribute(step->op, "scale")
                    ? ebb_op_float(step->op, "scale")
                    : (float)(1 / sqrt((double)ebb_max(job.queries.size, 1)));
    job.unpadded_keys = job.keys.tokens;
    if (job.mask) {
        const int64_t length = job.mask->dims[job.mask->rank - 1];
        const bool broadcasts = length == 1 && ebb_op_int(step->op, "mask_broadcasts");
        job.unpadded_keys = broadcasts ? job.keys.tokens : length;
        ebb_broadcast_strides(job.mask, 4, job.mask_pitches);
    }
    if (ebb_operand_elements(step->outputs[0]) > 0) {
        const int64_t sizes = job.queries.size + job.values.size;
        const int64_t all_heads = in[QUERY]->dims[0] * job.queries.count;
        job.cut = simd_matrix_of(job.routines, sizes + 32, 1, job.queries.tokens);
        const int64_t widest = simd_panel_columns(&job.cut, (simd_range){0, 1}).count;
        job.work = (simd_work){.count = all_heads * job.cut.panels,
                               .cycles = (double)all_heads *
                                         simd_product_cycles(&job.cut, job.keys.tokens),
                               .slot_floats = (sizes + KEY_BLOCK + 2) * simd_whole_lines(widest),
                               .multiplies = true,
                               .run = attend};
    }
    return job;
}

static ebb_status measure_attention(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const attention job = describe(step);
    simd_work_measure(step, &job.work, job.work.slot_floats, out_needs);
    return EBB_OK;
}

static ebb_status run_attention(const ebb_step *step, ebb_error *error) {
    const attention job = describe(step);
    for (int64_t i = 0; job.lengths && i < step->inputs[QUERY]->dims[0]; i++) {
        if (job.lengths[i] < 0 || job.lengths[i] > job.keys.tokens) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "nonpad_kv_seqlen must be from 0 to %" PRId64 ", not %" PRId64,
                                    job.keys.tokens, job.lengths[i]);
        }
    }
    simd_work_run(step, &job.work, &job);
    return EBB_OK;
}

const ebb_kernel simd_attention_kernels[] = {
    {.op = "Attention",
     .accept = accept_attention,
     .measure = measure_attention,
     .run = run_attention},
    {0},
};
