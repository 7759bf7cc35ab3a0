/* softmax(Q x K' * scale + mask) x V, where each of Q, K and V is batch x tokens x features cut
 * into heads by a Reshape and a Transpose, and the heads of the result are joined in the same way.
 */
#include <float.h>
#include <math.h>

#include "core/passes/list.h"
#include "core/passes/rewrite.h"

enum { BATCH, TOKENS, HEADS, SIZE, SPLIT_RANK };

static const int64_t heads_first[SPLIT_RANK] = {BATCH, HEADS, TOKENS, SIZE};
static const int64_t tokens_last[SPLIT_RANK] = {BATCH, HEADS, SIZE, TOKENS};

typedef struct projection {
    ebb_value *whole;
    const int64_t *dims; /* as it is cut */
} projection;

static bool permutes_by(const ebb_node *node, const int64_t *order) {
    const ebb_attribute *perm =
        ebb_node_is(node, "", "Transpose") ? ebb_op_attribute(&node->op, "perm") : NULL;
    return perm && perm->count == SPLIT_RANK &&
           memcmp(perm->ints, order, SPLIT_RANK * sizeof *order) == 0;
}

/* Whether `cut` is `whole` with its last axis in two. */
static bool is_cut_of(const ebb_value *cut, const ebb_value *whole) {
    const ebb_shape *shape = &cut->tensor.shape;
    const int64_t *dims = shape->dims;
    return shape->rank == SPLIT_RANK && dims[HEADS] > 0 && dims[HEADS] <= INT32_MAX &&
           dims[SIZE] > 0 && dims[SIZE] <= INT32_MAX &&
           ebb_shape_equal(&whole->tensor.shape,
                           &(ebb_shape){3, {dims[BATCH], dims[TOKENS], dims[HEADS] * dims[SIZE]}});
}

static bool match_projection(ebb_match *match, const ebb_value *value, const int64_t *order,
                             projection *out) {
    const ebb_node *transpose = ebb_match_producer(match, value, "Transpose");
    const ebb_node *reshape = permutes_by(transpose, order)
                                  ? ebb_match_producer(match, transpose->inputs[0], "Reshape")
                                  : NULL;
    if (!reshape || !is_cut_of(reshape->outputs[0], reshape->inputs[0])) {
        return false;
    }
    *out = (projection){reshape->inputs[0], reshape->outputs[0]->tensor.shape.dims};
    return true;
}

typedef struct attention {
    ebb_match match;
    projection query, key, value;
    ebb_value *mask;
    double scale;
} attention;

static bool match_scores(attention *self, const ebb_value *scores) {
    ebb_match *match = &self->match;
    const ebb_node *divide = ebb_match_producer(match, scores, "Div");
    const ebb_node *multiply = ebb_match_producer(match, scores, "Mul");
    self->scale = 1;
    if (divide) {
        scores =
            ebb_match_scalar(match, divide->inputs[1], &self->scale) ? divide->inputs[0] : NULL;
        self->scale = 1 / self->scale;
    } else if (multiply) {
        scores = ebb_match_beside_scalar(match, multiply, &self->scale);
    }
    const ebb_node *product = ebb_match_producer(match, scores, "MatMul");
    return product && self->scale > FLT_MIN && self->scale <= FLT_MAX &&
           match_projection(match, product->inputs[0], heads_first, &self->query) &&
           match_projection(match, product->inputs[1], tokens_last, &self->key);
}

/* A mask that is known to be larger than the scores is more than Attention can take. */
static bool could_broadcast_to(const ebb_shape *mask, const ebb_shape *scores) {
    bool fits = mask->rank >= 1 && mask->rank <= scores->rank;
    for (int32_t back = 1; fits && back <= mask->rank; back++) {
        const int64_t size = scores->dims[scores->rank - back];
        fits = size != 1 || mask->dims[mask->rank - back] == 1;
    }
    return fits;
}

static bool match_masked_scores(attention *self, const ebb_value *masked) {
    const ebb_node *add = ebb_match_producer(&self->match, masked, "Add");
    for (uint32_t side = 0; add && side < 2; side++) {
        attention trial = *self;
        trial.mask = add->inputs[1 - side];
        if (match_scores(&trial, add->inputs[side]) &&
            could_broadcast_to(&trial.mask->tensor.shape, &add->inputs[side]->tensor.shape)) {
            *self = trial;
            return true;
        }
    }
    return !add && match_scores(self, masked);
}

static bool match_result(attention *self, const ebb_value *shares) {
    ebb_match *match = &self->match;
    ebb_node *product = ebb_sole_consumer(shares);
    if (!ebb_node_is(product, "", "MatMul") || product->inputs[0] != shares ||
        !match_projection(match, product->inputs[1], heads_first, &self->value)) {
        return false;
    }
    ebb_node *transpose = ebb_sole_consumer(product->outputs[0]);
    if (!permutes_by(transpose, heads_first)) {
        return false;
    }
    ebb_node *reshape = ebb_sole_consumer(transpose->outputs[0]);
    return ebb_node_is(reshape, "", "Reshape") &&
           is_cut_of(transpose->outputs[0], reshape->outputs[0]) &&
           ebb_match_extend(match, product) && ebb_match_extend(match, transpose) &&
           ebb_match_extend(match, reshape);
}

/* MatMul would broadcast where Attention does not. */
static bool projections_agree(const attention *self) {
    const int64_t *query = self->query.dims;
    const int64_t *key = self->key.dims;
    const int64_t *value = self->value.dims;
    return query[BATCH] == key[BATCH] && query[HEADS] == key[HEADS] &&
           memcmp(key, value, SIZE * sizeof *key) == 0;
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *softmax, ebb_error *error) {
    if (!ebb_node_is(softmax, "", "Softmax")) {
        return EBB_OK;
    }
    const int64_t axis = ebb_op_int(&softmax->op, "axis");
    attention self = {.match = ebb_match_begin(softmax)};
    if ((axis != -1 && axis != SPLIT_RANK - 1) || !match_masked_scores(&self, softmax->inputs[0]) ||
        !match_result(&self, softmax->outputs[0]) || !projections_agree(&self) ||
        self.match.scalar_rank > SPLIT_RANK ||
        !ebb_match_is_replaceable(&self.match, softmax->inputs[0])) {
        return EBB_OK;
    }
    ebb_value *inputs[] = {self.query.whole, self.key.whole, self.value.whole, self.mask};
    ebb_node *node =
        ebb_rewrite_create(&self.match, "", "Attention", inputs, EBB_COUNT_OF(inputs), error);
    if (!node) {
        return error->status;
    }
    EBB_TRY(ebb_node_set_int(node, "q_num_heads", self.query.dims[HEADS], error));
    EBB_TRY(ebb_node_set_int(node, "kv_num_heads", self.key.dims[HEADS], error));
    EBB_TRY(ebb_node_set_int(node, "mask_broadcasts", 1, error));
    EBB_TRY(ebb_node_set_float(node, "scale", (float)self.scale, error));
    return ebb_rewrite_offer(placer, &self.match, node, NULL, error);
}

ebb_status ebb_pass_fuse_attention(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}
