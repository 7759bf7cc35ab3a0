/* Attention, and the other ops that mix the tokens of a sequence. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

/* ---- Heads ---- */

enum { BATCH, HEADS, TOKENS, SIZE, HEAD_RANK };

/* An input as batch x heads x tokens x size. At rank 3 its last axis holds all heads, and the
 * attribute `counter` says how many. */
static ebb_status read_heads(const ebb_inference *inference, uint32_t index, const char *what,
                             const char *counter, ebb_shape *out_shape, ebb_error *error) {
    const ebb_shape *shape = ebb_input_shape(inference, index);
    const int64_t heads = ebb_op_int(inference->op, counter);
    EBB_TRY(ebb_require_rank(shape, what, 3, HEAD_RANK, error));
    if (shape->rank == HEAD_RANK) {
        *out_shape = *shape;
        return EBB_OK;
    }
    if (heads < 1 || heads > INT32_MAX || (shape->dims[2] > 0 && shape->dims[2] % heads != 0)) {
        return EBB_REFUSE(error,
                          "%s has shape %s, so %s must be given and divide its last axis, but is "
                          "%" PRId64,
                          what, ebb_shape_text(shape).text, counter, heads);
    }
    *out_shape = (ebb_shape){HEAD_RANK, {shape->dims[0], heads, shape->dims[1]}};
    return ebb_map_dim(inference, shape->dims[2], 1, 0, heads, &out_shape->dims[SIZE], error);
}

typedef struct projections {
    ebb_shape query;
    ebb_shape key;
    ebb_shape value;
} projections;

/* Reads the first three inputs, and gives output 0 the query's shape with the value's size. */
static ebb_status infer_projections(const ebb_inference *inference, projections *out,
                                    ebb_error *error) {
    const int32_t rank = ebb_input_shape(inference, 0)->rank;
    EBB_TRY(read_heads(inference, 0, "the query", "q_num_heads", &out->query, error));
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 1), "the key", rank, rank, error));
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 2), "the value", rank, rank, error));
    EBB_TRY(read_heads(inference, 1, "the key", "kv_num_heads", &out->key, error));
    EBB_TRY(read_heads(inference, 2, "the value", "kv_num_heads", &out->value, error));
    int64_t *query = out->query.dims;
    int64_t *key = out->key.dims;
    const int64_t *value = out->value.dims;
    bool fits = ebb_merge_dim(&key[SIZE], query[SIZE]);
    for (int32_t axis = BATCH; axis < SIZE; axis++) {
        fits = fits && ebb_merge_dim(&key[axis], value[axis]);
    }
    if (!fits || !ebb_merge_dim(&query[BATCH], key[BATCH]) || key[HEADS] == 0 ||
        (query[HEADS] > 0 && key[HEADS] > 0 && query[HEADS] % key[HEADS] != 0)) {
        return EBB_REFUSE(error,
                          "the query, key and value do not fit together: as batch x heads x tokens "
                          "x size they are %s, %s and %s",
                          ebb_shape_text(&out->query).text, ebb_shape_text(&out->key).text,
                          ebb_shape_text(&out->value).text);
    }
    ebb_shape *output = ebb_output_shape(inference);
    if (rank == HEAD_RANK) {
        *output = out->query;
        output->dims[SIZE] = value[SIZE];
        return EBB_OK;
    }
    *output = (ebb_shape){3, {query[BATCH], query[TOKENS]}};
    return ebb_map_dim(inference, value[SIZE], query[HEADS], 0, 1, &output->dims[2], error);
}

/* ---- Attention ---- */

enum { MASK = 3, PAST_KEY, PAST_VALUE, VALID_LENGTHS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };

/* Adds the past's tokens to the key's and the value's. */
static ebb_status join_past(const ebb_inference *inference, projections *all, ebb_error *error) {
    if (!inference->inputs[PAST_KEY] != !inference->inputs[PAST_VALUE]) {
        return EBB_REFUSE(error, "past_key and past_value must be given together");
    }
    ebb_shape past = all->key;
    past.dims[TOKENS] = inference->inputs[PAST_KEY] ? EBB_UNKNOWN : 0;
    EBB_TRY(ebb_require_shape(inference, PAST_KEY, "past_key", &past, error));
    past.dims[SIZE] = all->value.dims[SIZE];
    EBB_TRY(ebb_require_shape(inference, PAST_VALUE, "past_value", &past, error));
    const int64_t number = ebb_max(past.dims[TOKENS], all->key.dims[TOKENS]);
    const int64_t other = ebb_min(past.dims[TOKENS], all->key.dims[TOKENS]);
    int64_t total = EBB_UNKNOWN;
    EBB_TRY(number < 0 ? EBB_OK : ebb_map_dim(inference, other, 1, number, 1, &total, error));
    all->key.dims[TOKENS] = all->value.dims[TOKENS] = total;
    return EBB_OK;
}

/* Its last axis may stop short of the keys. */
static ebb_status check_mask(const ebb_inference *inference, ebb_shape scores, ebb_error *error) {
    if (!inference->inputs[MASK]) {
        return EBB_OK;
    }
    const ebb_shape *mask = ebb_input_shape(inference, MASK);
    EBB_TRY(ebb_require_rank(mask, "attn_mask", 1, HEAD_RANK, error));
    int64_t *keys = &scores.dims[SIZE];
    *keys = ebb_min(*keys, mask->dims[mask->rank - 1]);
    return ebb_require_broadcast_to(inference, MASK, "attn_mask", &scores, error);
}

static ebb_status infer_attention(const ebb_inference *inference, ebb_error *error) {
    const int64_t mode = ebb_op_int(inference->op, "qk_matmul_output_mode");
    if (mode < 0 || mode > 3) {
        return EBB_REFUSE(error, "qk_matmul_output_mode must be from 0 to 3, not %" PRId64, mode);
    }
    bool causal = false;
    projections all;
    EBB_TRY(ebb_read_flag(inference, "is_causal", &causal, error));
    EBB_TRY(infer_projections(inference, &all, error));
    EBB_TRY(join_past(inference, &all, error));
    ebb_shape scores = all.query;
    scores.dims[SIZE] = all.key.dims[TOKENS];
    EBB_TRY(check_mask(inference, scores, error));
    ebb_set_optional_shape(inference, PRESENT_KEY, &all.key);
    ebb_set_optional_shape(inference, PRESENT_VALUE, &all.value);
    ebb_set_optional_shape(inference, SCORES, &scores);
    return ebb_require_vector(inference, VALID_LENGTHS, "nonpad_kv_seqlen", scores.dims[BATCH],
                              error);
}

/* ---- LinearAttention ---- */

enum { PAST_STATE = 3, DECAY, BETA };

static ebb_status infer_state_type(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    if (ebb_optional_output(inference, 1)) {
        inference->outputs[1]->dtype =
            inference->inputs[inference->inputs[PAST_STATE] ? PAST_STATE : 0]->dtype;
    }
    return EBB_OK;
}

/* An input that the update rule has if its name has `word`, with one of two widths. */
static ebb_status check_gate(const ebb_inference *inference, uint32_t index, const char *what,
                             const char *word, const int64_t *key, int64_t other_width,
                             ebb_error *error) {
    const char *rule = ebb_op_string(inference->op, "update_rule");
    const ebb_tensor *gate = inference->inputs[index];
    if (!gate != !strstr(rule, word)) {
        return EBB_REFUSE(error, "update_rule '%s' %s the input %s", rule,
                          gate ? "does not take" : "needs", what);
    }
    const bool by_head = gate && gate->shape.rank == 3 && gate->shape.dims[2] == key[HEADS];
    ebb_shape wanted = {3, {key[BATCH], key[TOKENS], by_head ? key[HEADS] : other_width}};
    return ebb_require_shape(inference, index, what, &wanted, error);
}

static ebb_status infer_linear_attention(const ebb_inference *inference, ebb_error *error) {
    projections all;
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 0), "the query", 3, 3, error));
    EBB_TRY(infer_projections(inference, &all, error));
    int64_t *key = all.key.dims;
    if (!ebb_merge_dim(&key[TOKENS], all.query.dims[TOKENS])) {
        return EBB_REFUSE(error, "the query has %" PRId64 " tokens, but the key has %" PRId64,
                          all.query.dims[TOKENS], key[TOKENS]);
    }
    const int64_t key_width = ebb_input_shape(inference, 1)->dims[2];
    EBB_TRY(check_gate(inference, DECAY, "decay", "gated", key, key_width, error));
    EBB_TRY(check_gate(inference, BETA, "beta", "delta", key, 1, error));
    ebb_shape state = {4, {key[BATCH], key[HEADS], key[SIZE], all.value.dims[SIZE]}};
    int64_t elements = 0; /* a kernel holds one state, whether or not it is an output */
    EBB_TRY(ebb_multiply_dims(inference, &state.dims[1], 3, 1, &elements, error));
    EBB_TRY(ebb_require_shape(inference, PAST_STATE, "past_state", &state, error));
    ebb_set_optional_shape(inference, 1, &state);
    return EBB_OK;
}

/* ---- RotaryEmbedding ---- */

static ebb_status infer_rotary_embedding(const ebb_inference *inference, ebb_error *error) {
    enum { COSINES = 1, SINES, POSITIONS };
    bool interleaved = false;
    ebb_shape heads;
    EBB_TRY(ebb_read_flag(inference, "interleaved", &interleaved, error));
    EBB_TRY(read_heads(inference, 0, "X", "num_heads", &heads, error));
    const int64_t size = heads.dims[SIZE];
    const int64_t stated = ebb_op_int(inference->op, "rotary_embedding_dim");
    const int64_t turned = stated ? stated : size;
    if (stated < 0 || (size >= 0 && stated > size) || (turned > 0 && turned % 2 != 0)) {
        return EBB_REFUSE(error,
                          "the rotated part of a head must be even and within it, but is %" PRId64
                          " of %" PRId64,
                          turned, size);
    }
    /* Tables by position, or angles for each token. A batch may share its positions or angles. */
    const bool by_position = inference->inputs[POSITIONS] != NULL;
    ebb_shape tokens = {by_position ? 2 : 3, {heads.dims[BATCH], heads.dims[TOKENS], EBB_UNKNOWN}};
    ebb_shape cache = {by_position ? 2 : 3, {EBB_UNKNOWN, EBB_UNKNOWN, EBB_UNKNOWN}};
    EBB_TRY(ebb_map_dim(inference, turned, 1, 0, 2, &cache.dims[cache.rank - 1], error));
    EBB_TRY(ebb_require_shape(inference, COSINES, "cos_cache", &cache, error));
    EBB_TRY(ebb_require_shape(inference, SINES, "sin_cache", &cache, error));
    EBB_TRY(ebb_require_broadcast_to(inference, by_position ? POSITIONS : COSINES,
                                     by_position ? "position_ids" : "cos_cache", &tokens, error));
    return ebb_infer_same_shape(inference, error);
}

/* ---- CausalConvWithState ---- */

static ebb_status infer_causal_conv(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    EBB_TRY(ebb_require_rank(input, "the input", 3, 3, error));
    ebb_shape weights = {3, {input->dims[1], 1, EBB_UNKNOWN}};
    EBB_TRY(ebb_require_shape(inference, 1, "the weights", &weights, error));
    if (weights.dims[2] == 0) {
        return EBB_REFUSE(error, "weights of shape %s have no tap", ebb_shape_text(&weights).text);
    }
    ebb_shape state = {3, {input->dims[0], weights.dims[0]}};
    EBB_TRY(ebb_map_dim(inference, weights.dims[2], 1, -1, 1, &state.dims[2], error));
    EBB_TRY(ebb_require_vector(inference, 2, "the bias", weights.dims[0], error));
    EBB_TRY(ebb_require_shape(inference, 3, "past_state", &state, error));
    ebb_set_optional_shape(inference, 1, &state);
    return ebb_infer_same_shape(inference, error);
}

/* Along the batch; or along the queries, if their positions do not matter. */
static ebb_cut tile_attention(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                              ebb_window *out_window) {
    (void)out_window;
    const int32_t tokens = ebb_output_shape(whole)->rank == HEAD_RANK ? TOKENS : 1;
    const bool is_batch = output.axis == BATCH;
    if (whole->inputs[PAST_KEY] || whole->inputs[VALID_LENGTHS] || whole->outputs[PRESENT_KEY] ||
        whole->outputs[PRESENT_VALUE] || whole->outputs[SCORES] ||
        (!is_batch && (output.axis != tokens || ebb_op_int(whole->op, "is_causal")))) {
        return EBB_NO_CUT;
    }
    out_inputs[0] = output;
    out_inputs[1] = out_inputs[2] = is_batch ? output : EBB_WHOLE_SPAN;
    output.axis = is_batch ? BATCH : TOKENS;
    out_inputs[MASK] = ebb_broadcast_span(whole->inputs[MASK], HEAD_RANK, output);
    return EBB_CUT;
}

const ebb_schema ebb_attention_schemas[] = {
    {EBB_OP("Attention", "FFGTFGl", 3, "FFGF", infer_attention), .tile = tile_attention,
     .attributes =
         EBB_ATTRIBUTES(EBB_MAY_HAVE("q_num_heads", INT), EBB_MAY_HAVE("kv_num_heads", INT),
                        EBB_MAY_HAVE("scale", FLOAT), EBB_INT("is_causal", 0),
                        EBB_FLOAT("softcap", 0.0F), EBB_INT("qk_matmul_output_mode", 0),
                        EBB_MAY_HAVE("softmax_precision", INT), EBB_INT("mask_broadcasts", 0))},
    {EBB_OP("LinearAttention", "FFFGFF", 3, "F*", infer_linear_attention),
     .infer_types = infer_state_type,
     .attributes =
         EBB_ATTRIBUTES(EBB_MUST_HAVE("q_num_heads", INT), EBB_MUST_HAVE("kv_num_heads", INT),
                        EBB_CHOICE("update_rule", "gated_delta", "linear", "gated", "delta"),
                        EBB_FLOAT("scale", 0.0F), EBB_INT("chunk_size", 64))},
    {EBB_OP("RotaryEmbedding", "FFFl", 3, "F", infer_rotary_embedding),
     .attributes = EBB_ATTRIBUTES(EBB_INT("interleaved", 0), EBB_INT("rotary_embedding_dim", 0),
                                  EBB_MAY_HAVE("num_heads", INT))},
    {EBB_OP("CausalConvWithState", "FFFF", 2, "FF", infer_causal_conv),
     .attributes = EBB_ATTRIBUTES(EBB_CHOICE("activation", "none", "silu", "swish"))},
    {0},
};
