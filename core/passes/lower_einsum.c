/* Spells an Einsum out as one product after another, each a MatMul or a Mul between the Transposes
 * and Reshapes that it needs. Backends are fast at those, and can pack a constant factor. */
#include <stdio.h>

#include "core/graph/ops/einsum.h"
#include "core/graph/verify.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"
#include "core/schedule/constants.h"

typedef struct lowering {
    const ebb_placer *placer;
    ebb_node *einsum;
    ebb_error *error;
} lowering;

typedef struct factor {
    ebb_value *value;
    ebb_term term;
} factor;

/* ---- Labels ---- */

static bool has(const ebb_term *term, char label) {
    return ebb_term_find(term, label) >= 0;
}

/* The labels of `term` that `other` has, or else those that it lacks. */
static ebb_term pick(ebb_term term, const ebb_term *other, bool shared) {
    ebb_term picked = {0};
    for (int32_t i = 0; i < term.rank; i++) {
        if (has(other, term.labels[i]) == shared) {
            picked.labels[picked.rank++] = term.labels[i];
        }
    }
    return picked;
}

static ebb_term common(ebb_term term, const ebb_term *other) {
    return pick(term, other, true);
}

static ebb_term without(ebb_term term, const ebb_term *other) {
    return pick(term, other, false);
}

/* `term`, then the labels of `more` that are new, as far as there is room. */
static ebb_term join(ebb_term term, const ebb_term *more) {
    for (int32_t i = 0; i < more->rank && term.rank < EBB_MAX_RANK; i++) {
        if (!has(&term, more->labels[i])) {
            term.labels[term.rank++] = more->labels[i];
        }
    }
    return term;
}

/* ---- Nodes ---- */

#define INT_ATTRIBUTE(key, value)                                                                  \
    {                                                                                              \
        .kind = EBB_ATTRIBUTE_INT, .name = (key), .ints = &(int64_t) {                             \
            (value)                                                                                \
        }                                                                                          \
    }

/* Adds a node before the Einsum. `attributes` may be NULL, and else ends with one without a name.
 */
static ebb_status emit(const lowering *self, const char *op, ebb_value *const *inputs, size_t count,
                       const ebb_attribute *attributes, ebb_value **out_value) {
    ebb_text name;
    snprintf(name.text, sizeof name.text, "%.160s/%s", self->einsum->name, op);
    ebb_node *node = ebb_node_create(self->einsum->graph, ebb_schema_find("", op), name.text,
                                     inputs, count, 1, self->error);
    if (!node) {
        return self->error->status;
    }
    for (; attributes && attributes->name; attributes++) {
        EBB_TRY(ebb_node_set_attribute(node, attributes, self->error));
    }
    ebb_node_insert(node, self->einsum);
    *out_value = node->outputs[0];
    EBB_TRY(ebb_node_verify(node, self->error));
    const bool may_enlarge = ebb_node_is(node, "", "Expand") || ebb_node_is(node, "", "Mul") ||
                             ebb_node_is(node, "", "MatMul");
    return may_enlarge ? EBB_OK : ebb_node_fold(self->placer, node, self->error);
}

/* value = op(value, second). `second` may be NULL. */
static ebb_status apply(const lowering *self, const char *op, ebb_value **value, ebb_value *second,
                        const ebb_attribute *attributes) {
    return emit(self, op, (ebb_value *[]){*value, second}, second ? 2 : 1, attributes, value);
}

static ebb_status make_list(const lowering *self, const int64_t *numbers, int32_t count,
                            ebb_value **out_list) {
    *out_list =
        ebb_constant_list(self->einsum->graph->module, EBB_INT64, numbers, count, self->error);
    return *out_list ? EBB_OK : self->error->status;
}

/* Applies an op to the axes of `term` whose labels `other` lacks, if there are any. */
static ebb_status apply_to_missing(const lowering *self, const char *op, ebb_value **value,
                                   const ebb_term *term, const ebb_term *other,
                                   const ebb_attribute *attributes) {
    int64_t axes[EBB_MAX_RANK];
    int32_t count = 0;
    for (int32_t axis = 0; axis < term->rank; axis++) {
        if (!has(other, term->labels[axis])) {
            axes[count++] = axis;
        }
    }
    if (count == 0) {
        return EBB_OK;
    }
    ebb_value *list = NULL;
    EBB_TRY(make_list(self, axes, count, &list));
    return apply(self, op, value, list, attributes);
}

/* The list of `count` dims, from that of axis `first` on. */
static ebb_status list_dims(const lowering *self, ebb_value *value, int32_t first, int32_t count,
                            ebb_value **out_list) {
    const ebb_attribute range[] = {
        INT_ATTRIBUTE("start", first), INT_ATTRIBUTE("end", first + count), {0}};
    return emit(self, "Shape", &value, 1, range, out_list);
}

/* Applies Reshape or Expand, to the dims that some lists have between them. */
static ebb_status apply_dims(const lowering *self, const char *op, ebb_value **value,
                             ebb_value *const *lists, size_t count) {
    const ebb_attribute along[] = {INT_ATTRIBUTE("axis", 0), {0}};
    const ebb_attribute literally[] = {INT_ATTRIBUTE("allowzero", 1), {0}};
    ebb_value *dims = NULL;
    EBB_TRY(emit(self, "Concat", lists, count, along, &dims));
    return apply(self, op, value, dims, strcmp(op, "Reshape") == 0 ? literally : NULL);
}

/* ---- One factor ---- */

/* This much stays an Einsum, which reads no more elements than it gives. */
static ebb_status take_diagonals(const lowering *self, factor *item) {
    const ebb_term distinct = join((ebb_term){0}, &item->term);
    if (distinct.rank == item->term.rank) {
        return EBB_OK;
    }
    char text[EBB_MAX_RANK + sizeof "->" + EBB_MAX_RANK];
    char *end = text;
    for (int32_t axis = 0; axis < item->term.rank; axis++) {
        *end++ = (char)('a' + ebb_term_find(&distinct, item->term.labels[axis]));
    }
    sprintf(end, "->%.*s", distinct.rank, "abcdefghijklmnopqrstuvwxyz");
    item->term = distinct;
    const ebb_attribute equation[] = {
        {.kind = EBB_ATTRIBUTE_STRING, .name = "equation", .string = text}, {0}};
    return apply(self, "Einsum", &item->value, NULL, equation);
}

static ebb_status sum_down_to(const lowering *self, factor *item, const ebb_term *kept) {
    const ebb_attribute dropping[] = {INT_ATTRIBUTE("keepdims", 0), {0}};
    EBB_TRY(apply_to_missing(self, "ReduceSum", &item->value, &item->term, kept, dropping));
    item->term = common(item->term, kept);
    return EBB_OK;
}

/* `order` has all its labels. Any other gets an axis of size 1. */
static ebb_status arrange(const lowering *self, factor *item, ebb_term order) {
    const ebb_term own = common(order, &item->term);
    int64_t sources[EBB_MAX_RANK];
    for (int32_t axis = 0; axis < own.rank; axis++) {
        sources[axis] = ebb_term_find(&item->term, own.labels[axis]);
    }
    if (memcmp(own.labels, item->term.labels, (size_t)own.rank) != 0) {
        const ebb_attribute permutation[] = {
            {.kind = EBB_ATTRIBUTE_INTS, .name = "perm", .count = own.rank, .ints = sources}, {0}};
        EBB_TRY(apply(self, "Transpose", &item->value, NULL, permutation));
    }
    item->term = order;
    return apply_to_missing(self, "Unsqueeze", &item->value, &order, &own, NULL);
}

/* Leaves the first `batch` axes, and makes one of the next `rows` and one of the rest. */
static ebb_status make_matrices(const lowering *self, ebb_value **value, int32_t batch,
                                int32_t rows, int32_t columns) {
    if (rows == 1 && columns == 1) {
        return EBB_OK;
    }
    ebb_value *lists[3] = {NULL};
    EBB_TRY(list_dims(self, *value, 0, batch, &lists[0]));
    EBB_TRY(list_dims(self, *value, batch, rows, &lists[1]));
    EBB_TRY(list_dims(self, *value, batch + rows, columns, &lists[2]));
    EBB_TRY(apply(self, "ReduceProd", &lists[1], NULL, NULL));
    EBB_TRY(apply(self, "ReduceProd", &lists[2], NULL, NULL));
    return apply_dims(self, "Reshape", value, lists, EBB_COUNT_OF(lists));
}

/* ---- Two factors ---- */

/* MatMul does not broadcast its inner axis, so a factor that may have a 1 there is expanded. The
 * labels of `inner` are neighbours in both. */
static ebb_status broadcast_inner(const lowering *self, factor *item, const factor *other,
                                  const ebb_term *inner) {
    const int32_t own_at = ebb_term_find(&item->term, inner->labels[0]);
    const int32_t other_at = ebb_term_find(&other->term, inner->labels[0]);
    bool may_grow = false;
    for (int32_t i = 0; i < inner->rank; i++) {
        const int64_t own = item->value->tensor.shape.dims[own_at + i];
        const int64_t wanted = other->value->tensor.shape.dims[other_at + i];
        may_grow |= (own < 0 || own == 1) && own != wanted && wanted != 1;
    }
    if (!may_grow) {
        return EBB_OK;
    }
    const int32_t after = own_at + inner->rank;
    ebb_value *lists[2] = {NULL};
    EBB_TRY(list_dims(self, other->value, other_at, inner->rank, &lists[0]));
    EBB_TRY(list_dims(self, item->value, after, item->term.rank - after, &lists[1]));
    return apply_dims(self, "Expand", &item->value, lists, EBB_COUNT_OF(lists));
}

/* The parts that the labels play in a matrix product. */
typedef struct roles {
    ebb_term batch;
    ebb_term rows;
    ebb_term columns;
    ebb_term inner;
} roles;

static roles assign_roles(const ebb_term *left, const ebb_term *right, const ebb_term *kept) {
    const ebb_term shared = common(*left, right);
    return (roles){.batch = common(*kept, &shared),
                   .rows = without(common(*kept, left), right),
                   .columns = without(common(*kept, right), left),
                   .inner = without(shared, kept)};
}

static ebb_status multiply_matrices(const lowering *self, factor *left, factor right,
                                    const roles *axes) {
    const ebb_term outer = join(axes->batch, &axes->rows);
    EBB_TRY(arrange(self, left, join(outer, &axes->inner)));
    EBB_TRY(arrange(self, &right, join(join(axes->batch, &axes->inner), &axes->columns)));
    EBB_TRY(broadcast_inner(self, left, &right, &axes->inner));
    EBB_TRY(broadcast_inner(self, &right, left, &axes->inner));

    /* With one matrix on the right, MatMul itself takes the left's leading axes for rows. */
    const int32_t rows = axes->batch.rank == 0 && axes->rows.rank > 1 ? 1 : axes->rows.rank;
    const int32_t batch = outer.rank - rows;
    ebb_value *product = left->value;
    ebb_value *matrices = right.value;
    EBB_TRY(make_matrices(self, &product, batch, rows, axes->inner.rank));
    EBB_TRY(make_matrices(self, &matrices, axes->batch.rank, axes->inner.rank, axes->columns.rank));
    EBB_TRY(apply(self, "MatMul", &product, matrices, NULL));
    if (rows != 1 || axes->columns.rank != 1) {
        ebb_value *lists[3] = {NULL};
        EBB_TRY(list_dims(self, product, 0, batch, &lists[0]));
        EBB_TRY(list_dims(self, left->value, batch, rows, &lists[1]));
        EBB_TRY(list_dims(self, right.value, axes->batch.rank + axes->inner.rank,
                          axes->columns.rank, &lists[2]));
        EBB_TRY(apply_dims(self, "Reshape", &product, lists, EBB_COUNT_OF(lists)));
    }
    *left = (factor){product, join(outer, &axes->columns)};
    return EBB_OK;
}

/* A constant goes on the right, where it can be packed. Otherwise the factor whose labels come
 * first in the result goes on the left, which may save a Transpose. */
static bool should_swap(const factor *left, const factor *right, const ebb_term *kept) {
    if (left->value->constant != right->value->constant) {
        return left->value->constant;
    }
    const roles axes = assign_roles(&left->term, &right->term, kept);
    return axes.rows.rank && axes.columns.rank &&
           ebb_term_find(kept, axes.columns.labels[0]) < ebb_term_find(kept, axes.rows.labels[0]);
}

/* left = left x right, summed over the labels that are not `kept`. */
static ebb_status multiply(const lowering *self, factor *left, factor right, const ebb_term *kept) {
    if (should_swap(left, &right, kept)) {
        const factor first = *left;
        *left = right;
        right = first;
    }
    const ebb_term shared = common(left->term, &right.term);
    const ebb_term needed = join(*kept, &shared);
    EBB_TRY(sum_down_to(self, left, &needed));
    EBB_TRY(sum_down_to(self, &right, &needed));
    const roles axes = assign_roles(&left->term, &right.term, kept);
    if (axes.inner.rank && (axes.rows.rank || axes.columns.rank)) {
        return multiply_matrices(self, left, right, &axes);
    }
    const ebb_term both = join(left->term, &right.term);
    EBB_TRY(arrange(self, left, common(needed, &both)));
    EBB_TRY(arrange(self, &right, left->term));
    EBB_TRY(apply(self, "Mul", &left->value, right.value, NULL));
    return sum_down_to(self, left, kept);
}

/* ---- The whole ---- */

/* Takes out the first that shares a label with the product so far, which keeps that small. */
static factor take_next(factor *rest, uint32_t count, const ebb_term *product) {
    uint32_t chosen = 0;
    while (chosen < count && common(rest[chosen].term, product).rank == 0) {
        chosen++;
    }
    chosen = chosen < count ? chosen : 0;
    const factor next = rest[chosen];
    memmove(&rest[chosen], &rest[chosen + 1], (count - chosen - 1) * sizeof *rest);
    return next;
}

static ebb_term join_all(ebb_term term, const factor *factors, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        term = join(term, &factors[i].term);
    }
    return term;
}

/* Leaves the result in the first. */
static ebb_status multiply_all(const lowering *self, factor *factors, uint32_t count,
                               const ebb_term *output) {
    for (uint32_t i = 0; i < count; i++) {
        EBB_TRY(take_diagonals(self, &factors[i]));
    }
    for (uint32_t rest = count - 1; rest > 0; rest--) {
        const factor next = take_next(factors + 1, rest, &factors->term);
        const ebb_term kept = join_all(*output, factors + 1, rest - 1);
        EBB_TRY(multiply(self, factors, next, &kept));
    }
    EBB_TRY(sum_down_to(self, factors, output));
    return arrange(self, factors, *output);
}

/* Whether one step does all the arithmetic: a sum, a Mul or a MatMul. */
static bool rounds_once(const factor *factors, uint32_t count, const ebb_term *output) {
    if (count != 2) {
        return count == 1;
    }
    const roles axes = assign_roles(&factors[0].term, &factors[1].term, output);
    return without(join_all(*output, factors, count), output).rank ==
               join((ebb_term){0}, &axes.inner).rank &&
           (!axes.inner.rank || axes.rows.rank || axes.columns.rank);
}

/* Between two steps, 16 bits would lose digits or overflow where the result does not. */
static ebb_status multiply_all_widely(const lowering *self, factor *factors, uint32_t count,
                                      const ebb_term *output) {
    const ebb_dtype dtype = factors->value->tensor.dtype;
    if ((dtype != EBB_FLOAT16 && dtype != EBB_BFLOAT16) || rounds_once(factors, count, output)) {
        return multiply_all(self, factors, count, output);
    }
    const ebb_attribute wider[] = {INT_ATTRIBUTE("to", EBB_FLOAT32), {0}};
    const ebb_attribute back[] = {INT_ATTRIBUTE("to", dtype), {0}};
    for (uint32_t i = 0; i < count; i++) {
        EBB_TRY(apply(self, "Cast", &factors[i].value, NULL, wider));
    }
    EBB_TRY(multiply_all(self, factors, count, output));
    return apply(self, "Cast", &factors->value, NULL, back);
}

static ebb_status replace(const lowering *self, ebb_value *result) {
    ebb_value *old = self->einsum->outputs[0];
    if (result == self->einsum->inputs[0]) {
        EBB_TRY(apply(self, "Identity", &result, NULL, NULL));
    }
    result->name = old->name;
    /* Later values have their dims in terms of the old symbols. */
    result->tensor.shape = old->tensor.shape;
    ebb_value_replace_uses(old, result);
    ebb_node_remove(self->einsum);
    return EBB_OK;
}

static ebb_status lower(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    if (!ebb_node_is(node, "", "Einsum")) {
        return EBB_OK;
    }
    /* An earlier pass may have settled its shapes. */
    EBB_TRY(ebb_node_verify(node, error));
    const uint32_t count = node->input_count;
    if (node->unrunnable || count == 0 || count > EBB_MAX_EINSUM_INPUTS) {
        return EBB_OK;
    }
    const ebb_tensor *inputs[EBB_MAX_EINSUM_INPUTS];
    factor factors[EBB_MAX_EINSUM_INPUTS];
    ebb_equation equation;
    for (uint32_t i = 0; i < count; i++) {
        inputs[i] = &node->inputs[i]->tensor;
        if (inputs[i]->shape.rank < 0) {
            return EBB_OK;
        }
    }
    EBB_TRY(ebb_read_equation(&node->op, inputs, count, &equation, error));
    for (uint32_t i = 0; i < count; i++) {
        factors[i] = (factor){node->inputs[i], equation.inputs[i]};
    }
    /* A product may need an axis for each label, and one more. */
    if (join_all(equation.output, factors, count).rank == EBB_MAX_RANK) {
        return EBB_OK;
    }
    const lowering self = {placer, node, error};
    EBB_TRY(multiply_all_widely(&self, factors, count, &equation.output));
    return replace(&self, factors->value);
}

ebb_status ebb_pass_lower_einsum(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, lower, error);
}
