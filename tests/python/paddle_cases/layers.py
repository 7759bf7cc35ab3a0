"""Windows, layers and sampling."""

import paddle
import paddle.nn.functional as F
from paddle.vision import ops

from paddle_cases.common import size, spreads, weights


def recurrent(layer, cube, lengths=None, **options):
    return paddle.utils.flatten(layer(6, 5, **options)(cube, sequence_length=lengths))


def pasted_masks(image, grid):
    """As Mask R-CNN does it: the grid is one row and one column, expanded."""
    shape = paddle.shape(grid)[:3]
    row, column = grid[:, 0, :, 0].unsqueeze(1), grid[:, :, 0, 1].unsqueeze(2)
    return F.grid_sample(image, paddle.stack([row.expand(shape), column.expand(shape)], 3))


def pool(function, *arguments, **options):
    return lambda image: function(image, *arguments, **options)


def resize(**options):
    return lambda image: F.interpolate(image, **options)


CASES = {
    # Windows
    "conv": lambda image: F.conv2d(image, weights(6, 2, 3, 2), weights(6), 2, [1, 0], groups=2),
    "conv_four_pads": lambda image: F.conv2d(image, weights(3, 4, 3, 3), padding=[0, 1, 2, 3]),
    "conv_same": lambda image: F.conv2d(image, weights(3, 4, 4, 3), None, 2, "SAME", 2),
    "conv_valid": lambda image: F.conv2d(image, weights(3, 4, 3, 3), None, 1, "VALID", 2),
    "conv_depthwise": lambda image: F.conv2d(image, weights(4, 1, 3, 3), padding=1, groups=4),
    "conv_nhwc": lambda pixels: F.conv2d(
        pixels, weights(3, 4, 3, 2), weights(3), data_format="NHWC"
    ),
    "conv1d": lambda image: F.conv1d(image.flatten(2), weights(3, 4, 3), padding=1),
    "conv3d": lambda volume: F.conv3d(volume, weights(2, 4, 2, 3, 2), padding=[0, 1, 1]),
    "conv_transpose": lambda image: F.conv2d_transpose(
        image, weights(4, 3, 3, 3), weights(6), 2, [1, 0], [1, 0], groups=2
    ),
    "conv_transpose_to_size": lambda image: F.conv2d_transpose(
        image[:, :, :5, :4].reshape([-1, 4, 5, 4]),
        weights(4, 2, 3, 3),
        stride=3,
        output_size=[16, 14],
    ),
    "conv_transpose_depthwise": lambda image: F.conv2d_transpose(
        image, weights(4, 1, 2, 2), None, 2, groups=4
    ),
    "conv3d_transpose": lambda volume: F.conv3d_transpose(volume, weights(4, 2, 2, 3, 2), stride=2),
    "deformable_conv": lambda image, offsets: [
        ops.deform_conv2d(image, offsets[:, :18], weights(3, 4, 3, 3), padding=1, mask=mask)
        for mask in (offsets[:, 18:], None)
    ],
    "max_pool": pool(F.max_pool2d, 3, 2, 1),
    "max_pool_ceil": pool(F.max_pool2d, 3, 2, ceil_mode=True),
    "max_pool_same": pool(F.max_pool2d, 2, 1, "SAME"),
    "avg_pool": pool(F.avg_pool2d, 3, 2, [1, 0, 0, 1]),
    "avg_pool_with_pads": pool(F.avg_pool2d, 3, 2, 1, exclusive=False),
    "avg_pool_same_with_pads": pool(F.avg_pool2d, 3, 1, "SAME", exclusive=False),
    "avg_pool_ceil": pool(F.avg_pool2d, 2, 2, ceil_mode=True),
    "avg_pool_ceil_with_pads": pool(F.avg_pool2d, 3, 2, 1, ceil_mode=True, exclusive=False),
    "pool_larger_than_input": lambda strip: F.max_pool2d(strip, 2, 2),
    "pool_nhwc": lambda pixels: F.avg_pool2d(pixels, 2, data_format="NHWC"),
    "pool3d": lambda volume: F.avg_pool3d(volume, 2),
    "global_pool": lambda image: [F.adaptive_avg_pool2d(image, 1), F.adaptive_max_pool2d(image, 1)],
    "adaptive_avg_pool": pool(F.adaptive_avg_pool2d, [4, 13]),
    "adaptive_max_pool": pool(F.adaptive_max_pool2d, [5, 3]),
    "fold": lambda x: F.fold(x.tile([4, 3])[:8].reshape([1, 8, 15]), [4, 4], 2, 1, [0, 1]),
    "unfold": lambda image: F.unfold(image, [3, 2], [2, 1], [1, 0, 2, 1], [1, 2]),
    # Layers
    "matmul": lambda x, y, row: [
        *(paddle.matmul(x, y, True), paddle.matmul(x, y, False, True)),
        paddle.matmul(x, row, False, True),
    ],
    "linear": lambda cube: F.linear(cube, weights(6, 3), weights(3)),
    "bmm": lambda cube: paddle.bmm(cube, cube.transpose([0, 2, 1])),
    "vector_products": lambda x, y, row: [
        paddle.mv(x, row),
        paddle.dot(x, y),
        paddle.dot(row, row),
    ],
    "inverse": lambda cube: paddle.inverse(cube[:, :3, :3].reshape([-1, 3, 3])),
    "addmm": lambda x, y: paddle.addmm(x, y, weights(5, 5), 0.5, 2.0),
    "einsum": lambda cube: paddle.einsum("bij,bkj->bik", cube, cube),
    "batch_norm": lambda image, pixels, x: [
        F.batch_norm(data, weights(n), spreads(n), weights(n), weights(n), data_format=layout)
        for data, n, layout in ((image, 4, "NCHW"), (pixels, 4, "NHWC"), (x, 5, "NC"))
    ],
    "layer_norm": lambda cube: [
        *(F.layer_norm(cube, [6], weights(6), weights(6)), F.layer_norm(cube, [6])),
        F.layer_norm(cube.reshape([0, -1, 2, 3]), [2, 3], weights(6), weights(6)),
    ],
    "group_norm": lambda image: paddle.nn.GroupNorm(2, 4)(image),
    "instance_norm": lambda image: F.instance_norm(image, weight=weights(4), bias=weights(4)),
    "softmax_inner_axis": lambda cube: F.softmax(cube, 1),
    "embedding": lambda j: F.embedding(j, weights(4, 3), padding_idx=2),
    "one_hot": lambda j: F.one_hot(j, 5),
    "lstm": lambda cube: recurrent(paddle.nn.LSTM, cube, num_layers=2, direction="bidirect"),
    "lstm_with_lengths": lambda cube, lengths: recurrent(
        paddle.nn.LSTM, cube, lengths, direction="bidirect"
    ),
    "gru": lambda cube: recurrent(paddle.nn.GRU, cube, num_layers=2, direction="bidirect"),
    "rnn": lambda cube: recurrent(paddle.nn.SimpleRNN, cube, activation="relu"),
    # Sampling
    "nearest": resize(scale_factor=2),
    "nearest_by_fraction": resize(scale_factor=[2.5, 0.75]),
    "nearest_to_size": resize(size=[5, 17]),
    "nearest_to_computed_size": lambda image, strip: F.interpolate(image, paddle.shape(strip)[2:]),
    "bilinear": resize(size=[5, 17], mode="bilinear"),
    "bilinear_by_fraction": resize(scale_factor=1.7, mode="bilinear"),
    "bilinear_from_corner": resize(size=[5, 17], mode="bilinear", align_mode=1),
    "bilinear_between_corners": resize(scale_factor=1.7, mode="bilinear", align_corners=True),
    "bilinear_to_one_row": resize(size=[1, 4], mode="bilinear"),
    "bilinear_to_listed_size": lambda image: F.interpolate(
        image, [size(image, 3), 5], mode="bilinear"
    ),
    "bilinear_nhwc": lambda pixels: F.interpolate(pixels, None, 2, "bilinear", data_format="NHWC"),
    "linear_resize": lambda cube: F.interpolate(cube, [11], mode="linear", data_format="NCW"),
    "bicubic": resize(size=[5, 17], mode="bicubic"),
    "bicubic_between_corners": resize(size=[5, 17], mode="bicubic", align_corners=True),
    "trilinear": lambda volume: F.interpolate(
        volume, [4, 7, 3], mode="trilinear", data_format="NCDHW"
    ),
    "grid_sample": lambda image, grid: [
        F.grid_sample(image, grid, mode, padding, corners)
        for mode, padding, corners in (
            ("bilinear", "zeros", False),
            ("bilinear", "border", True),
            ("nearest", "reflection", False),
        )
    ],
    "pasted_masks": pasted_masks,
    "affine_grid": lambda cube: F.affine_grid(cube[:2, :2, :3].reshape([2, 2, 3]), [2, 1, 3, 4]),
    "shuffles": lambda even: [
        F.pixel_shuffle(even, 2),
        F.pixel_unshuffle(even.reshape([-1, 4, 2, 4]), 2),
        F.channel_shuffle(even, 2),
    ],
}
