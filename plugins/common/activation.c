#include "plugins/common/activation.h"

static const char *const names[EBB_ACTIVATION_UNKNOWN] = {
    [EBB_ACTIVATION_NONE] = "",
    [EBB_ACTIVATION_RELU] = "Relu",
    [EBB_ACTIVATION_SIGMOID] = "Sigmoid",
    [EBB_ACTIVATION_TANH] = "Tanh",
    [EBB_ACTIVATION_HARD_SWISH] = "HardSwish",
    [EBB_ACTIVATION_GELU] = "Gelu",
    [EBB_ACTIVATION_GELU_TANH] = "GeluTanh",
    [EBB_ACTIVATION_LEAKY_RELU] = "LeakyRelu",
    [EBB_ACTIVATION_SWISH] = "Swish",
    [EBB_ACTIVATION_HARD_SIGMOID] = "HardSigmoid",
    [EBB_ACTIVATION_CLIP] = "Clip",
};

ebb_activation_kind ebb_activation_named(const char *name) {
    ebb_activation_kind kind = EBB_ACTIVATION_NONE;
    while (kind != EBB_ACTIVATION_UNKNOWN && strcmp(names[kind], name) != 0) {
        kind++;
    }
    return kind;
}

ebb_activation ebb_op_scaled_activation(const ebb_op *op) {
    ebb_activation activation = EBB_NO_ACTIVATION;
    activation.kind = ebb_activation_named(ebb_op_string(op, "activation"));
    activation.alpha = ebb_op_float(op, "alpha");
    activation.beta = ebb_op_float(op, "beta");
    if (ebb_op_attribute(op, "scale")) {
        activation.scale = ebb_op_float(op, "scale");
        activation.shift = ebb_op_float(op, "shift");
    }
    return activation;
}

ebb_activation ebb_op_activation(const ebb_op *op) {
    ebb_activation activation = ebb_op_scaled_activation(op);
    if (ebb_activation_is_scaled(&activation)) {
        activation.kind = EBB_ACTIVATION_UNKNOWN;
    }
    return activation;
}
