"""What Paddle 1 wrote, and attributes that PIR lacks."""

import paddle

from paddle_cases.common import legacy_op, weights

CASES = {
    "elementwise_axis": lambda image: legacy_op(
        "elementwise_add", {"X": image, "Y": weights(4)}, axis=1
    ),
    "mul": lambda even: legacy_op(
        "mul",
        {"X": even[:, :, :2, :4].reshape([-1, 4, 2, 4]), "Y": weights(8, 3)},
        x_num_col_dims=2,
    ),
    "matmul_alpha": lambda x, y: legacy_op("matmul", {"X": x, "Y": y}, transpose_Y=True, alpha=0.5),
    "flatten2": lambda image: legacy_op("flatten2", {"X": image}, ("Out", "XShape"), axis=2)[0],
    "expand_v1": lambda x: legacy_op("expand", {"X": x}, expand_times=[2, 3]),
    "affine_channel": lambda image: legacy_op(
        "affine_channel", {"X": image, "Scale": weights(4), "Bias": weights(4)}, data_layout="NCHW"
    ),
    "reshape_v1": lambda cube: legacy_op("reshape", {"X": cube}, shape=[0, -1, 2]),
    "transpose_v1": lambda cube: legacy_op("transpose", {"X": cube}, axis=[2, 0, 1]),
    "mean_v1": lambda x: legacy_op("mean", {"X": x}),
    "top_k_v1": lambda x: legacy_op("top_k", {"X": x}, ("Out", "Indices"), k=2)[0],
    "zeros_like_v1": lambda x: legacy_op("fill_zeros_like", {"X": x}),
    "reverse": lambda x: legacy_op("reverse", {"X": x}, axis=[1]),
    "multiclass_nms_v1": lambda boxes, scores: legacy_op(
        "multiclass_nms",
        {"BBoxes": boxes, "Scores": scores},
        score_threshold=0.2,
        nms_top_k=20,
        keep_top_k=9,
    ),
    "pow_v1": lambda positive: legacy_op("pow", {"X": positive}, factor=1.5),
    "increment": lambda n: paddle.increment(n * 2, 3) + 1,
    "share_data": lambda x: legacy_op("share_data", {"X": x + 1}),
    "multiclass_nms2": lambda boxes, scores: legacy_op(
        "multiclass_nms2",
        {"BBoxes": boxes, "Scores": scores},
        ("Out", "Index"),
        score_threshold=0.2,
        nms_top_k=20,
        keep_top_k=9,
    ),
    "lookup_table": lambda j: legacy_op(
        "lookup_table", {"Ids": j.unsqueeze(-1), "W": weights(4, 3)}
    ),
    "norm": lambda x: legacy_op("norm", {"X": x}, ("Out", "Norm"), axis=1)[0],
    "shuffle_channel": lambda image: legacy_op("shuffle_channel", {"X": image}, group=2),
    "nearest_v1": lambda image: legacy_op(
        "nearest_interp", {"X": image}, scale=1.5, interp_method="nearest", align_corners=False
    ),
    "bilinear_v1": lambda image: legacy_op(
        "bilinear_interp", {"X": image}, out_h=5, out_w=17, align_corners=False, align_mode=0
    ),
    "batch_size_like": lambda x: legacy_op(
        "fill_constant_batch_size_like", {"Input": x}, shape=[2, 1], output_dim_idx=1, value=3.0
    ),
}
