/* The translations that the rows in ops.c name, by file. Each reads the builder's op, and gives its
 * results. */
#ifndef EBB_FORMATS_PADDLE_TRANSLATIONS_H
#define EBB_FORMATS_PADDLE_TRANSLATIONS_H

#include "formats/paddle/builder.h"

typedef void pd_translation(pd_builder *self);

/* control.c */
pd_translation pd_assign, pd_if, pd_select_input, pd_while, pd_create_array, pd_array_length,
    pd_array_read, pd_array_write, pd_array_to_tensor;

/* arithmetic.c */
pd_translation pd_binary, pd_equal_all, pd_not_equal, pd_remainder, pd_floor_divide, pd_logical,
    pd_bitwise, pd_add_n, pd_plain, pd_rounding, pd_round_away, pd_scale, pd_increment, pd_convert,
    pd_clip, pd_pow, pd_square, pd_rsqrt, pd_log_in_base, pd_log1p, pd_is_finite, pd_masked_fill,
    pd_relu6, pd_with_alpha, pd_selu, pd_hard_sigmoid, pd_hard_swish, pd_gelu, pd_softplus,
    pd_log_sigmoid, pd_prelu, pd_dropout;

/* windows.c */
pd_translation pd_conv, pd_conv_transpose, pd_deformable_conv, pd_pool, pd_fold, pd_unfold;

/* layers.c */
pd_translation pd_matmul, pd_dot, pd_addmm, pd_mul, pd_einsum, pd_batch_norm, pd_affine_channel,
    pd_layer_norm, pd_group_norm, pd_softmax, pd_embedding, pd_one_hot;

/* recurrent.c */
pd_translation pd_rnn;

/* sampling.c */
pd_translation pd_interpolate, pd_grid_sample, pd_affine_grid, pd_pixel_shuffle, pd_pixel_unshuffle,
    pd_channel_shuffle;

/* shapes.c */
pd_translation pd_shape, pd_reshape_op, pd_flatten_range, pd_flatten_to_matrix, pd_squeeze,
    pd_unsqueeze_op, pd_transpose_op, pd_concat_op, pd_stack, pd_split, pd_unstack, pd_expand,
    pd_expand_as, pd_tile, pd_broadcast_tensors, pd_meshgrid, pd_pad, pd_pad_image, pd_triangle;

/* indexing.c */
pd_translation pd_slice_op, pd_set_value, pd_set_value_with_tensor, pd_flip, pd_roll, pd_gather_op,
    pd_take_along_axis, pd_put_along_axis, pd_scatter, pd_scatter_nd_add, pd_nonzero, pd_index_put,
    pd_masked_select, pd_repeat_interleave;

/* creation.c */
pd_translation pd_full, pd_empty, pd_full_like, pd_full_batch_size_like, pd_full_int_array,
    pd_assign_value, pd_arange, pd_linspace, pd_sequence_mask, pd_eye;

/* reduction.c */
pd_translation pd_reduce_op, pd_sum, pd_reduce_truths, pd_p_norm, pd_normalize, pd_arg_reduce,
    pd_cumsum, pd_top_k, pd_argsort;

/* regions.c */
pd_translation pd_multiclass_nms, pd_nms, pd_generate_proposals, pd_roi_align, pd_roi_pool,
    pd_distribute_fpn_proposals;

/* boxes.c */
pd_translation pd_yolo_box, pd_prior_box, pd_box_coder;

/* ---- What one of those files lends to another ---- */

/* The setting `axis`, which must be known at load. */
int64_t pd_axis_setting(pd_builder *self, size_t operand, int64_t otherwise);
/* The shape that they broadcast to. */
ebb_value *pd_common_dims(pd_builder *self, ebb_value *const *parts, size_t count);
/* The scalar `value` in the shape of `model`. */
ebb_value *pd_filled_like(pd_builder *self, ebb_value *model, ebb_value *value);
/* The constant that the attributes `shape` and `values` spell out. */
ebb_value *pd_stated_values(pd_builder *self, ebb_dtype dtype);

#endif
