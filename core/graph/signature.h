/* Checks a node against the declarative part of its schema. */
#ifndef EBB_CORE_GRAPH_SIGNATURE_H
#define EBB_CORE_GRAPH_SIGNATURE_H

#include "core/graph/graph.h"

/* Checks the number and types of its operands, and sets each output's type that a letter gives. */
EBB_MUST_CHECK ebb_status ebb_check_operands(ebb_node *node, ebb_error *error);

/* Checks its attributes' names, kinds and choices, and adds the defaults. */
EBB_MUST_CHECK ebb_status ebb_check_attributes(ebb_node *node, ebb_error *error);

#endif
