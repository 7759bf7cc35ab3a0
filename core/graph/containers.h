/* Sequences and optionals. They exist only inside a model: the core runs their ops, and no kernel
 * sees one. A container's `tensor` gives its elements' type, and what their shapes have in common.
 */
#ifndef EBB_CORE_GRAPH_CONTAINERS_H
#define EBB_CORE_GRAPH_CONTAINERS_H

#include "core/graph/graph.h"

/* The `data` of a schema with EBB_SCHEMA_CONTAINER. Only input 0 can be a container. */
typedef struct ebb_container_op {
    enum {
        EBB_CONTAINER_CONSTRUCT,
        EBB_CONTAINER_SPLIT,
        EBB_CONTAINER_INSERT,
        EBB_CONTAINER_ERASE,
        EBB_CONTAINER_AT,
        EBB_CONTAINER_LENGTH,
        EBB_CONTAINER_CONCAT,
        EBB_CONTAINER_PASS_ON,
        EBB_CONTAINER_HAS_ELEMENT,
        EBB_CONTAINER_GET_ELEMENT
    } action;
    uint8_t takes; /* the kind of input 0, apart from the bits in `ignores` */
    uint8_t ignores;
    uint8_t keeps; /* the output's kind has these bits of that input's, and those in `adds` */
    uint8_t adds;
} ebb_container_op;

/* Checks the kinds of any node's inputs but an If's or Loop's, and sets those of its outputs. */
EBB_MUST_CHECK ebb_status ebb_verify_kinds(ebb_node *node, ebb_error *error);

/* `value` may be NULL. */
EBB_MUST_CHECK ebb_status ebb_check_kind(const ebb_value *value, uint8_t kind, const char *role,
                                         ebb_error *error);

#endif
