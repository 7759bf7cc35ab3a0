"""Empty tensors go through every op in the operator table.

Nobody has to remember a new op: its cases in ONNX's suite are emptied along each axis in turn,
and one that no such case suits fails here until it has an entry in WRITTEN.
"""

import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import operators
import support
from conformance import SUITE, conform, is_plain, reasons, write_case

# Each input is given as zeros, and each output must be zeros, of the declared shape.
WRITTEN = [
    "() => (float[0, 2] y) { y = Constant <value = float[0, 2] {}> () }",
    "(float start) => (float[0] y) <float one = {1}> { y = Range (start, start, one) }",
    """(float[0, 2, 3] theta) => (float[0, 4, 5, 2] y) <int64[4] size = {0, 1, 4, 5}> {
        y = AffineGrid (theta, size)
    }""",
    """(float[1, 2, 4, 4] x, float[0, 5] regions) => (float[0, 2, 2, 2] y) {
        y = MaxRoiPool <pooled_shape = [2, 2]> (x, regions)
    }""",
    "(float[0, 2, 3] x) => (float[0, 2, 1] y) { y = GlobalLpPool (x) }",
    "(float[0, 2] x) => (uint8[0, 2] y, uint8 zero) { y, scale, zero = DynamicQuantizeLinear (x) }",
    """(float[0, 4, 2, 3] x, float[4] each) => (float[0, 4, 2, 3] y, float[0, 4, 2, 3] z) {
        y = GroupNormalization <num_groups = 2> (x, each, each)
        z = MeanVarianceNormalization (x)
    }""",
    """(float[0, 32, 1] x, float[16] window) => (float[0, 3, 9, 2] y) <int64 step = {8}> {
        y = STFT (x, step, window)
    }""",
    """(int64 size) => (float[0] a, float[0] b, float[0] c) {
        a = HannWindow (size)
        b = HammingWindow (size)
        c = BlackmanWindow (size)
    }""",
    """(int64 bins) => (float[5, 0] y)
            <int64 length = {8}, int64 rate = {8000}, float low = {0}, float high = {4000}> {
        y = MelWeightMatrix (bins, length, rate, low, high)
    }""",
    """(float[0, 3] x)
            => (float[0, 3] a, float[0, 3] b, float[2, 0] c, float[2, 0] d, int32[0, 1] e) {
        a = RandomNormalLike (x)
        b = RandomUniformLike (x)
        c = RandomNormal <shape = [2, 0]> ()
        d = RandomUniform <shape = [2, 0]> ()
        e = Multinomial (x)
    }""",
    """(bool which, float[0, 3] x) => (float[3, 0] y) {
        y = If (which) <then_branch = yes () => (a) { a = Neg (x) },
                        else_branch = no () => (b) { b = Transpose (x) }>
    }""",
    """(float[0, 3] x) => (float[0, 3] last, float[2, 0, 3] all) <int64 trips = {2}> {
        last, all = Loop (trips, , x) <body = step (int64 i, bool on, float[0, 3] v) => (on, w, z) {
            w = Neg (v)
            z = Abs (v)
        }>
    }""",
    """(float[0] start, float[3, 0] x) => (float[0] sum, float[3, 0] sums) {
        sum, sums = Scan (start, x) <num_scan_inputs = 1, body = step (v, row) => (w, z) {
            w = Add (v, row)
            z = Identity (w)
        }>
    }""",
    """(float[0, 3] x) => (float[0, 9] y, float[0, 1] column, int64 count) <int64 at = {1}> {
        none = SequenceEmpty ()
        count = SequenceLength (none)
        three = SequenceConstruct (x, x, x)
        four = SequenceInsert (three, x)
        again = SequenceErase (four, at)
        y = ConcatFromSequence <axis = 1> (again)
        columns = SplitToSequence <axis = 1> (x)
        column = SequenceAt (columns, at)
    }""",
    """(float[0, 3] x) => (float[0, 3] y, bool lacks) {
        maybe = Optional (x)
        has = OptionalHasElement (maybe)
        lacks = Not (has)
        y = OptionalGetElement (maybe)
    }""",
]

# What ONNX's reference lets through, though operands disagree or there is no result.
RIGHTLY_REFUSED = re.compile(
    "must have shape|must be a single element|do not fit together|has no position to pool"
)


@cache
def ops_that_load():
    return {name for name, op in operators.read_ops(support.BUILD_DIR).items() if op.first_opset}


def suite_cases(most):
    """Up to `most` for each op, spread over those that are that op alone."""
    found = defaultdict(list)
    for path in sorted(SUITE.glob("node/*/model.onnx")):
        model = onnx.load(path)
        nodes = model.graph.node
        if len(nodes) == 1 and nodes[0].op_type in ops_that_load() and is_plain(model):
            found[nodes[0].op_type].append((path.parent, model))
    for cases in found.values():
        yield from cases[:: -(-len(cases) // most)]


def emptied(arrays):
    """For each axis: it alone becomes empty, or with those that may have to be equal to it."""
    axes = [
        (i, axis)
        for i, array in enumerate(arrays)
        for axis in range(array.ndim)
        if array.shape[axis]
    ]
    choices = {}
    for i, axis in axes:
        alike = [(j, a) for j, a in axes if arrays[j].shape[a] == arrays[i].shape[axis]]
        from_end = axis - arrays[i].ndim
        choices[frozenset([(i, axis)])] = None
        choices[frozenset(alike)] = None
        choices[frozenset((j, a) for j, a in alike if a == axis)] = None
        choices[frozenset((j, a) for j, a in alike if a - arrays[j].ndim == from_end)] = None
    for chosen in choices:
        yield [
            np.asarray(x[tuple(slice(0 if (i, a) in chosen else None) for a in range(x.ndim))])
            for i, x in enumerate(arrays)
        ]


def declared(model, arrays, form):
    """A copy that says nothing of its outputs' shapes, and whose inputs are these arrays as
    "constant", or have their shapes as "fixed", or their ranks as "free"."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for port, array in zip(copy.graph.input, arrays, strict=True):
        shape = [None] * array.ndim if form == "free" else array.shape
        port.type.CopyFrom(helper.make_tensor_type_proto(port.type.tensor_type.elem_type, shape))
        if form == "constant":
            copy.graph.initializer.append(numpy_helper.from_array(array, port.name))
    for port in copy.graph.output:
        port.type.tensor_type.ClearField("shape")
    return copy


def zeros_of(port):
    """None unless its shape is known."""
    tensor = port.type.tensor_type
    if not tensor.HasField("shape") or not all(d.HasField("dim_value") for d in tensor.shape.dim):
        return None
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return np.zeros([dim.dim_value for dim in tensor.shape.dim], dtype)


# Where ONNX's own code cannot judge.
DISPUTED = {
    "Squeeze": lambda arrays: arrays[-1].size == 0,  # no axes means all of them in ONNX Runtime
    "ReduceMax": lambda arrays: arrays[0].dtype == bool,  # its reference starts from true
    "AveragePool": lambda arrays: 0 in arrays[0].shape[2:],  # a window has nothing to average
    "Attention": lambda arrays: any(x.shape[-1] == 0 for x in arrays),  # a query sees no key
    "Scan": lambda arrays: True,  # with no trip, only the model can say what shape one would give
    "STFT": lambda arrays: True,  # its shape inference has the wrong default for `onesided`
}


def expectation(model, arrays):
    """(outputs, whether the reference computed them), or None if ONNX gives no answer."""
    op = model.graph.node[0].op_type
    if op in DISPUTED and DISPUTED[op](arrays):
        return None
    try:
        inferred = onnx.shape_inference.infer_shapes(
            declared(model, arrays, "constant"), strict_mode=True
        )
        zeros = [zeros_of(port) for port in inferred.graph.output]
    except (onnx.shape_inference.InferenceError, ValueError):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            feeds = {port.name: x for port, x in zip(model.graph.input, arrays, strict=True)}
            outputs = [np.asarray(y) for y in ReferenceEvaluator(model).run(None, feeds)]
        if all(
            z is None or (z.shape, z.dtype) == (y.shape, y.dtype)
            for z, y in zip(zeros, outputs, strict=True)
        ):
            return outputs, True
    except Exception:  # the reference often trips over empty tensors, in all sorts of ways
        pass
    return (zeros, False) if all(z is not None and z.size == 0 for z in zeros) else None


@dataclass
class Trial:
    ops: set[str]
    must_run: bool  # shape inference alone passes much that is invalid
    shows_the_op: bool  # what is empty is the op's data, and not just a list such as its axes


def write_trials(folder, most):
    trials = {}

    def write(name, model, arrays, outputs, must_run):
        ops = {node.op_type for node in model.graph.node}
        shows_the_op = any(x.size == 0 for x in (*arrays[:1], *outputs))
        for form in ("fixed", "free", "constant"):
            inputs = [] if form == "constant" else arrays
            write_case(folder / f"{name}-{form}", declared(model, arrays, form), (inputs, outputs))
            trials[f"{name}-{form}"] = Trial(ops, must_run, shows_the_op)

    for case, model in suite_cases(most):
        files = (case / "test_data_set_0" / f"input_{i}.pb" for i in range(len(model.graph.input)))
        whole = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
        for arrays in emptied(whole):
            if expected := expectation(model, arrays):
                shapes = "_".join("x".join(map(str, x.shape)) for x in arrays)
                write(f"{case.name}-{shapes}", model, arrays, *expected)
    for text in WRITTEN:
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}')
        graph = model.graph
        if all(node.op_type in ops_that_load() for node in graph.node):
            arrays, outputs = ([*map(zeros_of, ports)] for ports in (graph.input, graph.output))
            write(graph.node[0].op_type, model, arrays, outputs, must_run=True)
    return trials


@pytest.fixture(scope="module", params=[2, pytest.param(1000, marks=pytest.mark.slow)])
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    return folder, write_trials(folder, request.param)


@pytest.mark.parametrize("passes", [[], ["--no-passes"]], ids=["passes", "no_passes"])
def test_empty_tensors_go_through_every_op(written, any_backend, passes):
    folder, trials = written
    cases = conform(folder, "--backends", any_backend, *passes)
    faults = {
        name: why
        for name, why in reasons(cases, "failed").items()
        if ": output '" in why or trials[name].must_run and not RIGHTLY_REFUSED.search(why)
    }
    assert not faults, "\n".join(f"{name}: {why}" for name, why in faults.items())
    passed = [trials[name] for name, case in cases.items() if case["result"] == "passed"]
    assert (
        ops_that_load() - {op for each in passed if each.shows_the_op for op in each.ops} == set()
    )
