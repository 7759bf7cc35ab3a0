/* The `run` of each pass. docs/passes.md gives their conditions. */
#ifndef EBB_CORE_PASSES_LIST_H
#define EBB_CORE_PASSES_LIST_H

#include "core/schedule/placement.h"

typedef ebb_status ebb_pass_function(const ebb_placer *placer, ebb_graph *graph, ebb_error *error);

ebb_pass_function ebb_pass_fold_constants;
ebb_pass_function ebb_pass_fold_reshape_targets;
ebb_pass_function ebb_pass_merge_shape_arithmetic;
ebb_pass_function ebb_pass_lower_einsum;
ebb_pass_function ebb_pass_split_grid_sample;
ebb_pass_function ebb_pass_remove_dead_code;
ebb_pass_function ebb_pass_fold_batch_norm;
ebb_pass_function ebb_pass_delay_constants;
ebb_pass_function ebb_pass_fuse_quantized;
ebb_pass_function ebb_pass_dequantize_weights;
ebb_pass_function ebb_pass_fuse_layer_norm;
ebb_pass_function ebb_pass_fuse_gelu;
ebb_pass_function ebb_pass_fuse_swish;
ebb_pass_function ebb_pass_fuse_attention;
ebb_pass_function ebb_pass_fuse_conv_epilogue;
ebb_pass_function ebb_pass_fuse_matmul_epilogue;
ebb_pass_function ebb_pass_fuse_elementwise;
ebb_pass_function ebb_pass_narrow_floats;
ebb_pass_function ebb_pass_channels_last;

#endif
