"""The layers that are neither windows nor normalisations."""

import numpy as np

from ebb._eager.arithmetic import where
from ebb._eager.creation import random
from ebb._eager.operands import BOOL, FLOATS, Tensor, beside, require_tensor
from ebb._errors import InputError
from ebb._native import call


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, over the last dim."""
    shape = require_tensor(input).shape
    if len(shape) == 2:
        return call("Gemm", input, weight, bias, transB=1)
    if not shape:
        raise InputError("the input must have a dim")
    rows = input.flatten(0, -2) if len(shape) > 2 else input.unsqueeze(0)
    return call("Gemm", rows, weight, bias, transB=1).reshape(*shape[:-1], weight.shape[0])


def dropout(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    if not 0 <= p <= 1:
        raise InputError(f"p must be from 0 to 1, not {p}")
    if not training or p == 0:
        return input
    # Not the op Dropout, whose numbers follow the runtime's seed and not `manual_seed`.
    kept = random.generator().random(input.shape, np.float32) >= p
    return where(beside(input, kept), input * (1 / (1 - p) if p < 1 else 0.0), 0)


def _check_classes(indices: Tensor, count: int | None) -> int:
    """Returns the count, or the least that would do. Ebb's ops would accept negative indices."""
    if require_tensor(indices)._type in FLOATS or indices._type == BOOL:
        raise InputError(f"indices must be integers, not {indices.dtype}")
    values = indices.numpy()
    least, greatest = (int(values.min()), int(values.max())) if values.size else (0, -1)
    count = greatest + 1 if count is None else count
    if least < 0 or greatest >= count:
        raise IndexError(f"index {least if least < 0 else greatest} is not from 0 to below {count}")
    return count


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight`. That of `padding_idx` gets no gradient."""
    if weight.ndim != 2:
        raise InputError(f"weight must have 2 dims, not shape {weight.shape}")
    count = _check_classes(input, len(weight))
    rows = call("Gather", weight, input.long())
    if padding_idx is None:
        return rows
    return where((input == range(count)[padding_idx]).unsqueeze(-1), rows.detach(), rows)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    count = _check_classes(tensor, None if num_classes == -1 else num_classes)
    return (tensor.unsqueeze(-1) == np.arange(count)).long()
