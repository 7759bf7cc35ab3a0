/* Tiling rules that serve several families. A rule's `out_inputs` arrive as whole, and its window
 * as the whole op's. */
#ifndef EBB_CORE_GRAPH_OPS_TILES_H
#define EBB_CORE_GRAPH_OPS_TILES_H

#include "core/graph/schema.h"

/* Each input follows, unless it is broadcast along the axis. */
ebb_cut ebb_tile_broadcast(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window);
/* Input 0 follows: along the batch; along any axis but the channels; or along any but the one that
 * the attribute `axis` names. */
ebb_cut ebb_tile_batch(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                       ebb_window *out_window);
ebb_cut ebb_tile_beside_channels(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                                 ebb_window *out_window);
ebb_cut ebb_tile_beside_axis(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                             ebb_window *out_window);

/* What a span of a result of that rank needs of an input, or of an absent one, that broadcasts to
 * the result. */
ebb_span ebb_broadcast_span(const ebb_tensor *input, int32_t rank, ebb_span output);

/* The attribute `axis`, counted from the front of input 0. */
int32_t ebb_checked_axis(const ebb_inference *whole);
/* Where `axis` is in a list of axes of input 0, or -1. An absent list is 0, 1, and so on, up to
 * `count`. */
int64_t ebb_place_of_axis(const ebb_inference *whole, const ebb_tensor *axes, int64_t count,
                          int32_t axis);

#endif
