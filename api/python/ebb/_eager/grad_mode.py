"""Whether ops are recorded. Each thread, and each asyncio task, has its own answer."""

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import ContextVar
from typing import Any, ClassVar, TypeVar, cast, overload

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Kind = TypeVar("_Kind", bound="_Mode")

enabled = ContextVar("grad_enabled", default=True)  # the extension reads it at each call
# What the open blocks found, innermost first. It is not on the objects, which threads may share.
_outer: ContextVar[tuple[bool, Any] | None] = ContextVar("outer_grad_modes", default=None)


def is_grad_enabled() -> bool:
    return enabled.get()


class _Mode:
    _enables: ClassVar[bool]

    @overload
    def __new__(cls: type[_Kind], /) -> _Kind: ...
    @overload
    def __new__(cls, function: _Function, /) -> _Function: ...  # type: ignore[misc]
    def __new__(cls, function: Any = None, /) -> Any:
        mode = super().__new__(cls)
        return mode if function is None else mode(function)

    def __enter__(self) -> None:
        _outer.set((enabled.get(), _outer.get()))
        enabled.set(self._enables)

    def __exit__(self, *exception: object) -> None:
        if outer := _outer.get():  # a generator's block may be closed from another context
            enabled.set(outer[0])
            _outer.set(outer[1])

    def __call__(self, function: _Function) -> _Function:
        if not callable(function):
            raise TypeError(f"{type(self).__name__} decorates a function, not {function!r}")

        def plain(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            return (yield from _Body(self._enables).drive(function(*arguments, **keywords)))

        async def coroutine(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        async def stream(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
            body, source = _Body(self._enables), function(*arguments, **keywords)
            step = source.asend(None)
            while True:
                try:
                    item = await body.drive(step)
                except StopAsyncIteration:
                    return
                try:
                    step = source.asend((yield item))
                except BaseException as thrown:
                    step = source.athrow(thrown)

        wrapper: Callable[..., Any] = plain
        if inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = stream
        return cast(_Function, functools.wraps(function)(wrapper))


class _Body:
    """The mode of a generator's body, which its caller must not see between items."""

    def __init__(self, enables: bool) -> None:
        self._state: tuple[bool, Any] = (enables, None)

    def _swap(self) -> None:
        other, self._state = self._state, (enabled.get(), _outer.get())
        enabled.set(other[0])
        _outer.set(other[1])

    @types.coroutine
    def drive(self, source: Any) -> Generator[Any, Any, Any]:
        resume, message = source.send, None
        while True:
            self._swap()
            try:
                item = resume(message)
            except StopIteration as end:
                return end.value
            finally:
                self._swap()
                message = None  # an exception's traceback holds this frame
            try:
                resume, message = source.send, (yield item)
            except BaseException as thrown:
                resume, message = source.throw, thrown


class no_grad(_Mode):
    """A block, or a decorator, under which nothing is recorded or saved for backward."""

    _enables = False


class enable_grad(_Mode):
    """A block, or a decorator, that records again inside `no_grad`."""

    _enables = True
