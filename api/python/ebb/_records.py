"""What runtimes and models say of themselves. Fields may be added, so read them by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Port:
    """One of a model's inputs or outputs."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    """A dim that may vary is its name in the file, or None. All is None if the rank may vary."""
    device: str
    """Where its array must be: "host", or a device's name."""


@dataclass(frozen=True)
class Node:
    """A node as it runs, after the passes."""

    name: str
    op: str
    backend: str | None
    """None if it needs no kernel: views, copies and control flow."""
    depth: int
    """0 in the main graph, 1 in the body of an If, Loop or Scan, and so on."""


@dataclass(frozen=True)
class Backend:
    """A plugin, loaded or not."""

    name: str
    path: str
    description: str
    reason: str | None
    """Why it is not loaded, or None if it is."""
    kernel_count: int

    @property
    def loaded(self) -> bool:
        return self.reason is None


@dataclass(frozen=True)
class MemoryUsage:
    """The ledger's figures at one moment."""

    current_bytes: int
    peak_bytes: int
    untracked_bytes: int
    """Outside the ledger: backends' estimates of what their libraries hold."""
    limit_bytes: int | None
    purpose_bytes: Mapping[str, int]
    """`current_bytes` by "weights", "activations", "workspace", "cache", "eager" and "metadata"."""


@dataclass(frozen=True)
class Account(MemoryUsage):
    """One device's, backend's or model's share. Each kind cuts the same bytes another way."""

    kind: str
    name: str
    id: int
    """Tells apart models of one name."""


@dataclass(frozen=True)
class Holder:
    """A group of eager mode's live tensors. Each tensor is in one group."""

    name: str
    """An op or a custom function; or "(created)", "(gradients)" or "(optimizer)"."""
    saved: bool
    """True for what it keeps for backward; False for what it made, and the program still has."""
    tensor_count: int
    bytes: int


@dataclass(frozen=True)
class PlannedStep:
    node: Node
    activation_bytes: int
    """The tensors that are alive during it, outputs included."""
    workspace_bytes: int
    region: int
    """The tiled region that it is in, counted from 1; or 0. The bytes are then the region's."""
    axis: int
    """Of its result, along which it is cut; or -1."""
    tile_count: int


@dataclass(frozen=True)
class PlannedTensor:
    name: str
    node: Node
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    bytes: int


@dataclass(frozen=True)
class PlannedDevice:
    name: str
    peak_bytes: int
    least_limit_bytes: int


@dataclass(frozen=True)
class Plan:
    """What the runtime's whole ledger will hold at a run's peak, if that run is alone."""

    peak_bytes: int
    purpose_bytes: Mapping[str, int]
    least_limit_bytes: int
    """The lowest `memory.limit` under which the model loads and this run succeeds."""
    least_run_limit_bytes: int
    """That for the run alone, which its refusal gives as `needed_bytes`."""
    peak_node: Node | None
    unknown_from_node: Node | None
    """The figures cover the run up to this node, whose shapes depend on data."""
    steps: tuple[PlannedStep, ...] = field(repr=False)
    peak_tensors: tuple[PlannedTensor, ...] = field(repr=False)
    devices: tuple[PlannedDevice, ...] = field(repr=False)

    @property
    def exact(self) -> bool:
        """Whether the figures cover the whole run."""
        return self.unknown_from_node is None
