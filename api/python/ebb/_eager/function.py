"""Custom functions."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ebb._eager import grad_mode
from ebb._eager.operands import Tensor
from ebb._errors import InputError

_Tensors = tuple[Tensor | None, ...]


class FunctionContext:
    """The `ctx` of a custom function. Any attribute that forward sets is there in backward.

    A tensor in an attribute lives as long as a saved one, but is not checked for changes, and
    `holders` does not count it as this function's.
    """

    __slots__ = ("__dict__", "_constant", "_saved", "_to_save", "needs_input_grad")

    def __init__(self, needs_input_grad: tuple[bool, ...], saved: _Tensors | None = None) -> None:
        self.needs_input_grad = needs_input_grad
        self._saved = saved
        self._to_save: _Tensors = ()
        self._constant: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps inputs, outputs or other tensors, if backward can be called."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"only tensors can be saved: put a {type(tensor).__name__} in an attribute"
                )
        self._to_save = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """These outputs get no history, and backward is given None for them."""
        self._constant = outputs

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        if self._saved is None:
            raise InputError("saved_tensors can be read only during backward")
        return self._saved

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


class Function:
    """Derive from it, write `forward` and `backward` as static methods, and call `apply`.

    Both run under `no_grad`, on tensors with no history, so nothing that they keep can hold the
    tape that holds them. Reports and errors use the class's name.
    """

    @staticmethod
    def forward(ctx: Any, *arguments: Any, **keywords: Any) -> Any:
        """Returns a tensor, or a tuple of tensors and other things."""
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def backward(ctx: Any, *grads: Any, **keywords: Any) -> Any:
        """Takes a gradient for each result, and returns one, or None, for each argument."""
        raise NotImplementedError("a Function must define backward to have a gradient")

    @classmethod
    def apply(cls, *arguments: Any) -> Any:
        inputs = tuple([value if isinstance(value, Tensor) else None for value in arguments])
        is_recording = grad_mode.enabled.get()
        needs = tuple([is_recording and value is not None and value._role != 0 for value in inputs])
        ctx = FunctionContext(needs)
        token = grad_mode.enabled.set(False)
        try:
            returned = cls.forward(ctx, *map(_detached, arguments))
        finally:
            grad_mode.enabled.reset(token)
        saved, constant = ctx._to_save, list(map(id, ctx._constant))
        ctx._to_save = ctx._constant = ()
        if not any(needs):
            return returned

        values = returned if isinstance(returned, tuple) else (returned,)
        results = tuple(
            [
                value if isinstance(value, Tensor) and id(value) not in constant else None
                for value in values
            ]
        )
        if all(result is None for result in results):
            return returned
        runtime = arguments[needs.index(True)]._runtime
        backward = partial(_backward, cls, ctx.__dict__, needs)
        outputs = runtime.record(cls.__name__, backward, inputs, results, saved)
        if not isinstance(returned, tuple):
            return outputs[0]
        merged = [
            _detached(old) if new is None else new for old, new in zip(values, outputs, strict=True)
        ]
        return returned._make(merged) if hasattr(returned, "_make") else tuple(merged)


def _detached(value: Any) -> Any:
    return value.detach() if isinstance(value, Tensor) else value


def _backward(
    function: type[Function],
    attributes: dict[str, Any],
    needs: tuple[bool, ...],
    saved: _Tensors,
    grads: _Tensors,
) -> _Tensors:
    ctx = FunctionContext(needs, saved)  # one for each call, since threads may share a kept tape
    ctx.__dict__ = attributes
    token = grad_mode.enabled.set(False)
    try:
        returned = function.backward(ctx, *grads)
    finally:
        grad_mode.enabled.reset(token)
        ctx._saved = None
    results = tuple(returned) if isinstance(returned, (tuple, list)) else (returned,)
    if len(results) < len(needs) or any(extra is not None for extra in results[len(needs) :]):
        raise InputError(
            f"{function.__name__}.backward must return a gradient or None for each of "
            f"{len(needs)} arguments, but returned {len(results)}"
        )
    for result in results:
        if result is not None and not isinstance(result, Tensor):
            raise TypeError(
                f"{function.__name__}.backward must return tensors or None, "
                f"not {type(result).__name__}"
            )
    return tuple([grad if needed else None for grad, needed in zip(results, needs, strict=False)])
