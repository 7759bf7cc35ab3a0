/* The activation that ends a fused op, as docs/kernels.md defines it. */
#ifndef EBB_PLUGINS_COMMON_ACTIVATION_H
#define EBB_PLUGINS_COMMON_ACTIVATION_H

#include <stdbool.h>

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
    float scale; /* the result is activation(x) * scale + shift */
    float shift;
} ebb_activation;

/* Adding -0 changes no number, not even the sign of a zero. */
#define EBB_NO_ACTIVATION ((ebb_activation){.scale = 1, .shift = -0.0F})

static inline bool ebb_activation_is_scaled(const ebb_activation *activation) {
    return activation->scale != 1 || activation->shift != 0;
}

/* By the name that the `activation` attribute gives it. */
ebb_activation_kind ebb_activation_named(const char *name);

/* EBB_ACTIVATION_NONE for an op that is not fused. */
ebb_activation ebb_op_scaled_activation(const ebb_op *op);

/* For a backend that has no scale and shift: an op that uses them is EBB_ACTIVATION_UNKNOWN. */
ebb_activation ebb_op_activation(const ebb_op *op);

#endif
