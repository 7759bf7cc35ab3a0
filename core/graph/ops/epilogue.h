/* The bias, residual and activation that the fused ops end with (see docs/kernels.md). */
#ifndef EBB_CORE_GRAPH_OPS_EPILOGUE_H
#define EBB_CORE_GRAPH_OPS_EPILOGUE_H

#include "core/graph/ops/families.h"

enum { EBB_BIAS_INPUT = 2, EBB_RESIDUAL_INPUT = 3 };

#define EBB_ACTIVATION_ATTRIBUTES                                                                  \
    EBB_CHOICE("activation", "", "Relu", "Sigmoid", "Tanh", "HardSwish", "Gelu", "GeluTanh",       \
               "LeakyRelu", "Swish", "HardSigmoid", "Clip"),                                       \
        EBB_FLOAT("alpha", 0.0F), EBB_FLOAT("beta", 0.0F), EBB_FLOAT("scale", 1.0F),               \
        EBB_FLOAT("shift", -0.0F)

/* Checks as much of the three as the op has, against its inferred output. The bias runs along
 * `bias_axis` of that. */
EBB_MUST_CHECK ebb_status ebb_check_epilogue(const ebb_inference *inference, int32_t bias_axis,
                                             ebb_error *error);

#endif
