/* Recognising a few neighbouring nodes. Nothing here changes the graph, and each call takes
 * bounded time. A call that fails may have added to the match: try alternatives on a copy. */
#ifndef EBB_CORE_PASSES_MATCH_H
#define EBB_CORE_PASSES_MATCH_H

#include "core/graph/graph.h"

#define EBB_MATCH_CAPACITY 16

typedef struct ebb_match {
    ebb_node *nodes[EBB_MATCH_CAPACITY]; /* the first is the anchor, where the search began */
    size_t count;
    ebb_node *root;      /* the one that gives the result */
    int32_t scalar_rank; /* the highest among the one-element constants that were read */
} ebb_match;

ebb_match ebb_match_begin(ebb_node *anchor);

/* Adds the producer of `value` and returns it, if it is that standard op and is not folded. */
ebb_node *ebb_match_producer(ebb_match *match, const ebb_value *value, const char *op);

/* Makes `node`, which reads the result so far, the root. False if the match is full,
 * or if the node is unrunnable: it has to stay, for a run that reaches it to fail. */
bool ebb_match_extend(ebb_match *match, ebb_node *node);

/* Reads a constant of one element. `value` may be NULL. */
bool ebb_match_scalar(ebb_match *match, const ebb_value *value, double *out_number);

/* For a commutative node: reads the operand that is such a constant, and returns the other. */
ebb_value *ebb_match_beside_scalar(ebb_match *match, const ebb_node *node, double *out_number);

/* Whether the match can give way to one node over `input`: nothing outside it reads any value but
 * its result, and no scalar raises the rank. */
bool ebb_match_is_replaceable(const ebb_match *match, const ebb_value *input);

/* The node that makes the only use of `value`, or NULL. A graph's output has none. */
ebb_node *ebb_sole_consumer(const ebb_value *value);

/* Of a node's first two inputs, the one beside `value`. */
ebb_value *ebb_other_operand(const ebb_node *node, const ebb_value *value);

/* Whether `part` is sure to be the last `count` dims of `whole`. */
bool ebb_shape_is_suffix(const ebb_shape *part, const ebb_shape *whole, int32_t count);

/* Reads a Clip's bounds, if they are constants. An absent one is infinite. */
bool ebb_clip_bounds(const ebb_node *clip, double *out_low, double *out_high);

/* Whether the number is one that a float attribute holds exactly. NaN is not. */
bool ebb_is_exact_float(double number);

/* Inputs that are left out do not count. */
bool ebb_reads_only_constants(const ebb_node *node);

#endif
