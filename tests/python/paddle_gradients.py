"""Functions written once for Ebb and Paddle. As a program it saves what Paddle makes of them."""

import sys
from types import SimpleNamespace

import numpy as np

IMAGES, PAIR = (2, 4, 7, 6), [(3, 4), (3, 4)]
ACTIVATIONS = "relu relu6 leaky_relu elu celu selu gelu silu mish softplus softsign hardswish glu"


def masked(L, x, y):
    z = x * y
    z[z > 0.5] = 0
    z[1:, ::2] = y[:2, 1::2]
    return z * x


def batch_norm(L, x, weight, bias):
    mean, variance = L.tensor(np.zeros(4)), L.tensor(np.ones(4))
    return L.F.batch_norm(x, mean, variance, weight, bias, training=True)


def cross_entropy(L, x):
    return L.F.cross_entropy(x, L.tensor([2, -100, 0]), L.tensor(np.arange(1.0, 5)))


# Each takes the library, and then tensors of these shapes.
FUNCTIONS = {
    **{
        name: (lambda L, x, name=name: getattr(L.F, name)(3 * x), [(3, 4)])
        for name in ACTIVATIONS.split()
    },
    "arithmetic": (lambda L, x, y: (x - y) * x / (y**2 + 1) + x.maximum(y), [(2, 1, 3), (4, 1)]),
    "matmul": (lambda L, x, y: x @ y, [(2, 3, 4), (4, 2)]),
    "softmax": (lambda L, x: L.F.softmax(x, 1) + L.F.log_softmax(x, 0), [(2, 3, 4)]),
    "reductions": (lambda L, x: x.std(1) + x.amax(1) * x.prod(1) + x.logsumexp(1), [(2, 3, 4)]),
    "cumsum_topk": (lambda L, x: x.cumsum(0).topk(2)[0], [(3, 4)]),
    "indexing": (lambda L, x: x[L.tensor([2, 0, 2])] * x[-1, None, 1:2], [(3, 4)]),
    "assignment": (masked, PAIR),
    "conv1d": (lambda L, x, w: L.F.conv1d(x, w, padding="same"), [(2, 3, 6), (2, 3, 4)]),
    "conv2d": (
        lambda L, *given: L.F.conv2d(*given, stride=[2, 1], padding=[1, 2], dilation=2, groups=2),
        [IMAGES, (6, 2, 3, 2), (6,)],
    ),
    "conv_transpose2d": (
        lambda L, *given: L.conv_transpose2d(*given, stride=2, padding=1, output_padding=1),
        [IMAGES, (4, 3, 3, 2), (3,)],
    ),
    "max_pool2d": (lambda L, x: L.F.max_pool2d(x, 3, 2, 1, ceil_mode=True), [IMAGES]),
    "avg_pool2d": (lambda L, x: L.F.avg_pool2d(x, [3, 2], 2), [IMAGES]),
    "adaptive_avg_pool2d": (lambda L, x: L.F.adaptive_avg_pool2d(x, [3, 2]), [IMAGES]),
    "adaptive_max_pool2d": (lambda L, x: L.F.adaptive_max_pool2d(x, [3, 4]), [IMAGES]),
    "pad": (lambda L, x: L.F.pad(x, [1, 2, 3, 0], mode="reflect"), [IMAGES]),
    "layer_norm": (lambda L, x, w, b: L.F.layer_norm(x, [6], w, b), [IMAGES, (6,), (6,)]),
    "group_norm": (lambda L, x, w, b: L.F.group_norm(x, 2, weight=w, bias=b), [IMAGES, (4,), (4,)]),
    "instance_norm": (lambda L, x: L.F.instance_norm(x), [IMAGES]),
    "batch_norm": (batch_norm, [IMAGES, (4,), (4,)]),
    "normalize": (lambda L, x: L.F.normalize(x), [(3, 4)]),
    "cross_entropy": (cross_entropy, [(3, 4)]),
    "smoothed": (
        lambda L, x: L.F.cross_entropy(x, L.tensor([2, 3, 0]), label_smoothing=0.25),
        [(3, 4)],
    ),
    "regression": (
        lambda L, x, y: L.F.mse_loss(x, y) + L.F.l1_loss(x, y) + L.F.smooth_l1_loss(x, y),
        PAIR,
    ),
    "bce": (
        lambda L, x, y: L.F.binary_cross_entropy(L.F.sigmoid(x), L.F.sigmoid(y).detach()),
        PAIR,
    ),
    "bce_logits": (
        lambda L, x, y: L.F.binary_cross_entropy_with_logits(x, L.F.sigmoid(y).detach()),
        PAIR,
    ),
    "kl_div": (lambda L, x, y: L.F.kl_div(x, y.exp().detach(), reduction="batchmean"), PAIR),
}

# Ebb's class and options, then Paddle's. The numbers are exact in float32, as Paddle's options are.
DECAY, BETAS = {"weight_decay": 0.125}, {"beta1": 0.75, "beta2": 0.875}
OPTIMIZERS = {
    "plain": (("SGD", {}), ("SGD", {})),
    "momentum": (("SGD", {"momentum": 0.75, **DECAY}), ("Momentum", {"momentum": 0.75, **DECAY})),
    "nesterov": (
        ("SGD", {"momentum": 0.5, "nesterov": True}),
        ("Momentum", {"momentum": 0.5, "use_nesterov": True}),
    ),
    "adam": (("Adam", {"betas": (0.75, 0.875), **DECAY}), ("Adam", {**BETAS, **DECAY})),
    "adamw": (("AdamW", {"betas": (0.75, 0.875), **DECAY}), ("AdamW", {**BETAS, **DECAY})),
}


def value_and_gradients(L, name) -> np.ndarray:
    function, shapes = FUNCTIONS[name]
    random = np.random.default_rng(0)
    inputs = [L.parameter(random.normal(size=shape)) for shape in shapes]
    output = function(L, *inputs)
    (output * L.tensor(random.normal(size=tuple(output.shape)))).sum().backward()
    results = [output, *(x.grad for x in inputs if x.grad is not None)]
    return np.concatenate([result.numpy().ravel() for result in results])


def trajectory(L, name) -> np.ndarray:
    random = np.random.default_rng(0)
    x, weight = L.tensor(random.normal(size=(5, 3))), L.parameter(random.normal(size=(3, 2)))
    step = L.optimizer(OPTIMIZERS[name], weight)
    path = []
    for number in range(20):
        ((x @ weight).tanh() - 0.5).square().mean().backward()
        step(0.125 if number < 10 else 0.03125)
        path.append(weight.numpy())
    return np.array(path)


def main(path):
    import paddle
    import paddle.nn.functional as F

    def parameter(values):
        initializer = paddle.nn.initializer.Assign(values)
        return paddle.create_parameter(values.shape, "float64", default_initializer=initializer)

    def optimizer(choices, weight):
        name, options = choices[1]
        made = getattr(paddle.optimizer, name)(0.0, parameters=[weight], **options)
        return lambda rate: (made.set_lr(rate), made.step(), made.clear_grad())

    paddle.set_default_dtype("float64")
    L = SimpleNamespace(
        F=F,
        tensor=paddle.to_tensor,
        parameter=parameter,
        optimizer=optimizer,
        conv_transpose2d=F.conv2d_transpose,
    )
    results = {name: value_and_gradients(L, name) for name in FUNCTIONS}
    np.savez(path, **results, **{name: trajectory(L, name) for name in OPTIMIZERS})


if __name__ == "__main__":
    main(sys.argv[1])
