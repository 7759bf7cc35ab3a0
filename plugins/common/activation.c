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

ebb_activation ebb_op_activation(const ebb_op *op) {
    const char *name = ebb_op_string(op, "activation");
    ebb_activation_kind kind = EBB_ACTIVATION_NONE;
    while (kind != EBB_ACTIVATION_UNKNOWN && strcmp(names[kind], name) != 0) {
        kind++;
    }
    return (ebb_activation){kind, ebb_op_float(op, "alpha"), ebb_op_float(op, "beta")};
}
