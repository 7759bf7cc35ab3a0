/* An Einsum's equation, with its ellipses and its output spelled out. */
#ifndef EBB_CORE_GRAPH_OPS_EINSUM_H
#define EBB_CORE_GRAPH_OPS_EINSUM_H

#include "core/graph/schema.h"

#define EBB_MAX_EINSUM_INPUTS 64

/* A label for each axis. It is a letter or, for an axis of an ellipsis, the number of those after
 * it, which is below every letter. */
typedef struct ebb_term {
    int32_t rank;
    char labels[EBB_MAX_RANK];
} ebb_term;

typedef struct ebb_equation {
    ebb_term inputs[EBB_MAX_EINSUM_INPUTS];
    ebb_term output;
} ebb_equation;

/* The first axis with that label, or -1. */
static inline int32_t ebb_term_find(const ebb_term *term, char label) {
    const char *found = memchr(term->labels, label, (size_t)term->rank);
    return found ? (int32_t)(found - term->labels) : -1;
}

/* Reads the op's equation for inputs of known ranks, and refuses as a shape rule does. */
EBB_MUST_CHECK ebb_status ebb_read_equation(const ebb_op *op, const ebb_tensor *const *inputs,
                                            uint32_t input_count, ebb_equation *out_equation,
                                            ebb_error *error);

#endif
