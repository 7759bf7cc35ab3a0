/* What the fused ops of the ebb domain share: activation(product + bias + residual) * scale +
 * shift. */
#ifndef EBB_CORE_PASSES_EPILOGUE_H
#define EBB_CORE_PASSES_EPILOGUE_H

#include "core/passes/rewrite.h"

typedef struct ebb_epilogue {
    const char *op; /* the fused one */
    /* Gives the fused node the attributes that it takes over from the anchor. */
    ebb_status (*copy_attributes)(ebb_node *node, const ebb_node *anchor, ebb_error *error);
    bool finds_bias; /* whether adding a list along the last axis is a bias */
    ebb_value *bias; /* these two, where the anchor has them already */
    ebb_value *residual;
} ebb_epilogue;

/* Joins to `anchor` the longest run of Adds, then one activation and its scaling, that a backend
 * takes. */
EBB_MUST_CHECK ebb_status ebb_fuse_epilogue(const ebb_placer *placer, ebb_node *anchor,
                                            const ebb_epilogue *epilogue, ebb_error *error);

/* Makes `addend` the bias or the residual of `result`, if its shape is sure to suit a free one. */
bool ebb_epilogue_add(ebb_epilogue *epilogue, ebb_value *addend, const ebb_value *result);

#endif
