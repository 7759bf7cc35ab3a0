/* The parts of reports that describe a model, and how people see them. */
#ifndef EBB_TOOLS_DESCRIBE_H
#define EBB_TOOLS_DESCRIBE_H

#include "tools/ebb/report.h"

/* {name, dtype, shape} */
json_t *describe_tensor(const char *name, ebb_dtype dtype, const int64_t *dims, int64_t rank);
/* {index, name, op, backend, depth}, or null for EBB_NO_NODE */
json_t *describe_node(const ebb_model *model, size_t index);
/* [{name, op, backend, depth}], indexed as by ebb_model_node_at */
json_t *describe_nodes(const ebb_model *model);
/* [{op, backend, count}] for such nodes, with the sum of their "ms" if they have that. It borrows
 * `nodes`. */
json_t *describe_ops(const json_t *nodes);
/* {backend: count} of the nodes that have one */
json_t *describe_placement(const ebb_model *model);

/* "float32 [batch, 3, ?, ?]", using the tensor's "dim_names" if it has them. */
phrase tensor_phrase(const json_t *tensor);
/* "Conv 'stem'" */
phrase node_phrase(const json_t *node);
/* Whether a plan's request fits its limit. */
const char *verdict_text(const json_t *report);
/* The backend of a node or op, or "-". */
const char *backend_text(const json_t *node);
void print_placement(const json_t *report);

#endif
