/* Whether a tensor is the one expected, by the rule of ONNX's test suite. */
#ifndef EBB_TOOLS_COMPARISON_H
#define EBB_TOOLS_COMPARISON_H

#include "tools/ebb/failure.h"

/* A number may be off by `absolute` + `relative` * |expected|, and an integer of up to 32 bits
 * by `whole_steps`. */
typedef struct tolerance {
    double relative, absolute, whole_steps;
} tolerance;

/* Types and shapes must be equal, and so must infinities; NaN equals NaN. Fails with
 * ERROR_CHECK, saying how they differ. */
EBB_MUST_CHECK ebb_status tensors_compare(const ebb_tensor *actual, const ebb_tensor *expected,
                                          tolerance allowed, ebb_error *error);

#endif
