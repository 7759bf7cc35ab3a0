"""Many one-node models in one process: their results, and their refusals."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

import conformance
import support
from models.requests import input_flags

BFLOAT16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = [*SIGNED, *UNSIGNED]
NUMPY_FLOATS = [np.float16, np.float32, np.float64]
INT64 = np.iinfo(np.int64)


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
    shown = [(x.dtype.name, x.tolist() if 0 < x.size < 9 else x.shape) for x in named.values()]
    return Case(f"{op}-{opset} {shown} {attributes}", model, inputs)


def layer(op, *operands, opset=21, **attributes) -> Case:
    """A case as in a trained model: the first operand is an input, and the others are constants."""
    constants = [i for i, x in enumerate(operands) if i > 0 and x is not None]
    return case(op, *operands, opset=opset, constants=constants, **attributes)


def free_dims(array):
    return [None] * array.ndim


def free_rank(_):
    return None


def by_scale(one: Case) -> float:
    """An `atol` for sums of many terms, whose errors go with the size of a typical result."""
    values = one.expected[0].astype(np.float64)
    return 5e-5 * float(np.sqrt(np.mean(values**2))) if values.size else 0


def write(folder: Path, one: Case, **tolerances) -> None:
    expected = one.expected or [np.float32(0)] * len(one.model.graph.output)
    conformance.write_case(folder, one.model, (one.inputs.values(), expected), **tolerances)


def check(folder: Path, cases: list[Case], *flags, rtol=1e-5, atol=1e-6) -> None:
    """`atol` is a number, or a function that gives one for a case."""
    assert all(one.expected for one in cases)
    for number, one in enumerate(cases):
        write(folder / str(number), one, rtol=rtol, atol=atol(one) if callable(atol) else atol)
    records = conformance.conform(folder, *flags)
    assert len(records) == len(cases)
    wrong = [f"{cases[int(n)].name}: {why}" for n, why in conformance.reasons(records).items()]
    assert not wrong, "\n".join(wrong)


def check_refusals(folder: Path, cases_by_cause: dict[str, Case], *flags) -> None:
    """Each fails, at load or in its run, with a message that has its cause."""
    for number, one in enumerate(cases_by_cause.values()):
        write(folder / str(number), one)
    reasons = conformance.reasons(conformance.conform(folder, *flags))
    given = {cause: reasons.get(str(n), "") for n, cause in enumerate(cases_by_cause)}
    wrong = [f"{cause!r} is not in {why!r}" for cause, why in given.items() if cause not in why]
    assert not wrong, "\n".join(wrong)


def check_exit_on_refusal(folder: Path, one: Case, cause: str) -> None:
    """`ebb run` names the cause, and exits with the code for a bad model or input.

    It costs a process, but `ebb conform` does not tell one kind of error from another.
    """
    path = support.model_file(one.model, folder)
    done = support.ebb("run", path, *input_flags(one.inputs, folder))
    assert done.returncode == 3, done.stderr
    assert cause in done.stderr


def normal(*shape, dtype=np.float32):
    """Integers are spread out, from 1 up."""
    values = np.random.default_rng(shape).standard_normal(shape)
    return (np.abs(values) * 9 + 1 if np.dtype(dtype).kind in "biu" else values).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)
