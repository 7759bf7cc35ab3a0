"""The inputs of the cases, and what several families use."""

import numpy as np
import paddle

PIR = paddle.__version__ >= "3"
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def shares(*shape):
    return RANDOM.random(shape, np.float32)


def corners(*shape):
    low = 40 * shares(*shape, 2)
    return np.concatenate(
        [low, low + 2 + 300 * shares(*shape, 2) ** 4 + 20 * shares(*shape, 2)], -1
    )


def integers(low, high, *shape):
    return RANDOM.integers(low, high, shape)


# Each has two examples, and the dims in which they differ are declared to vary.
INPUTS = {
    "x": (floats(3, 5), floats(6, 5)),
    "y": (floats(3, 5), floats(6, 5)),
    "row": (floats(5), floats(5)),
    "positive": (shares(3, 5) + 0.1, shares(6, 5) + 0.1),
    "halves": (np.float32([-2.5, -1.5, -0.5, 0.4, 0.5, 1.5, 2.5]), np.float32([3.5, 0.6])),
    "i": (integers(-9, 9, 3, 5), integers(-9, 9, 6, 5)),
    "j": (integers(1, 4, 3, 5), integers(1, 4, 6, 5)),
    "places": (np.int64([2, 0]), np.int64([1, 4, 0, 5])),
    "n": (np.int64([2]), np.int64([4])),
    "cube": (floats(2, 4, 6), floats(3, 7, 6)),
    "image": (floats(2, 4, 9, 11), floats(1, 4, 12, 7)),
    "even": (floats(2, 4, 6, 4), floats(1, 4, 2, 8)),
    "pixels": (floats(2, 9, 11, 4), floats(1, 12, 7, 4)),
    "strip": (floats(1, 4, 1, 6), floats(2, 4, 3, 5)),
    "volume": (floats(1, 4, 3, 5, 4), floats(2, 4, 4, 3, 6)),
    "grid": (floats(2, 3, 5, 2), floats(1, 4, 2, 2)),
    "offsets": (floats(2, 27, 9, 11), floats(1, 27, 12, 7)),
    "lengths": (np.int64([4, 2]), np.int64([1, 7, 5])),
    "regions": (corners(7), corners(12)),
    "counts": (np.int32([4, 3]), np.int32([12])),
    "boxes": (corners(2, 40), corners(1, 60)),
    "scores": (shares(2, 3, 40), shares(1, 3, 60)),
    "region_boxes": (corners(7, 3), corners(12, 3)),
    "region_scores": (shares(7, 3), shares(12, 3)),
    "sizes": (np.float32([[60, 70], [50, 80]]), np.float32([[90, 40]])),
    "objectness": (shares(2, 3, 4, 5), shares(1, 3, 6, 2)),
    "deltas": (floats(2, 12, 4, 5) / 3, floats(1, 12, 6, 2) / 3),
    "anchors": (corners(4, 5, 3), corners(6, 2, 3)),
    "cells": (floats(2, 16, 3, 3), floats(1, 16, 4, 4)),
}


def weights(*shape):
    return paddle.assign(floats(*shape))


def spreads(*shape):
    return paddle.assign(shares(*shape) + 0.5)


def legacy_op(name, inputs, outputs=("Out",), **attributes):
    """An op that Paddle 2 still runs, but has no function for."""
    helper = paddle.base.layer_helper.LayerHelper(name)
    results = {
        slot: helper.create_variable_for_type_inference("int32" if "Index" in slot else "float32")
        for slot in outputs
    }
    helper.append_op(type=name, inputs=inputs, outputs=results, attrs=attributes)
    return list(results.values())


def size(x, axis):
    return paddle.shape(x)[axis]
