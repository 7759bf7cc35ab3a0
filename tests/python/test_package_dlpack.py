"""The Python package: other libraries' tensors, and arrays on a device."""

import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import ebb
from package_support import built_model, built_plugin, script
from support import assert_matches, make_model

GIVEN = np.float32([1, -2, 3])
DOUBLED = np.float32([2, 0, 6])
ON_DEVICE = {"model.device_inputs": "all", "model.device_outputs": "all"}


class Foreign:
    """Another library's tensor, which offers DLPack and nothing else."""

    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.fixture
def runtime():
    runtime = ebb.Runtime({"runtime.plugins": [built_plugin("remote")]}, backends=["remote"])
    yield runtime
    assert runtime.close() == 0


def identity(runtime, dtype):
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    return runtime.load(make_model(nodes, {"x": (dtype, None)}, ["y"]).SerializeToString())


@pytest.mark.parametrize("library", [Foreign, Unversioned])
def test_a_foreign_tensor_is_read_and_written_in_place_and_given_back(runtime, library):
    given, own = GIVEN.copy(), np.zeros(3, np.float32)
    source, destination = library(given), library(own)
    references = sys.getrefcount(given), sys.getrefcount(own)
    assert runtime.load(built_model("doubled")).run(source, out=[destination]) == [destination]
    assert_matches(own, DOUBLED)
    assert (sys.getrefcount(given), sys.getrefcount(own)) == references


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefd"])
def test_every_type_and_layout_comes_through_dlpack(runtime, dtype):
    model = identity(runtime, dtype)
    whole = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for given in (whole, whole.T, whole[:, 1:], whole[1:], whole[:, :0], whole[1, 1, 1, ...]):
        assert_matches(model.run(Foreign(given)), [given])


def test_a_result_goes_out_through_dlpack_without_a_copy(runtime):
    (result,) = runtime.load(built_model("doubled")).run(GIVEN)
    assert np.shares_memory(np.from_dlpack(result), result)


@pytest.mark.parametrize(
    ("inputs", "out", "complaint"),
    [
        (Foreign(GIVEN.astype(np.complex64)), None, "no type for DLPack's code 5"),
        (Foreign(GIVEN, (10, 0)), None, "device type 10"),
        (Foreign(GIVEN, (2, 1)), None, "on card 1, but cuda.device is 0"),
        (Foreign(GIVEN[::2], (2, 0)), None, "must be C-contiguous"),
        (GIVEN, [Foreign(np.frombuffer(bytes(12), np.float32))], "read-only"),
        (GIVEN, [Foreign(np.zeros(6, np.float32)[::2])], "C-contiguous"),
    ],
)
def test_an_unfit_foreign_tensor_is_refused(runtime, inputs, out, complaint):
    with pytest.raises(ebb.InputError, match=complaint):
        runtime.load(built_model("doubled")).run(inputs, out=out)


def test_arrays_stay_on_a_device_between_runs(runtime):
    model = runtime.load(built_model("doubled"), ON_DEVICE)
    (first,) = model.run(runtime.to_device(GIVEN, "remote"))
    assert (first.device, first.dtype, first.shape) == ("remote", np.float32, (3,))
    second = runtime.to_device(GIVEN, "remote")
    model.run(first, out=[second])
    assert_matches(second.numpy(), 2 * DOUBLED)
    with pytest.raises(ebb.InputError, match="is on 'host'"):
        model.run(GIVEN)
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(first)
    with pytest.raises(BufferError, match="no name for the device 'remote'"):
        np.from_dlpack(first)
    assert_matches(np.from_dlpack(first, device="cpu"), DOUBLED)
    model.close()
    with pytest.raises(ebb.InUseError, match="a tensor on its device"):
        runtime.unload_backend("remote")
    with pytest.raises(ebb.UnavailableError, match="no loaded backend has a device named 'tpu'"):
        runtime.to_device(GIVEN, "tpu")


def test_bfloat16_crosses_dlpack_though_numpy_has_none(runtime):
    class OnHost(Foreign):
        def __dlpack__(self, **options):
            return self.array.__dlpack__(dl_device=(1, 0), **options)

    given = GIVEN.astype(ml_dtypes.bfloat16)
    (result,) = identity(runtime, given.dtype).run(OnHost(runtime.to_device(given, "remote")))
    assert (result.dtype, result.tolist()) == (given.dtype, given.tolist())


def test_a_cards_array_is_lent_and_borrowed_and_outlives_its_runtime(double):
    code = """
        import sys, numpy as np, ebb

        class Borrowed:
            def __init__(self, array, **options):
                self.device, self.capsule = array.__dlpack_device__(), array.__dlpack__(**options)

            def __dlpack_device__(self):
                return self.device

            def __dlpack__(self, **options):
                return self.capsule

        with ebb.Runtime(backends=["cuda"]) as runtime:
            ports = {"model.device_inputs": "all", "model.device_outputs": "all"}
            model = runtime.load(sys.argv[1], ports)
            own = runtime.to_device(np.zeros(3, np.float32), "cuda")
            given = Borrowed(runtime.to_device(np.float32([1, -2, 3]), "cuda"))
            model.run(given, out=[Borrowed(own, max_version=(1, 0))])
        print(*given.device, *own.numpy())
    """
    assert script(code, built_model("doubled")) == "2 0 2.0 0.0 6.0\n"
