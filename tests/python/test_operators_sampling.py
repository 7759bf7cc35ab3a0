"""The ops that read images between their pixels, against ONNX Runtime or ONNX's reference."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

import graphs
import support
from single_ops import (
    by_scale,
    check,
    check_exit_on_refusal,
    floats,
    ints,
    layer,
    normal,
)

ON_REF = ("--backends", "ref")
IMAGE = normal(2, 3, 9, 12)
# Inside, across each edge, outside, smaller than a pixel, back to front, and around everything.
REGIONS = np.float32(
    [
        [1.2, 2.3, 9.1, 7.7],
        [-3.1, -2.2, 4.3, 5.4],
        [6.6, 4.1, 30.3, 20.2],
        [40.1, 40.2, 50.3, 50.4],
        [3.1, 3.2, 3.4, 3.3],
        [8.2, 7.1, 2.3, 1.4],
        [-90.3, -70.1, 120.2, 80.4],
    ]
)
IMAGE_OF_REGION = ints(0, 1, 1, 0, 1, 0, 1)
BINS = {"output_height": 3, "output_width": 2}
GRID_MODES = [
    {"mode": mode, "padding_mode": padding, "align_corners": align}
    for mode in ("nearest", "linear", "cubic")
    for padding in ("zeros", "border", "reflection")
    for align in (0, 1)
]


def numbered(regions):
    return np.column_stack([IMAGE_OF_REGION[: len(regions)], regions]).astype(regions.dtype)


def test_roi_align_in_each_mode(tmp_path):
    cases = [
        layer(
            "RoiAlign",
            IMAGE,
            REGIONS,
            IMAGE_OF_REGION,
            mode=mode,
            coordinate_transformation_mode=coordinates,
            sampling_ratio=ratio,
            spatial_scale=scale,
            **BINS,
        )
        for mode in ("avg", "max")
        for coordinates in ("half_pixel", "output_half_pixel")
        for ratio, scale in [(0, 1.0), (0, 0.25), (1, 0.5), (3, 1.0)]
    ]
    check(tmp_path, [one.as_in_reference() for one in cases], *ON_REF, atol=by_scale)


@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align_shifts_by_half_a_pixel_only_from_opset_16(opset, tmp_path):
    cases = [
        layer(
            "RoiAlign",
            x,
            REGIONS[:count].astype(x.dtype),
            IMAGE_OF_REGION[:count],
            opset=opset,
            **BINS,
        )
        for x in (IMAGE, IMAGE.astype(np.float64), normal(2, 1100, 4, 5))
        for count in (0, 5)
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF, atol=by_scale)


def test_a_huge_region_takes_no_longer_than_the_image(tmp_path):
    huge = floats(-1e30, -1e30, 1e30, 3e38)[None]
    nothing = np.zeros((1, 3, 1, 1), np.float32)
    cases = [
        layer("RoiAlign", -np.abs(IMAGE), huge, ints(0), mode=m).gives(nothing)
        for m in ("avg", "max")
    ]
    pool = layer("MaxRoiPool", IMAGE, numbered(huge / 1e20), pooled_shape=[1, 1])
    check(tmp_path, [*cases, pool.gives(IMAGE[:1].max((2, 3), keepdims=True))], *ON_REF)


def test_max_roi_pool_rounds_regions_to_pixels(tmp_path):
    regions = numbered(np.concatenate([REGIONS[:6], floats(0.5, 1.5, 6.5, 7)[None]]))
    cases = [
        layer("MaxRoiPool", IMAGE, regions, pooled_shape=shape, spatial_scale=scale)
        for shape in ([1, 1], [3, 2], [7, 7])
        for scale in (1.0, 0.5)
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF)


def test_grid_sample_in_each_mode(tmp_path):
    ties = np.stack(np.meshgrid(np.arange(-18, 19) / 12, np.arange(-3, 4) / 2), -1)
    grids = [normal(2, 5, 7, 2) * 2, np.float32([ties, ties])]
    cases = [layer("GridSample", IMAGE, grid, **mode) for grid in grids for mode in GRID_MODES]
    volume, grid = normal(2, 2, 3, 4, 5), normal(2, 3, 2, 4, 3)
    cases += [layer("GridSample", volume, grid, **m) for m in GRID_MODES if m["mode"] != "cubic"]
    cases.append(layer("GridSample", normal(1, 1100, 3, 2), normal(1, 9, 8, 2)))
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF, atol=by_scale)


def test_grid_sample_on_lines_and_cubic_volumes(tmp_path):
    unlike_pytorch = {"mode": "cubic", "padding_mode": "border"}
    modes = [mode for mode in GRID_MODES if mode | unlike_pytorch != mode]
    cases = [layer("GridSample", normal(2, 2, 5), normal(2, 9, 1), **mode) for mode in modes]
    volume, grid = normal(1, 1, 3, 4, 5), normal(1, 2, 2, 2, 3)
    cases += [
        layer("GridSample", volume, grid, **mode) for mode in modes if mode["mode"] == "cubic"
    ]
    check(tmp_path, [one.as_in_reference() for one in cases], *ON_REF, atol=by_scale)


def test_grid_sample_keeps_its_older_names(tmp_path):
    grid = normal(2, 3, 4, 2)
    modes = [None, "bilinear", "bicubic", "nearest"]
    cases = [layer("GridSample", IMAGE, grid, mode=mode, opset=16) for mode in modes]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF, atol=by_scale)


def test_grid_sample_stays_in_bounds_whatever_the_coordinates(tmp_path):
    pixel = np.full((1, 1, 1, 1), 5, np.float32)
    grid = floats(np.nan, 0, 0, np.inf, -3e38, 1e20).reshape(1, 1, 3, 2)
    cases = []
    for mode in GRID_MODES:
        values = {"zeros": [0, 0, 0], "border": [0, 5, 5], "reflection": [0, 0, 5]}
        if not mode["align_corners"]:
            expected = floats(*values[mode["padding_mode"]]).reshape(1, 1, 1, 3)
            cases.append(layer("GridSample", pixel, grid, **mode).gives(expected))
        nothing = np.zeros((1, 1, 1, 3), np.float32)
        cases.append(layer("GridSample", pixel[:, :, :0], grid, **mode).gives(nothing))
    cases.append(layer("GridSample", pixel, grid[:, :, 2:], **GRID_MODES[-1]).gives(pixel))
    check(tmp_path, cases, *ON_REF)


def test_the_nearest_pixel_keeps_every_bit(tmp_path):
    x = ints(2**62 + 1, -(2**62) - 1).reshape(1, 1, 2)
    grid = floats(0.5, -0.5, 9).reshape(1, 3, 1)
    expected = ints(-(2**62) - 1, 2**62 + 1, 0).reshape(1, 1, 3)
    check(tmp_path, [layer("GridSample", x, grid, mode="nearest").gives(expected)], *ON_REF)


def test_affine_grid_in_two_and_three_dimensions(tmp_path):
    cases = [
        layer("AffineGrid", normal(2, len(size), len(size) + 1), ints(2, 3, *size), align_corners=a)
        for size in ([4, 5], [2, 3, 4], [50, 60])
        for a in (0, 1)
    ]
    cases = [one.as_in_onnx_runtime() for one in cases]
    theta = normal(1, 2, 3)
    one_pixel = layer("AffineGrid", theta, ints(1, 1, 1, 1), align_corners=1)
    check(
        tmp_path,
        [*cases, one_pixel.gives(theta[:, :, 2].reshape(1, 1, 1, 2))],
        *ON_REF,
        atol=by_scale,
    )


def test_deform_conv_with_groups_masks_and_far_offsets(tmp_path):
    cases = []
    for channels, group, offset_group, stride, masked in [
        (2, 1, 1, 1, False),
        (6, 2, 3, 2, True),
        (6, 3, 1, 1, True),
        (150, 1, 2, 1, False),
    ]:
        size = (6 // stride, -(-12 // stride))
        fields = offset_group * 6
        operands = [normal(2, channels, 9, 12), normal(6, channels // group, 3, 2)]
        operands.append(normal(2, 2 * fields, *size) * 3)
        operands += [normal(6), normal(2, fields, *size)] if masked else []
        window = {"strides": 2 * [stride], "dilations": [2, 1], "pads": [1, 0, 0, 1]}
        cases.append(
            layer("DeformConv", *operands, group=group, offset_group=offset_group, **window)
        )
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF, atol=by_scale)


@pytest.mark.parametrize("kernel", [[3], [2, 1, 2]])
def test_whole_offsets_only_shift_a_convolution(kernel, tmp_path):
    rank = len(kernel)
    x, weights = normal(1, 2, *rank * [5]), normal(3, 2, *kernel)
    padded = layer("Conv", x, weights, pads=[0] * (2 * rank - 1) + [1])
    expected = padded.as_in_onnx_runtime().expected[0][..., 1:]
    offsets = np.zeros((1, np.prod(kernel) * rank, *expected.shape[2:]), np.float32)
    offsets[:, rank - 1 :: rank] = 1
    results = [(0, expected), (np.nan, 0 * expected), (1e30, 0 * expected)]
    check(
        tmp_path,
        [layer("DeformConv", x, weights, offsets + far).gives(y) for far, y in results],
        *ON_REF,
        atol=by_scale,
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_float_types_give_what_float32_does(dtype):
    def case(g, dtype):
        def typed(x):
            return x.astype(np.float16).astype(dtype)

        x, regions = g.feed(typed(IMAGE)), typed(REGIONS)
        return (
            g.RoiAlign(x, regions, IMAGE_OF_REGION, **BINS),
            g.MaxRoiPool(x, numbered(regions), pooled_shape=[2, 2]),
            g.GridSample(x, typed(normal(2, 3, 4, 2)), mode="cubic"),
            g.AffineGrid(g.feed(typed(normal(2, 2, 3))), [2, 1, 3, 4]),
            g.DeformConv(x, typed(normal(2, 3, 1, 1)), typed(normal(2, 2, 9, 12))),
        )

    single, other = (
        support.run_ebb(*graphs.build(partial(case, dtype=t))).outputs for t in (np.float32, dtype)
    )
    for expected, actual in zip(single, other, strict=True):
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6)


def test_bfloat16_is_rounded_only_at_the_end():
    def case(g, to):
        def typed(array):
            return g.Cast(g.Cast(g.feed(array), to=TensorProto.BFLOAT16), to=to)

        x, line = typed(IMAGE), typed(normal(12))
        results = (
            g.RoiAlign(x, typed(REGIONS), IMAGE_OF_REGION, **BINS),
            g.GridSample(x, typed(normal(2, 3, 4, 2))),
            g.DeformConv(x, typed(normal(2, 3, 1, 1)), typed(normal(2, 2, 9, 12))),
            g.TopK(x, [3], outputs=2)[0],
            g.ScatterElements(line, list(range(12)), line, reduction="mul"),
        )
        return tuple(g.Cast(result, to=TensorProto.BFLOAT16) for result in results)

    narrow, wide = (
        support.run_ebb(*graphs.build(partial(case, to=to))).outputs
        for to in (TensorProto.BFLOAT16, TensorProto.FLOAT)
    )
    support.assert_matches(narrow, wide)


def test_images_stay_channels_last_from_a_convolution():
    def case(g):
        x = graphs.conv(g, channels=8)
        regions = g.feed(REGIONS)
        results = (
            g.RoiAlign(x, regions, IMAGE_OF_REGION, sampling_ratio=2, **BINS),
            g.MaxRoiPool(x, numbered(REGIONS), pooled_shape=[2, 3]),
            g.GridSample(x, g.feed(g.array(2, 3, 4, 2))),
            g.SpaceToDepth(g.DepthToSpace(x, blocksize=2, mode="CRD"), blocksize=2),
        )
        return tuple(graphs.conv(g, result, channels=8) for result in results)

    model, feeds = graphs.build(case)
    nodes = support.inspect(model, "--backends", "onednn")["nodes"]
    assert sum(node["op"] == "ebb.Reorder" for node in nodes) == 1 + len(model.graph.output)
    graphs.assert_right(model, feeds, "--backends", "onednn")


def test_resize_with_opset_11s_shifted_coordinates(tmp_path):
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    modes = [{"nearest_mode": rounding} for rounding in roundings]
    modes += [{"mode": "linear"}, {"mode": "cubic"}]
    shifted = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    cases = [
        layer("Resize", IMAGE, floats(), floats(1, 1, *scales), opset=11, **mode, **shifted)
        for mode, scales in product(modes, [(2, 3), (0.5, 0.7), (1.5, 0.25)])
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF, atol=by_scale)


BAD_REGIONS = {
    "is in image 2, but the batch has 2": layer("RoiAlign", IMAGE, REGIONS[:1], ints(2)),
    "is in image -1": layer("RoiAlign", IMAGE, REGIONS[:1], ints(-1)),
    "not finite": layer("RoiAlign", IMAGE, floats(0, np.nan, 1, 1)[None], ints(0)),
    "is in image nan": layer(
        "MaxRoiPool", IMAGE, floats(np.nan, 0, 0, 1, 1)[None], pooled_shape=[1, 1]
    ),
}


@pytest.mark.parametrize("cause", BAD_REGIONS)
def test_a_region_that_is_nowhere_is_refused(cause, tmp_path):
    check_exit_on_refusal(tmp_path, BAD_REGIONS[cause], cause)
