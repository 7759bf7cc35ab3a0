/* Scan, in the form of opset 9 and, if its attribute `batched` is set, of opset 8.
 *
 * Its inputs are each batch entry's length (absent unless batched), the states, the scanned inputs,
 * then captures. Its body takes the states, a slice of each scanned input and the captures, and
 * gives the states and a slice of each scanned output. A state never changes its shape. */
#ifndef EBB_CORE_GRAPH_SCAN_H
#define EBB_CORE_GRAPH_SCAN_H

#include "core/graph/graph.h"

enum { EBB_SCAN_LENGTHS, EBB_SCAN_STATES };

/* The scanned inputs, or outputs. Each list has `count` entries, or is NULL for all zeros. */
typedef struct ebb_scan_side {
    uint32_t count;
    const int64_t *axes;
    const int64_t *backwards;
} ebb_scan_side;

typedef struct ebb_scan {
    bool batched; /* every operand has the batch as axis 0, and is scanned along axis 1 */
    uint32_t state_count;
    ebb_scan_side inputs;
    ebb_scan_side outputs; /* the body's; the node may have fewer */
} ebb_scan;

/* For a verified node. */
ebb_scan ebb_scan_of(const ebb_node *node);

/* The axis along which one of a side's tensors, of this rank, is scanned. */
EBB_MUST_CHECK ebb_status ebb_scan_axis(const ebb_scan *scan, const ebb_scan_side *side,
                                        uint32_t index, int32_t rank, int32_t *out_axis,
                                        ebb_error *error);

/* What the body sees of a whole operand: no batch, and no `axis` unless that is EBB_UNKNOWN. */
ebb_shape ebb_scan_slice_shape(const ebb_scan *scan, const ebb_shape *whole, int32_t axis);

/* The whole of scanned output `index`, given the shape of its slices. */
EBB_MUST_CHECK ebb_status ebb_scan_stack_shape(const ebb_scan *scan, uint32_t index,
                                               const ebb_shape *slice, int64_t batch,
                                               int64_t length, ebb_shape *out_whole,
                                               int32_t *out_axis, ebb_error *error);

/* As ebb_verify_control. */
EBB_MUST_CHECK ebb_status ebb_verify_scan(ebb_node *node, ebb_error *error);

#endif
