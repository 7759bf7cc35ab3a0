/* The activation that ends a fused op, as docs/plugins.md defines it. */
#ifndef EBB_PLUGINS_COMMON_ACTIVATION_H
#define EBB_PLUGINS_COMMON_ACTIVATION_H

#include "ebb/plugin.h"

typedef enum ebb_activation_kind {
    EBB_ACTIVATION_NONE,
    EBB_ACTIVATION_RELU,
    EBB_ACTIVATION_SIGMOID,
    EBB_ACTIVATION_TANH,
    EBB_ACTIVATION_HARD_SWISH,
    EBB_ACTIVATION_GELU,
    EBB_ACTIVATION_GELU_TANH,
    EBB_ACTIVATION_LEAKY_RELU,
    EBB_ACTIVATION_SWISH,
    EBB_ACTIVATION_HARD_SIGMOID,
    EBB_ACTIVATION_CLIP,
    EBB_ACTIVATION_UNKNOWN /* from a newer core: do not accept the op */
} ebb_activation_kind;

typedef struct ebb_activation {
    ebb_activation_kind kind;
    float alpha;
    float beta;
} ebb_activation;

/* EBB_ACTIVATION_NONE for an op that is not fused. */
ebb_activation ebb_op_activation(const ebb_op *op);

#endif
