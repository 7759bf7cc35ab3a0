"""One module for each runtime. Only a worker imports one, so none of them need be installed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Run = Callable[[dict[str, NDArray[Any]]], Arrays]


@dataclass(frozen=True)
class Setup:
    """What each module's `load` takes. It returns a Run."""

    model: str
    threads: int
    fixed_shapes: dict[str, list[int]] | None  # of the inputs, if they will never change
    settings: dict[str, str]  # Ebb's
