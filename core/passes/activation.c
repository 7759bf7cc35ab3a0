#include "core/passes/activation.h"

bool ebb_read_activation(const ebb_node *node, ebb_named_activation *out_activation) {
    static const char *const as_named[] = {"Relu",      "Sigmoid", "Tanh",       "HardSwish",
                                           "LeakyRelu", "Swish",   "HardSigmoid"};
    for (size_t i = 0; i < EBB_COUNT_OF(as_named); i++) {
        if (ebb_node_is(node, "", as_named[i])) {
            *out_activation = (ebb_named_activation){as_named[i], ebb_op_float(&node->op, "alpha"),
                                                     ebb_op_float(&node->op, "beta")};
            return true;
        }
    }
    if (ebb_node_is(node, "", "Gelu")) {
        const bool exact = strcmp(ebb_op_string(&node->op, "approximate"), "none") == 0;
        *out_activation = (ebb_named_activation){.name = exact ? "Gelu" : "GeluTanh"};
        return true;
    }
    double low = 0;
    double high = 0;
    if (ebb_node_is(node, "", "Clip") && ebb_clip_bounds(node, &low, &high) && low <= high &&
        ebb_is_exact_float(low) && ebb_is_exact_float(high)) {
        *out_activation = (ebb_named_activation){"Clip", (float)low, (float)high};
        return true;
    }
    return false;
}
