"""The library's statuses as exceptions, and its messages as log records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Error(RuntimeError):
    """The base of all of Ebb's exceptions."""

    __module__ = "ebb"  # for tracebacks and pickles

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = Error.__module__


class SettingError(Error, ValueError):
    """An unknown key, or a value that the key does not take."""


class ModelError(Error):
    """The model cannot be read, or contradicts itself."""


class UnsupportedError(Error):
    """The model is valid, but no backend runs it."""


class InputError(Error, ValueError):
    """The arrays that were given do not suit the model, or the tensors the op."""


class MemoryLimitError(Error, MemoryError):
    """The call needs more memory than a limit, or the system, allows. The model stays usable."""

    needed_bytes: int
    limit_bytes: int | None
    """None if it was the system that refused."""

    def __init__(self, message: str, needed_bytes: int = 0, limit_bytes: int | None = None) -> None:
        super().__init__(message)
        self.needed_bytes = needed_bytes
        self.limit_bytes = limit_bytes


class UnavailableError(Error):
    """A backend cannot be loaded."""


class InUseError(Error):
    """A backend cannot be unloaded, since models or arrays hold it."""


class BackendError(Error):
    """A backend, or its library, failed."""


class CancelledError(Error):
    """The run's `CancelToken` was cancelled."""


class DeadlineError(Error, TimeoutError):
    """The run's `timeout` passed."""


class ClosedError(Error):
    """The model or runtime is closed."""


_MEMORY_STATUS = 6
_BY_STATUS: dict[int, type[Error]] = {
    1: InputError,  # the package gets every other argument right
    2: SettingError,
    3: ModelError,
    4: UnsupportedError,
    5: InputError,
    7: UnavailableError,
    8: InUseError,
    9: BackendError,
    10: CancelledError,
    11: DeadlineError,
}
_WARNING_LEVEL = 1

logger = logging.getLogger("ebb")
_held: ContextVar[list[tuple[int, bytes]] | None] = ContextVar("held", default=None)


def error_of(status: int, message: bytes, needed_bytes: int, limit_bytes: int) -> Error:
    """The exception for an ebb_error. The extension calls this, and `log`."""
    text = message.decode(errors="replace")
    if status == _MEMORY_STATUS:
        return MemoryLimitError(text, needed_bytes, limit_bytes or None)
    return _BY_STATUS.get(status, Error)(text)


def log(level: int, message: bytes) -> None:
    if (held := _held.get()) is not None:
        held.append((level, message))
        return
    severity = logging.WARNING if level == _WARNING_LEVEL else logging.INFO
    logger.log(severity, "%s", message.decode(errors="replace"))


@contextmanager
def messages_held() -> Iterator[None]:
    """Goes around a lock that a logging handler may want too."""
    held: list[tuple[int, bytes]] = []
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)
        for level, message in held:
            log(level, message)
