/* Reading a node as one of the activations that docs/kernels.md lists. */
#ifndef EBB_CORE_PASSES_ACTIVATION_H
#define EBB_CORE_PASSES_ACTIVATION_H

#include "core/passes/match.h"

typedef struct ebb_named_activation {
    const char *name; /* NULL for none */
    float alpha;
    float beta;
} ebb_named_activation;

/* False, with nothing written, if the node is no such thing. */
bool ebb_read_activation(const ebb_node *node, ebb_named_activation *out_activation);

#endif
