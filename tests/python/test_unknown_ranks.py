"""While an input's rank is unknown, backends meet layers at load that the core has not checked."""

import numpy as np
import pytest
from onnx.helper import make_node

import support

BAD_FILTERS = [((4, 4, 3, 3), 0), ((4, 4, 3, 3), 1 << 40), ((), 1), ((4,), 1), ((1,) * 7, 1)]
BAD_LAYERS = [
    *(
        (op, [shape], {"group": group})
        for op in ("Conv", "ConvTranspose", "ConvInteger")
        for shape, group in BAD_FILTERS
    ),
    ("ConvTranspose", [(4, 4, 3, 3)], {"dilations": [-(1 << 63), 1]}),
    ("Conv", [(4, 4, 3, 3), (0,)], {}),
    ("Conv", [(4, 4, 3, 3), (2,)], {}),
    ("MatMul", [()], {}),
    ("MatMulInteger", [()], {}),
    ("Gemm", [(4,), (3,)], {}),
    ("RNN", [(), ()], {"hidden_size": 3}),
    ("LSTM", [(1, 12, 3), (12, 3)], {"hidden_size": 3}),
    ("MaxPool", [], {"kernel_shape": [1 << 16] * 5}),
]


@pytest.mark.parametrize(("op", "shapes", "attributes"), BAD_LAYERS)
def test_a_bad_layer_is_refused_by_name(op, shapes, attributes, any_backend, tmp_path):
    dtype = np.uint8 if "Integer" in op else np.float32
    constants = {f"w{index}": np.ones(shape, dtype) for index, shape in enumerate(shapes)}
    node = make_node(op, ["x", *constants], ["y"], "layer", **attributes)
    model = support.make_model([node], {"x": (dtype, None)}, ["y"], constants)
    flags = support.input_flags({"x": np.ones((1, 4, 5, 5), dtype)}, tmp_path)
    path = support.model_file(model, tmp_path)
    done = support.ebb("run", path, *flags, "--backends", any_backend, timeout=20)
    assert done.returncode != 0
    assert f"({op}): " in done.stderr
