"""Packs single nodes into one model, side by side, so that many cost one run of the command."""

import tempfile

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

import support
from models.requests import input_flags

SIGNED = [np.int8, np.int16, np.int32, np.int64]
INTEGERS = [*SIGNED, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, np.float32, np.float64]
INT64 = np.iinfo(np.int64)


def random(*shape, dtype=np.float32):
    values = np.random.default_rng(shape).standard_normal(shape)
    return (values if np.dtype(dtype).kind == "f" else np.abs(values) * 9 + 1).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


class Case:
    """One node. Its first operand is an input of the model, and the others are constants."""

    def __init__(self, op, *operands, outputs=1, **attributes):
        self.op, self.operands, self.outputs, self.attributes = op, operands, outputs, attributes

    def __repr__(self):
        shown = [x if x is None or x.size < 9 else (x.dtype.name, x.shape) for x in self.operands]
        return f"{self.op} {shown} {self.attributes}"


def build(cases, opset=21):
    nodes, inputs, constants = [], {}, {}
    for i, case in enumerate(cases):
        names = ["" if x is None else f"x{i}_{j}" for j, x in enumerate(case.operands)]
        inputs[names[0]] = case.operands[0]
        constants |= {n: x for n, x in zip(names[1:], case.operands[1:], strict=True) if n}
        outputs = [f"y{i}_{j}" for j in range(case.outputs)]
        nodes.append(helper.make_node(case.op, names, outputs, **case.attributes))
    outputs = [name for node in nodes for name in node.output]
    return support.make_model(nodes, inputs, outputs, constants, opset), inputs


def onnx_reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def check_cases(cases, expected=support.run_ort, opset=21, flags=("--backends", "ref")):
    """Compares cases with a function that runs their model, or with a list of arrays."""
    model, inputs = build(cases, opset)
    expected = expected(model, inputs) if callable(expected) else expected
    actual = support.run_ebb(model, inputs, *flags).outputs
    owners = [case for case in cases for _ in range(case.outputs)]
    failures = []
    for case, one_actual, one_expected in zip(owners, actual, expected, strict=True):
        try:
            support.assert_matches(one_actual, one_expected)
        except AssertionError as error:
            failures.append(f"{case}: {str(error).strip().splitlines()[0]}")
    assert not failures, f"{len(failures)} wrong:\n" + "\n".join(failures[:8])


def run_refusal(case, opset=21):
    """The message about a case that must fail, with the exit code for a bad model or input."""
    model, inputs = build([case], opset)
    with tempfile.TemporaryDirectory() as folder:
        done = support.ebb("run", support.model_file(model, folder), *input_flags(inputs, folder))
    assert done.returncode == 3, done.stderr
    return done.stderr
