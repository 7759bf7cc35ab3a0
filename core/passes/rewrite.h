/* Putting one node in the place of a match. */
#ifndef EBB_CORE_PASSES_REWRITE_H
#define EBB_CORE_PASSES_REWRITE_H

#include "core/passes/match.h"
#include "core/schedule/placement.h"

typedef ebb_status ebb_rewrite_rule(const ebb_placer *placer, ebb_node *node, ebb_error *error);

/* Calls `rule` on each node that is neither folded nor unrunnable, in order. The rule may remove
 * any nodes, as long as the one that it was given goes last. */
EBB_MUST_CHECK ebb_status ebb_rewrite_each(const ebb_placer *placer, ebb_graph *graph,
                                           ebb_rewrite_rule *rule, ebb_error *error);

/* A built-in op with one output, named after the match's anchor, and in no list yet. */
ebb_node *ebb_rewrite_create(const ebb_match *match, const char *domain, const char *op,
                             ebb_value *const *inputs, size_t input_count, ebb_error *error);

EBB_MUST_CHECK ebb_status ebb_rewrite_copy_attributes(ebb_node *node, const ebb_node *source,
                                                      ebb_error *error);

/* Puts a verified node where the root is, which is after all that the match reads, and removes
 * the match. */
void ebb_rewrite_commit(const ebb_match *match, ebb_node *node);

/* For a placed graph: verifies the node, and commits it if a backend takes it. Otherwise the node
 * is removed and the match stays. `out_taken` may be NULL. */
EBB_MUST_CHECK ebb_status ebb_rewrite_offer(const ebb_placer *placer, const ebb_match *match,
                                            ebb_node *node, bool *out_taken, ebb_error *error);

#endif
