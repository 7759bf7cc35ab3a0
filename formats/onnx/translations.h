/* The translations that opsets.c names. A number is the first opset of an older meaning. */
#ifndef EBB_FORMATS_ONNX_TRANSLATIONS_H
#define EBB_FORMATS_ONNX_TRANSLATIONS_H

#include "formats/onnx/draft.h"

/* translations.c */
ebb_status ebb_onnx_legacy_broadcast(ebb_onnx_draft *draft);
ebb_status ebb_onnx_prelu_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_gemm_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_clip_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_pad_2(ebb_onnx_draft *draft);
ebb_status ebb_onnx_constant_of_shape(ebb_onnx_draft *draft);
ebb_status ebb_onnx_cast(ebb_onnx_draft *draft);
ebb_status ebb_onnx_cast_like(ebb_onnx_draft *draft);
ebb_status ebb_onnx_selu_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_dft_17(ebb_onnx_draft *draft);
ebb_status ebb_onnx_concat_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_split_2(ebb_onnx_draft *draft);
ebb_status ebb_onnx_squeeze_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_softmax_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_batch_normalization_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_batch_normalization(ebb_onnx_draft *draft);
ebb_status ebb_onnx_dropout_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_dropout(ebb_onnx_draft *draft);

/* indexing.c */
ebb_status ebb_onnx_scatter(ebb_onnx_draft *draft);
ebb_status ebb_onnx_top_k_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_roi_align_10(ebb_onnx_draft *draft);
ebb_status ebb_onnx_grid_sample_16(ebb_onnx_draft *draft);

/* resize.c */
ebb_status ebb_onnx_upsample_1(ebb_onnx_draft *draft);
ebb_status ebb_onnx_upsample_7(ebb_onnx_draft *draft);
ebb_status ebb_onnx_upsample(ebb_onnx_draft *draft);
ebb_status ebb_onnx_resize_10(ebb_onnx_draft *draft);
ebb_status ebb_onnx_resize(ebb_onnx_draft *draft);

/* scan.c */
ebb_status ebb_onnx_scan_8(ebb_onnx_draft *draft);
ebb_status ebb_onnx_scan(ebb_onnx_draft *draft);

/* layers.c */
ebb_status ebb_onnx_output_dtype(ebb_onnx_draft *draft);
ebb_status ebb_onnx_mean_variance_normalization(ebb_onnx_draft *draft);
ebb_status ebb_onnx_batch_normalization_14(ebb_onnx_draft *draft);
ebb_status ebb_onnx_group_normalization_18(ebb_onnx_draft *draft);
ebb_status ebb_onnx_attention(ebb_onnx_draft *draft);
ebb_status ebb_onnx_max_unpool(ebb_onnx_draft *draft);
ebb_status ebb_onnx_softmax_cross_entropy_loss(ebb_onnx_draft *draft);

/* containers.c */
ebb_status ebb_onnx_sequence_empty(ebb_onnx_draft *draft);
ebb_status ebb_onnx_optional(ebb_onnx_draft *draft);

/* recurrent.c */
ebb_status ebb_onnx_recurrent(ebb_onnx_draft *draft);

#endif
