"""Many one-node models in one process: their results, and their refusals."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

import conformance
import support

BFLOAT16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    expected: list[np.ndarray] | None = None

    def gives(self, *arrays) -> "Case":
        self.expected = [np.asarray(array) for array in arrays]
        return self

    def as_in_onnx_runtime(self) -> "Case":
        return self.gives(*support.run_ort(self.model, self.inputs))

    def as_in_reference(self) -> "Case":
        return self.gives(*ReferenceEvaluator(self.model).run(None, self.inputs))


def case(op, *operands, opset=22, constants=(), declare=np.shape, outputs=1, **attributes) -> Case:
    """Operands are the model's inputs, but for None (absent) and the places in `constants`.

    `declare` gives the shape that the model states for an input.
    """
    named = {f"x{i}": np.asarray(x) for i, x in enumerate(operands) if x is not None}
    stored = {f"x{i}": named[f"x{i}"] for i in constants}
    inputs = {name: x for name, x in named.items() if name not in stored}
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    declared = {name: (x.dtype, declare(x)) for name, x in inputs.items()}
    model = support.make_model([node], declared, node.output, stored, opset)
    shapes = [(x.dtype.name, x.shape) for x in named.values()]
    return Case(f"{op}-{opset} {shapes} {attributes}", model, inputs)


def free_dims(array):
    return [None] * array.ndim


def free_rank(_):
    return None


def write_all(folder: Path, cases: list[Case]) -> None:
    for number, one in enumerate(cases):
        expected = one.expected or [np.float32(0)] * len(one.model.graph.output)
        conformance.write_case(folder / str(number), one.model, (one.inputs.values(), expected))


def check(folder: Path, cases: list[Case], *flags, rtol=1e-5, atol=1e-6) -> None:
    assert all(one.expected for one in cases)
    write_all(folder, cases)
    records = conformance.conform(folder, "--rtol", rtol, "--atol", atol, *flags)
    assert len(records) == len(cases)
    wrong = [f"{cases[int(n)].name}: {why}" for n, why in conformance.reasons(records).items()]
    assert not wrong, "\n".join(wrong)


def check_refusals(folder: Path, cases_by_cause: dict[str, Case], *flags) -> None:
    """Each fails, at load or in its run, with a message that has its cause."""
    write_all(folder, list(cases_by_cause.values()))
    reasons = conformance.reasons(conformance.conform(folder, *flags))
    given = {cause: reasons.get(str(n), "") for n, cause in enumerate(cases_by_cause)}
    wrong = [f"{cause!r} is not in {why!r}" for cause, why in given.items() if cause not in why]
    assert not wrong, "\n".join(wrong)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)
