"""Writes the fuzzers' first inputs, from the onnx package's test cases and Ebb's own."""

import argparse
import io
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper
from paddle.base.proto import framework_pb2

from models import forms
from models.paddle_exports import exported, has_paddle_2

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data"
PADDLE_CASES = Path(__file__).resolve().parents[1] / "python" / "paddle_cases"
MOST_BYTES = {"model": 8192, "paddle": 32768, "tensor": 8192}  # as in tools/fuzz.sh

# What the package has no case of, by opset. x is 1x4x2x2.
MORE_NODES = [
    (22, "y = RandomNormal <shape = [2, 3], mean = 1.0, scale = 2.0, seed = 1.0, dtype = 1> ()"),
    (22, "y = RandomUniform <shape = [2, 3], low = 1.0, high = 2.0, dtype = 11> ()"),
    (22, "y = RandomNormalLike <dtype = 10> (x)"),
    (22, "t = Flatten <axis = 2> (x)  y = Multinomial <sample_size = 3, dtype = 7> (t)"),
    (22, "y = GlobalLpPool <p = 3> (x)"),
    (22, "y = MaxRoiPool <pooled_shape = [2, 2], spatial_scale = 1.0> (x, box)"),
    (18, "y = GroupNormalization <num_groups = 4> (x, four, four)"),
    (10, 'y = Resize <mode = "linear"> (x, four)'),
    (7, 'y = Upsample <mode = "nearest", scales = [1.0, 1.0, 2.0, 1.5]> (x)'),
    (7, "y = BatchNormalization <spatial = 0> (x, four, four, four, four)"),
    (6, "y = Add <broadcast = 1, axis = 1> (x, four)"),
    (9, "y, at = TopK <k = 2, axis = 1> (x)"),
]
HEADER = '<ir_version: 10, opset_import: ["": {}]>'
AROUND_NODES = """g (float[1, 4, 2, 2] x) => (y)
    <float[4] four = {{1, 1, 2, 2}}, float[1, 5] box = {{0, 0, 0, 1, 1}}> {{ {} }}"""


# What the fuzzer has found, and only clang's sanitizer shows.
FINDINGS = [
    # An empty output in an empty arena had no address.
    """g (float[1, 1, 8] x, float[1, 1, 1] w) => (y, sum) {
        y, state = CausalConvWithState (x, w)  sum = ReduceSum (state) }""",
]


def store_inputs(model: onnx.ModelProto, case: Path) -> Iterator[bytes]:
    """Inputs become constants, so that axes and indices are mutated too: all but the first,
    and then that as well if it is a scalar."""
    stored = {tensor.name for tensor in model.graph.initializer}
    fed = [port for port in model.graph.input if port.name not in stored]
    for index, port in reversed(list(enumerate(fed))):
        path = case / "test_data_set_0" / f"input_{index}.pb"
        if port.type.HasField("tensor_type") and path.exists():
            tensor = onnx.load_tensor(path)
            tensor.name = port.name
            model.graph.initializer.append(tensor)
            model.graph.input.remove(port)
            if index == 1 or (index == 0 and not tensor.dims):
                yield model.SerializeToString()


def models(build: Path) -> Iterator[bytes]:
    for path in sorted(CASES.glob("*/*/model.onnx")):
        model = onnx.load(path)
        for output in model.graph.output:
            output.ClearField("type")  # which the importer hardly reads
        yield model.SerializeToString()
        yield from store_inputs(model, path.parent)
    texts = [(opset, AROUND_NODES.format(nodes)) for opset, nodes in MORE_NODES]
    for opset, text in texts + [(27, text) for text in FINDINGS]:
        yield onnx.parser.parse_model(HEADER.format(opset) + text).SerializeToString()
    for form in forms.FORMS:
        yield forms.make(form, 14).SerializeToString()
    for path in sorted(build.glob("tests/support/*.onnx")):
        yield path.read_bytes()


def short_graph(folder: Path) -> bytes:
    """Without call stacks and training flags, which are most of a file."""
    if (folder / "model.json").exists():

        def drop_flags(members: dict[str, object]) -> dict[str, object]:
            return {key: value for key, value in members.items() if key != "OA"}

        graph = json.loads((folder / "model.json").read_bytes(), object_hook=drop_flags)
        return json.dumps(graph, separators=(",", ":")).encode()
    program = framework_pb2.ProgramDesc.FromString((folder / "model.pdmodel").read_bytes())
    program.ClearField("op_version_map")
    for op in (op for block in program.blocks for op in block.ops):
        for attribute in [at for at in op.attrs if at.name.startswith(("op_", "use_", "with_"))]:
            op.attrs.remove(attribute)
    for variable in (variable for block in program.blocks for variable in block.vars):
        variable.ClearField("attrs")
    return bytes(program.SerializeToString())


def paddle_models() -> Iterator[bytes]:
    for major in (2, 3) if has_paddle_2() else (3,):
        for folder in sorted(exported(PADDLE_CASES, major).iterdir()):
            weights = [b"<weights>" + path.read_bytes() for path in folder.glob("*.pdiparams")]
            yield b"".join([short_graph(folder), *weights])


def tensors() -> Iterator[bytes]:
    for code in ("?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"):
        for shape in ((), (0, 2), (2, 3, 2)):
            array = np.ones(shape, code)
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            yield numpy_helper.from_array(array, "raw").SerializeToString()
            yield helper.make_tensor("typed", element, shape, array).SerializeToString()
            swapped = array.astype(array.dtype.newbyteorder(), order="F")
            for form, version in ((array, (1, 0)), (swapped, (2, 0))):
                stream = io.BytesIO()
                np.lib.format.write_array(stream, form, version)
                yield stream.getvalue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the fuzz preset's folder; receives seeds/")
    build = parser.parse_args().build
    root = build / "seeds"
    all_seeds = {"model": models(build), "paddle": paddle_models(), "tensor": tensors()}
    for name, seeds in all_seeds.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            if len(seed) <= MOST_BYTES[name]:
                (root / name / f"seed-{number}").write_bytes(seed)
