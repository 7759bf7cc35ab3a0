"""`paddle.device.cuda`."""

import ebb
from ebb.compat._shared import offers_gpu


def device_count() -> int:
    """A runtime has at most one card."""
    return int(offers_gpu())


def empty_cache() -> None:
    ebb.default_runtime().trim()
