"""Optimizers, with PyTorch's formulas and defaults. Their options may change between steps."""

from collections.abc import Iterable

from ebb._eager.operands import Tensor, require_tensor
from ebb._errors import InputError

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

_SGD, _ADAM = 1, 2


class Optimizer:
    """It keeps its parameters alive, and its own state in the ledger."""

    def __init__(
        self, method: int, params: Iterable[Tensor], lr: float, weight_decay: float
    ) -> None:
        if isinstance(params, Tensor):
            raise TypeError("params must be a list of tensors, not one tensor")
        self.params = tuple(map(require_tensor, params))
        if not self.params:
            raise InputError("there are no parameters to optimize")
        _require_not_negative(lr=lr, weight_decay=weight_decay)
        self.lr = lr
        self.weight_decay = weight_decay
        self._handle = self.params[0]._runtime.optimizer(method, self.params)

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        raise NotImplementedError

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.params:
            if set_to_none:
                parameter._set_grad(None)
            elif parameter.grad is not None:
                parameter._set_grad(parameter.new_zeros(parameter.shape))


class SGD(Optimizer):
    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        _require_fractions(momentum=momentum)
        if nesterov and not momentum:
            raise InputError("nesterov needs a momentum")
        super().__init__(_SGD, params, lr, weight_decay)
        self.momentum = momentum
        self.nesterov = nesterov

    def step(self) -> None:
        self._handle.step(self.lr, self.weight_decay, self.momentum, 0, 0, self.nesterov, False)


class Adam(Optimizer):
    _is_decoupled = False

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        _require_fractions(beta1=betas[0], beta2=betas[1])
        _require_not_negative(eps=eps)
        super().__init__(_ADAM, params, lr, weight_decay)
        self.betas = betas
        self.eps = eps

    def step(self) -> None:
        self._handle.step(
            self.lr, self.weight_decay, *self.betas, self.eps, False, self._is_decoupled
        )


class AdamW(Adam):
    """Adam whose decay shrinks the parameter itself, and does not pass through the averages."""

    _is_decoupled = True

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)


def _require_not_negative(**options: float) -> None:
    for name, value in options.items():
        if not value >= 0:
            raise InputError(f"{name} must not be negative, but is {value}")


def _require_fractions(**options: float) -> None:
    for name, value in options.items():
        if not 0 <= value < 1:
            raise InputError(f"{name} must be from 0 to below 1, not {value}")
