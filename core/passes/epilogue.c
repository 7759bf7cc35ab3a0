#include "core/passes/epilogue.h"

#include <math.h>

#include "core/passes/activation.h"

typedef struct candidate {
    ebb_match match;
    ebb_epilogue epilogue;
    ebb_named_activation activation;
    enum { UNSCALED, SCALED, SHIFTED } scaling; /* how far it has come after the activation */
    float scale;
    float shift;
} candidate;

bool ebb_epilogue_add(ebb_epilogue *epilogue, ebb_value *addend, const ebb_value *result) {
    const ebb_shape *shape = &addend->tensor.shape;
    if (epilogue->finds_bias && !epilogue->bias &&
        ebb_shape_is_suffix(shape, &result->tensor.shape, 1)) {
        epilogue->bias = addend;
        return true;
    }
    if (!epilogue->residual && ebb_shape_equal(shape, &result->tensor.shape)) {
        epilogue->residual = addend;
        return true;
    }
    return false;
}

/* A Mul by one number, an Add of one, or the two in that order. */
static bool read_scaling(candidate *fusion, const ebb_node *node, const ebb_value *result) {
    const bool scales = ebb_node_is(node, "", "Mul") && fusion->scaling == UNSCALED;
    const bool shifts = ebb_node_is(node, "", "Add") && fusion->scaling != SHIFTED;
    double number = 0;
    if (!(scales || shifts) || ebb_match_beside_scalar(&fusion->match, node, &number) != result ||
        !isfinite(number) || !ebb_is_exact_float(number) ||
        fusion->match.scalar_rank > result->tensor.shape.rank) {
        return false;
    }
    *(scales ? &fusion->scale : &fusion->shift) = (float)number;
    fusion->scaling = scales ? SCALED : SHIFTED;
    return true;
}

static bool grow(candidate *fusion) {
    const ebb_value *result = fusion->match.root->outputs[0];
    ebb_node *next = ebb_sole_consumer(result);
    if (!next) {
        return false;
    }
    if (fusion->activation.name) {
        return read_scaling(fusion, next, result) && ebb_match_extend(&fusion->match, next);
    }
    const bool fits =
        ebb_node_is(next, "", "Add")
            ? ebb_epilogue_add(&fusion->epilogue, ebb_other_operand(next, result), result)
            : ebb_read_activation(next, &fusion->activation);
    return fits && ebb_match_extend(&fusion->match, next);
}

static ebb_status offer(const ebb_placer *placer, const candidate *fusion, bool *out_taken,
                        ebb_error *error) {
    const ebb_node *anchor = fusion->match.nodes[0];
    const ebb_epilogue *epilogue = &fusion->epilogue;
    ebb_value *inputs[] = {anchor->inputs[0], anchor->inputs[1], epilogue->bias,
                           epilogue->residual};
    ebb_node *node = ebb_rewrite_create(&fusion->match, EBB_DOMAIN, epilogue->op, inputs,
                                        EBB_COUNT_OF(inputs), error);
    if (!node) {
        return error->status;
    }
    EBB_TRY(epilogue->copy_attributes(node, anchor, error));
    if (fusion->activation.name) {
        EBB_TRY(ebb_node_set_string(node, "activation", fusion->activation.name, error));
        EBB_TRY(ebb_node_set_float(node, "alpha", fusion->activation.alpha, error));
        EBB_TRY(ebb_node_set_float(node, "beta", fusion->activation.beta, error));
        EBB_TRY(ebb_node_set_float(node, "scale", fusion->scale, error));
        EBB_TRY(ebb_node_set_float(node, "shift", fusion->shift, error));
    }
    return ebb_rewrite_offer(placer, &fusion->match, node, out_taken, error);
}

/* Offers what extends `fusion`, longest first. At most five nodes can join. */
static ebb_status offer_longer(const ebb_placer *placer, const candidate *fusion, bool *out_taken,
                               ebb_error *error) {
    candidate longer = *fusion;
    if (!grow(&longer)) {
        return EBB_OK;
    }
    EBB_TRY(offer_longer(placer, &longer, out_taken, error));
    return *out_taken ? EBB_OK : offer(placer, &longer, out_taken, error);
}

ebb_status ebb_fuse_epilogue(const ebb_placer *placer, ebb_node *anchor,
                             const ebb_epilogue *epilogue, ebb_error *error) {
    if (!ebb_dtype_is_float(anchor->outputs[0]->tensor.dtype)) {
        return EBB_OK;
    }
    const candidate alone = {
        .match = ebb_match_begin(anchor), .epilogue = *epilogue, .scale = 1, .shift = -0.0F};
    bool taken = false;
    return offer_longer(placer, &alone, &taken, error);
}
