#include "core/passes/epilogue.h"

typedef struct activation {
    const char *name; /* NULL for none */
    float alpha;
    float beta;
} activation;

typedef struct candidate {
    ebb_match match;
    ebb_epilogue epilogue;
    activation activation;
} candidate;

static bool read_activation(const ebb_node *node, activation *out_activation) {
    static const char *const as_named[] = {"Relu",      "Sigmoid", "Tanh",       "HardSwish",
                                           "LeakyRelu", "Swish",   "HardSigmoid"};
    for (size_t i = 0; i < EBB_COUNT_OF(as_named); i++) {
        if (ebb_node_is(node, "", as_named[i])) {
            *out_activation = (activation){as_named[i], ebb_op_float(&node->op, "alpha"),
                                           ebb_op_float(&node->op, "beta")};
            return true;
        }
    }
    if (ebb_node_is(node, "", "Gelu")) {
        const bool exact = strcmp(ebb_op_string(&node->op, "approximate"), "none") == 0;
        *out_activation = (activation){.name = exact ? "Gelu" : "GeluTanh"};
        return true;
    }
    double low = 0;
    double high = 0;
    if (ebb_node_is(node, "", "Clip") && ebb_clip_bounds(node, &low, &high) && low <= high &&
        ebb_is_exact_float(low) && ebb_is_exact_float(high)) {
        *out_activation = (activation){"Clip", (float)low, (float)high};
        return true;
    }
    return false;
}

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

static bool grow(candidate *fusion) {
    const ebb_value *result = fusion->match.root->outputs[0];
    ebb_node *next = ebb_sole_consumer(result);
    if (!next || fusion->activation.name) {
        return false;
    }
    const bool fits =
        ebb_node_is(next, "", "Add")
            ? ebb_epilogue_add(&fusion->epilogue, ebb_other_operand(next, result), result)
            : read_activation(next, &fusion->activation);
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
    }
    return ebb_rewrite_offer(placer, &fusion->match, node, out_taken, error);
}

/* Offers what extends `fusion`, longest first. At most three nodes can join. */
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
    const candidate alone = {.match = ebb_match_begin(anchor), .epilogue = *epilogue};
    bool taken = false;
    return offer_longer(placer, &alone, &taken, error);
}
