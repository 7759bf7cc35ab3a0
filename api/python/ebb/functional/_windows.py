"""Convolution, pooling and padding. The batch's dim may be left out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ebb._eager.operands import Dims, Shape, Tensor, beside
from ebb._errors import InputError
from ebb._native import call


def _each(name: str, value: Dims, rank: int) -> Shape:
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, rank):
        raise InputError(f"{name} must be one number or {rank}, not {value}")
    return values * (rank // len(values))


def _slide(op: str, rank: int, input: Tensor, *others: Any, **attributes: Any) -> Tensor:
    if input.ndim == rank + 1:
        return call(op, input.unsqueeze(0), *others, **attributes).squeeze(0)
    if input.ndim != rank + 2:
        raise InputError(
            f"the input must have {rank + 1} or {rank + 2} dims, not shape {input.shape}"
        )
    return call(op, input, *others, **attributes)


def _conv(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    strides = _each("stride", stride, rank)
    pads: dict[str, Any]
    if not isinstance(padding, str):
        pads = {"pads": _each("padding", padding, rank) * 2}
    elif padding == "valid" or (padding == "same" and set(strides) == {1}):
        pads = {"auto_pad": "SAME_UPPER" if padding == "same" else "VALID"}
    else:
        raise InputError(f"padding is numbers, 'valid', or 'same' at stride 1, not {padding!r}")
    dilations = _each("dilation", dilation, rank)
    return _slide(
        "Conv",
        rank,
        input,
        weight,
        bias,
        strides=strides,
        dilations=dilations,
        group=groups,
        **pads,
    )


def _conv_transpose(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims = 0,
    output_padding: Dims = 0,
    groups: int = 1,
    dilation: Dims = 1,
) -> Tensor:
    return _slide(
        "ConvTranspose",
        rank,
        input,
        weight,
        bias,
        strides=_each("stride", stride, rank),
        pads=_each("padding", padding, rank) * 2,
        output_padding=_each("output_padding", output_padding, rank),
        dilations=_each("dilation", dilation, rank),
        group=groups,
    )


def _window(rank: int, size: Dims, stride: Dims | None, padding: Dims) -> dict[str, Shape]:
    return {
        "kernel_shape": _each("kernel_size", size, rank),
        "strides": _each("stride", size if stride is None else stride, rank),
        "pads": _each("padding", padding, rank) * 2,
    }


def _max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
) -> Tensor:
    window = _window(rank, kernel_size, stride, padding)
    dilations = _each("dilation", dilation, rank)
    return _slide("MaxPool", rank, input, dilations=dilations, ceil_mode=ceil_mode, **window)


def _avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    window = _window(rank, kernel_size, stride, padding)
    return _slide(
        "AveragePool",
        rank,
        input,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        **window,
    )


def _adaptive_pool(
    reduce: Callable[[Tensor, int], Tensor], rank: int, input: Tensor, output_size: Dims
) -> Tensor:
    """One dim at a time, since a box's mean or maximum is that of its rows'."""
    counts = _each("output_size", output_size, rank)
    if input.ndim not in (rank + 1, rank + 2) or min(counts) < 1:
        raise InputError(f"shape {input.shape} cannot be pooled to {counts}")
    for axis, count in enumerate(counts, input.ndim - rank):
        before, size, after = input.shape[:axis], input.shape[axis], input.shape[axis + 1 :]
        if size % count == 0:
            input = reduce(input.reshape(*before, count, size // count, *after), axis + 1)
            continue
        spans = [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
        parts = [
            reduce(call("Slice", input, (start,), (end,), (axis,)), axis) for start, end in spans
        ]
        input = call("Concat", *(part.unsqueeze(axis) for part in parts), axis=axis)
    return input


conv1d, conv2d, conv3d = (partial(_conv, rank) for rank in (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = (
    partial(_conv_transpose, rank) for rank in (1, 2, 3)
)
max_pool1d, max_pool2d, max_pool3d = (partial(_max_pool, rank) for rank in (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = (partial(_avg_pool, rank) for rank in (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = (
    partial(_adaptive_pool, lambda input, dim: input.mean(dim), rank) for rank in (1, 2, 3)
)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = (
    partial(_adaptive_pool, lambda input, dim: input.max(dim).values, rank) for rank in (1, 2, 3)
)

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float = 0) -> Tensor:
    """`pad` is what goes before and after the last dim, then the one before it, and so on."""
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise InputError(f"{tuple(pad)} is not a pair for some of the dims of shape {input.shape}")
    if mode not in _PAD_MODES:
        raise InputError(f"the mode must be one of {', '.join(_PAD_MODES)}, not {mode!r}")
    untouched = (0,) * (input.ndim - len(pad) // 2)
    pads = (*untouched, *pad[-2::-2], *untouched, *pad[::-2])
    return call("Pad", input, pads, beside(input, value, input._type), mode=_PAD_MODES[mode])
