"""For the tests of eager mode: runtimes, and gradients by backward and by finite differences."""

import gc
from contextlib import contextmanager
from functools import cache

import numpy as np

import ebb
from package_support import built_plugin

STEP = 1e-6


@cache
def runtime_of(backend: str = "simd") -> ebb.Runtime:
    """One that tests share. `ref` runs what the backend does not."""
    plugins = {"runtime.plugins": [built_plugin(backend)]} if backend == "remote" else {}
    return ebb.Runtime(plugins, backends=list(dict.fromkeys([backend, "ref"])), threads=1)


def tensor(data, dtype=None, *, backend="simd", **options) -> ebb.Tensor:
    return ebb.tensor(data, dtype, runtime=runtime_of(backend), **options)


def leaf(data, dtype=np.float64, backend="simd") -> ebb.Tensor:
    return tensor(data, dtype, backend=backend, requires_grad=True)


@contextmanager
def no_collector():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def held_bytes(runtime: ebb.Runtime) -> int:
    return sum(holder.bytes for holder in runtime.holders())


def _outputs(function, inputs) -> list[ebb.Tensor]:
    results = function(*inputs)
    results = results if isinstance(results, (tuple, list)) else [results]
    return [result for result in results if result.is_floating_point()]


def _weights(output: ebb.Tensor, position: int) -> np.ndarray:
    """Each element of each output counts differently, so that no two errors cancel."""
    return np.random.default_rng(position).uniform(0.5, 1.5, output.shape)


def by_backward(function, arrays, dtype=np.float64, backend="ref", only=None):
    """The gradients of a weighted sum of the outputs: of each input, or `only` of one."""
    inputs = [
        tensor(array, dtype, backend=backend, requires_grad=only in (None, position))
        for position, array in enumerate(arrays)
    ]
    outputs = _outputs(function, inputs)
    total = sum((y * y.new_tensor(_weights(y, i))).sum() for i, y in enumerate(outputs))
    total.backward()
    for x in inputs:
        assert x.grad is None or (x.grad.shape, x.grad.dtype) == (x.shape, x.dtype)
    return [np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in inputs]


def by_differences(function, arrays):
    """The same by central differences in float64, one element at a time."""
    inputs = [tensor(array, np.float64, backend="ref") for array in arrays]
    weights = [_weights(y, i) for i, y in enumerate(_outputs(function, inputs))]

    def total(position, index, change):
        moved = np.array(arrays[position], np.float64)
        moved[index] += change
        changed = [*inputs[:position], tensor(moved, backend="ref"), *inputs[position + 1 :]]
        outputs = _outputs(function, changed)
        return sum(np.vdot(y.numpy(), w) for y, w in zip(outputs, weights, strict=True))

    grads = [np.zeros(np.shape(array)) for array in arrays]
    for position, grad in enumerate(grads):
        for index in np.ndindex(grad.shape):
            grad[index] = total(position, index, STEP) - total(position, index, -STEP)
    return [grad / (2 * STEP) for grad in grads]


def check_gradients(function, arrays):
    """With every input wanting one, and with each alone, since that decides what ops save."""
    expected = by_differences(function, arrays)
    close = {"rtol": 1e-6, "atol": 2e-7, "equal_nan": False}
    for position, found in enumerate(by_backward(function, arrays)):
        np.testing.assert_allclose(found, expected[position], err_msg=f"input {position}", **close)
        if len(arrays) > 1:
            alone = by_backward(function, arrays, only=position)[position]
            np.testing.assert_allclose(alone, found, rtol=1e-12, atol=1e-12)
