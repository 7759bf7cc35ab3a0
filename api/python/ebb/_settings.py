"""Python's values as the text that settings take."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ebb import _native
from ebb._errors import SettingError

Path: TypeAlias = str | os.PathLike[str]
Value: TypeAlias = bool | int | Path | Sequence[Path] | None
Settings: TypeAlias = Mapping[str, Value]


def _text(key: str, value: Value) -> bytes:
    if isinstance(value, bool):
        return b"yes" if value else b"no"
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        items = [os.fsencode(item) for item in value]
        if any(b"," in item for item in items):
            raise SettingError(f"{key}: an item of a list cannot hold a comma")
        return b",".join(items)
    return str(value).encode()


def apply(settings: _native.Settings, *layers: Settings | None) -> _native.Settings:
    """Sets each layer's keys over the earlier ones, but for those whose value is None."""
    for layer in layers:
        for key, value in (layer or {}).items():
            if value is not None:
                settings.set(key, _text(key, value))
    return settings
