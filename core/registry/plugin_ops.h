/* Ops that a plugin defines, dressed as schemas so that the rest of the core treats all alike. */
#ifndef EBB_CORE_REGISTRY_PLUGIN_OPS_H
#define EBB_CORE_REGISTRY_PLUGIN_OPS_H

#include "core/registry/plugin.h"

/* Checks `op->definition`, and fills in `op->schema`. */
EBB_MUST_CHECK ebb_status ebb_plugin_op_make_schema(ebb_registered_op *op, ebb_error *error);

/* The tensor as a plugin sees it. It points into `tensor`. */
ebb_operand ebb_operand_of(const ebb_tensor *tensor);

/* Takes over the shape that a plugin reported, if its rank is possible. */
EBB_MUST_CHECK ebb_status ebb_shape_from_plugin(const ebb_result_shape *given, ebb_shape *out_shape,
                                                ebb_error *error);

#endif
