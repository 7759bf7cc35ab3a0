"""Layers of seeded random geometries, for comparing a backend's kernels with the reference's.

Each model holds many unconnected cases, so that one process checks them all.
"""

import json
import math
import os
from collections import Counter

import numpy as np
from onnx import helper

import support
from draws import Draws

SEED = int(os.environ.get("GEOMETRY_SEED", "0"))
CHANNELS = [1, 2, 3, 4, 7, 8, 15, 16, 17, 24, 32, 40, 70]
ACTIVATIONS = [
    ("Relu", {}),
    ("Sigmoid", {}),
    ("Tanh", {}),
    ("HardSwish", {}),
    ("Gelu", {}),
    ("Gelu", {"approximate": "tanh"}),
    ("LeakyRelu", {"alpha": 0.2}),
    ("LeakyRelu", {"alpha": -1.5}),
    ("Swish", {"alpha": 1.7}),
    ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
    ("Clip", {"bounds": (-0.5, 1.0)}),
    ("Clip", {"bounds": (0.25, np.inf)}),
]


class Cases(Draws):
    """Builds a model out of cases, each with inputs and an output of its own."""

    def __init__(self, seed=0, static=True):
        """`static`: the model states its inputs' sizes."""
        self.static = static
        self.random = np.random.default_rng([SEED, seed])
        self.nodes, self.inputs, self.constants, self.outputs = [], {}, {}, {}

    def normal(self, shape, scale=1.0):
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def value(self, array, constant=False):
        table = self.constants if constant else self.inputs
        name = f"{'c' if constant else 'x'}{len(table)}"
        table[name] = np.asarray(array, np.float32)
        return name

    def integers(self, values):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.array(values, np.int64)
        return name

    def node(self, op, *inputs, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def add(self, op, *inputs, finish=None, **attributes):
        """Adds a case. `finish` may put more nodes after it."""
        result = self.node(op, *inputs, **attributes)
        shapes = [(self.inputs | self.constants)[name].shape for name in inputs]
        self.outputs[finish(result) if finish else result] = f"{op} {shapes} {attributes}"

    def activate(self, value, activation):
        op, attributes = activation
        if op == "Clip":
            return self.node(op, value, *(self.value(x, True) for x in attributes["bounds"]))
        return self.node(op, value, **attributes)

    def epilogue(self, shape):
        """A `finish` that may add a residual of the result's shape, and an activation."""

        def finish(value):
            if self.chance(0.5):
                residual = self.value(self.normal(shape))
                # A computed residual dies here, so the result may take its place.
                residual = self.node("Neg", residual) if self.chance(0.5) else residual
                value = self.node("Add", value, residual)
            return self.activate(value, self.pick(ACTIVATIONS)) if self.chance(0.5) else value

        return finish

    def model(self):
        declared = {
            name: x if self.static else (x.dtype, [None] * x.ndim)
            for name, x in self.inputs.items()
        }
        return support.make_model(self.nodes, declared, self.outputs, self.constants, opset=24)

    def compare(self, folder, ops, backend, *flags, env=None, match=support.assert_matches):
        """Compares with `ref`; all of `ops` must be on `backend`. Returns what ran, and the log."""
        path = support.model_file(self.model(), folder)
        nodes = support.inspect(path, *flags)["nodes"]
        placed = [node["backend"] for node in nodes if node["op"].removeprefix("ebb.Fused") in ops]
        assert placed == [backend] * sum(node.op_type in ops for node in self.nodes)

        arguments = (path, *support.input_flags(self.inputs, folder), "-o", folder, "--json")
        done = support.ebb("run", *arguments, *flags, env=env)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["bytes_at_exit"] == 0
        expected = support.run_ebb(path, self.inputs, "--backends", "ref", "--no-passes").outputs
        for index, case in enumerate(self.outputs.values()):
            try:
                match(np.load(folder / f"output_{index}.npy"), expected[index])
            except AssertionError as mismatch:
                raise AssertionError(f"case {index}: {case}") from mismatch
        return Counter(node["op"] for node in nodes), done.stderr


def random_channels(cases):
    """The groups, and the inputs and outputs of each."""
    kind = cases.pick(["dense", "dense", "depthwise", "grouped"])
    if kind == "depthwise":
        return cases.pick(CHANNELS), 1, 1
    if kind == "grouped":
        return cases.between(2, 4), cases.pick(CHANNELS[:8]), cases.pick(CHANNELS[:8])
    return 1, cases.pick(CHANNELS), cases.pick(CHANNELS)


def random_sizes(cases, rank):
    """Some are tiny, and some are large enough to be shared between workers."""
    return cases.between(1, cases.pick([3, {1: 900, 2: 36, 3: 9}[rank]]), rank)


def add_layer(cases, op, sizes, outputs, kernel, channels, batch=1, **attributes):
    groups, inputs, own_outputs = channels
    pair = (groups * own_outputs, inputs) if op == "Conv" else (groups * inputs, own_outputs)
    weights = cases.normal((*pair, *kernel), (inputs * math.prod(kernel)) ** -0.5)
    operands = [cases.value(cases.normal((batch, groups * inputs, *sizes)))]
    operands.append(cases.value(weights, constant=True))
    if cases.chance(0.7):
        operands.append(cases.value(cases.normal(groups * own_outputs), constant=True))
    finish = cases.epilogue((batch, groups * own_outputs, *outputs))
    cases.add(op, *operands, finish=finish, group=groups, **attributes)


def add_convolution(cases, sizes, kernel, channels, pads, strides=1, dilations=1, batch=1):
    rank = len(sizes)
    strides, dilations = np.broadcast_to(strides, rank), np.broadcast_to(dilations, rank)
    pads = np.broadcast_to(pads, 2 * rank)
    slack = sizes + pads[:rank] + pads[rank:] - (np.array(kernel) - 1) * dilations - 1
    if slack.min() >= 0:
        window = {"pads": pads, "strides": strides, "dilations": dilations}
        window = {name: values.tolist() for name, values in window.items()}
        add_layer(cases, "Conv", sizes, slack // strides + 1, kernel, channels, batch, **window)


def convolutions(cases):
    while len(cases.outputs) < 60:
        rank = cases.pick([1, 2, 2, 2, 3])
        kernel = cases.between(1, cases.pick([1, 3, {1: 12, 2: 8, 3: 3}[rank]]), rank)
        usual = [size // 2 for size in kernel] * 2
        add_convolution(
            cases,
            random_sizes(cases, rank),
            kernel,
            random_channels(cases),
            pads=cases.pick([usual, usual, cases.between(0, cases.pick([0, 2, 6]), 2 * rank)]),
            strides=cases.between(1, cases.pick([1, 2, 4]), rank),
            dilations=cases.between(1, cases.pick([1, 1, 4]), rank),
            batch=cases.pick([1, 1, 2, 3]),
        )


def transposed_convolutions(cases):
    while len(cases.outputs) < 50:
        rank = cases.pick([1, 2, 2, 3])
        sizes = [max(size // 2, 1) for size in random_sizes(cases, rank)]
        kernel = cases.between(1, {1: 9, 2: 4, 3: 3}[rank], rank)
        strides = cases.between(1, cases.pick([1, 2, {1: 8, 2: 3, 3: 2}[rank]]), rank)
        dilations = cases.between(1, cases.pick([1, 1, 3]), rank)
        full = (np.array(sizes) - 1) * strides + (np.array(kernel) - 1) * dilations + 1
        if cases.chance(0.3):
            outputs = full + cases.between(-3, 3, rank)  # a larger one makes the pads negative
            window = {"output_shape": outputs.tolist()}
        else:
            pads = cases.between(0, cases.pick([0, 1, 5]), 2 * rank)
            extra = [cases.between(0, stride - 1) for stride in strides]
            outputs = full + extra - pads[:rank] - pads[rank:]
            window = {"pads": pads, "output_padding": extra}
        if outputs.min() > 0:
            layer = (sizes, outputs, kernel, random_channels(cases), cases.pick([1, 1, 2]))
            add_layer(
                cases, "ConvTranspose", *layer, strides=strides, dilations=dilations, **window
            )
    add_layer(cases, "ConvTranspose", [9], [72], [16], (1, 128, 60), strides=[8], pads=[4, 4])
    add_layer(cases, "ConvTranspose", [90, 70], [180, 140], [2, 2], (1, 24, 1), strides=[2, 2])
    add_layer(cases, "ConvTranspose", [7001], [14002], [4], (1, 16, 8), strides=[2], pads=[1, 1])


def random_matrix_sizes(cases):
    return cases.between(1, cases.pick([3, 40, 300]), 3)


def products_with_a_constant(cases):
    for _ in range(30):
        rows, depth, columns = random_matrix_sizes(cases)
        outer = cases.pick([(), (rows,), (2, rows), (2, 1, rows)])
        bias = cases.value(cases.normal(columns), constant=True)
        epilogue = cases.epilogue((*outer, columns))
        cases.add(
            "MatMul",
            cases.value(cases.normal((*outer, depth))),
            cases.value(cases.normal((depth, columns), depth**-0.5), constant=True),
            finish=lambda y, bias=bias, then=epilogue: then(cases.node("Add", y, bias)),
        )


def batched_products(cases):
    batches = [((), ()), ((3,), (3,)), ((2, 3), ()), ((), (2, 3)), ((2, 1), (1, 3)), ((3,), (2, 1))]
    for left, right in batches * 3:
        rows, depth, columns = random_matrix_sizes(cases)
        a, b = cases.normal((*left, rows, depth)), cases.normal((*right, depth, columns))
        cases.add("MatMul", cases.value(a), cases.value(b, constant=bool(right) and rows % 2 == 0))
    for left, right in [((9,), (9,)), ((9,), (2, 9, 4)), ((2, 4, 9), (9,))]:
        cases.add("MatMul", cases.value(cases.normal(left)), cases.value(cases.normal(right)))


def gemms(cases):
    for _ in range(40):
        rows, depth, columns = random_matrix_sizes(cases)
        columns = rows if cases.chance(0.3) else columns  # then a column of C looks like a row
        flip_a, flip_b = int(cases.chance(0.3)), int(cases.chance(0.5))
        a, b = cases.normal((rows, depth)), cases.normal((depth, columns))
        operands = [cases.value(a.T if flip_a else a)]
        operands.append(cases.value(b.T if flip_b else b, constant=cases.chance(0.7)))
        addend = cases.pick([None, (), (1,), (columns,), (1, columns), (rows, 1), (rows, columns)])
        if addend is not None:
            operands.append(cases.value(cases.normal(addend), constant=cases.chance(0.7)))
        factors = {"alpha": cases.pick([1.0, -0.5]), "beta": cases.pick([1.0, 0.0, 2.0])}
        cases.add("Gemm", *operands, transA=flip_a, transB=flip_b, **factors)


def poolings(cases):
    while len(cases.outputs) < 80:
        rank = cases.pick([1, 2, 2, 3])
        sizes = random_sizes(cases, rank)
        kernel = cases.between(1, cases.pick([3, 7]), rank)
        strides = cases.between(1, 3, rank)
        pads = [cases.between(0, size - 1) if cases.chance(0.6) else 0 for size in kernel * 2]
        window = {"kernel_shape": kernel, "strides": strides, "ceil_mode": cases.between(0, 1)}
        if cases.chance(0.2):
            window["auto_pad"] = cases.pick(["SAME_UPPER", "SAME_LOWER"])
        elif (np.array(sizes) + pads[:rank] + pads[rank:] + strides > kernel).all():
            window["pads"] = pads  # the window may be larger than the padded input
        else:
            continue
        x = cases.value(cases.normal((cases.between(1, 2), cases.pick(CHANNELS), *sizes)) - 1)
        if cases.chance(0.4):
            cases.add("MaxPool", x, **window)
        else:
            cases.add("AveragePool", x, count_include_pad=cases.between(0, 1), **window)


def ops_along_rows(cases):
    for shape in [(2,), (5, 17), (2, 3, 64), (301, 384), (3, 6625)]:
        x, length = cases.normal(shape, 3), shape[-1]
        masked = np.where(cases.random.random(shape) < 0.5, np.finfo(np.float32).min, x)
        for values in (x, x + 1000, masked, np.full(shape, np.finfo(np.float32).min)):
            cases.add("Softmax", cases.value(values), axis=cases.pick([-1, len(shape) - 1]))
        cases.add("LogSoftmax", cases.value(x))
        for values in (x, x + 100, np.full(shape, 3.0)):
            constant = cases.chance(0.7) or not cases.static  # its length must be known at load
            vectors = [cases.value(cases.normal(length), constant) for _ in range(2)]
            operands = (cases.value(values), *vectors[: cases.between(1, 2)])
            cases.add("LayerNormalization", *operands, epsilon=cases.pick([1e-5, 1e-12, 0.1]))


def layers_with_empty_inputs(cases):
    add_convolution(cases, [0, 5], [3, 3], (1, 4, 6), pads=2)
    add_convolution(cases, [4, 0], [1, 1], (5, 1, 1), pads=1)
    add_convolution(cases, [4, 4], [3, 3], (1, 4, 6), pads=1, batch=0)
    add_layer(cases, "ConvTranspose", [0], [2], [4], (1, 3, 5), strides=[2])
    for left, right in [((3, 0), (0, 4)), ((2, 3, 0), (2, 0, 4)), ((0, 3), (3, 4))]:
        for constant in (False, True):
            cases.add("MatMul", cases.value(np.ones(left)), cases.value(np.ones(right), constant))
    operands = (cases.value(cases.normal(shape)) for shape in [(3, 0), (0, 4), (4,)])
    cases.add("Gemm", *operands, beta=2.0)
    window = {"kernel_shape": [2, 2], "pads": [1] * 4}
    cases.add("MaxPool", cases.value(np.ones((1, 3, 0, 4))), **window)
    for counted in (0, 1):
        empty = cases.value(np.ones((1, 3, 0, 4)))
        cases.add("AveragePool", empty, count_include_pad=counted, **window)
    cases.add("Softmax", cases.value(np.ones((3, 0))))
