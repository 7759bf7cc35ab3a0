"""Each op, and each of the package's functions, with inputs at which it is smooth."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import ebb
import ebb.functional as F
from tabnet import sparsemax


@dataclass
class Within:
    low: float
    high: float
    shape: tuple[int, ...] = (2, 3)


@dataclass
class Case:
    name: str
    function: Callable
    inputs: tuple
    """Each is a shape, a `Within`, or an array of floats."""

    def arrays(self) -> list[np.ndarray]:
        random = np.random.default_rng(zlib.crc32(repr((self.name, self.inputs)).encode()))
        specs = [Within(-2, 2, spec) if isinstance(spec, tuple) else spec for spec in self.inputs]
        arrays = [
            random.uniform(s.low, s.high, s.shape) if isinstance(s, Within) else s for s in specs
        ]
        return [np.asarray(array, np.float32).astype(np.float64) for array in arrays]


OPS: list[Case] = []
FUNCTIONS: list[Case] = []


def op(name, *inputs, outputs=1, first=None, **attributes):
    """Lists, None, numbers and arrays of other types than floats are constants."""

    def varies(value):
        return isinstance(value, (tuple, Within)) or getattr(value, "dtype", None) == np.float64

    def function(*tensors):
        given = iter(tensors)
        operands = [next(given) if varies(value) else value for value in inputs]
        results = ebb.call(name, *operands, outputs=outputs, **attributes)
        return results[:first] if first else results

    OPS.append(Case(name, function, tuple(filter(varies, inputs))))


def case(name, function, *inputs):
    FUNCTIONS.append(Case(name, function, inputs))


def positive(*shape):
    return Within(0.5, 2, shape)


def unit(*shape):
    return Within(0.1, 0.9, shape)


def integers(count, *shape):
    return np.random.default_rng(count).integers(-count, count, shape)


EVERYWHERE = np.linspace(-4.1, 4.3, 12).reshape(3, 4)
MASK = np.array([[True, False, True], [False, False, True]])
BROADCASTS = [((2, 3), (2, 3)), ((2, 1, 3), (4, 1)), ((), (3,)), ((2, 2), (1,)), ((0, 3), (3,))]

# ---- Each op in eager/gradients ----

for name in """Abs Neg Sign Floor Ceil Round Exp Sin Cos Atan Sinh Cosh Asinh Erf Tanh Sigmoid Relu
    LeakyRelu Elu Celu Selu ThresholdedRelu Softplus Softsign Mish HardSigmoid HardSwish Swish Gelu
    Identity Reciprocal""".split():  # noqa: SIM905
    for values in (EVERYWHERE, (), (0, 2)):
        op(name, values)
for name in ("Sqrt", "Log"):
    op(name, positive(2, 3))
for name in ("Tan", "Asin", "Acos", "Atanh"):
    op(name, Within(-0.9, 0.9))
op("Acosh", Within(1.1, 4))
for name in ("LeakyRelu", "Elu", "Celu", "Selu", "ThresholdedRelu", "HardSigmoid", "Swish"):
    op(name, EVERYWHERE, alpha=0.375)
op("Selu", EVERYWHERE, gamma=2.0)
op("HardSigmoid", EVERYWHERE, alpha=-0.25, beta=0.25)
op("Gelu", EVERYWHERE, approximate="tanh")
for name in ("Softplus", "Mish", "Sigmoid", "Swish", "Gelu", "Elu", "Celu", "Selu", "Tanh"):
    op(name, np.array([-800.0, -30.0, 30.0]))
op("Cast", (2, 3), to=np.float64)

for left, right in BROADCASTS:
    for name in ("Add", "Sub", "Mul", "Min", "Max", "Sum", "Mean"):
        op(name, left, right)
    op("Div", left, positive(*right))
    op("Mod", left, unit(*right), fmod=1)
    op("Pow", positive(*left), right)
for name in ("Min", "Max", "Sum", "Mean"):
    op(name, (3,))
    op(name, (2, 3), (3,), (2, 1), ())
op("Pow", (2, 3), [3, 2, 0])
op("Pow", np.array([0.0, -1.5]), 2.0)
op("Pow", np.array([0.0, 1.5]), 0.0)
op("Pow", 0.0, positive(2))
for slope in ((), (3, 1), (2, 3, 2)):
    op("PRelu", (2, 3, 2), slope)
op("Where", MASK, (2, 3), (2, 3))
op("Where", MASK, (), (2, 1, 3))
LOW, HIGH = np.array(-1.0), np.array(1.5)
for bounds in ((), (LOW,), (None, HIGH), (LOW, HIGH), (HIGH, LOW)):
    op("Clip", EVERYWHERE, *bounds)
op("Dropout", (2, 3), 0.0, True, outputs=2)
op("Dropout", (2, 3), 0.25, False)
op("Dropout", (2, 3))

for left, right in [
    ((2, 3), (3, 4)), ((3,), (3,)), ((3,), (2, 3, 2)), ((2, 2, 3), (3,)), ((2, 2, 3), (3, 2)),
    ((2, 3), (2, 3, 2)), ((2, 1, 2, 3), (3, 3, 1)), ((0, 3), (3, 2)), ((2, 0), (0, 2)),
    ((0, 2, 3), (3, 2)),
]:  # fmt: skip
    op("MatMul", left, right)
for flips, bias in zip([(0, 0), (0, 1), (1, 0), (1, 1)], [(4,), (2, 1), (), (2, 4)], strict=True):
    left, right = (3, 2) if flips[0] else (2, 3), (4, 3) if flips[1] else (3, 4)
    op("Gemm", left, right, bias, transA=flips[0], transB=flips[1], alpha=0.5, beta=-2.0)
    op("Gemm", left, right, transA=flips[0], transB=flips[1])
op("Gemm", (0, 3), (3, 2), (2,))

WINDOWS = [
    {},
    {"strides": [2, 3]},
    {"dilations": [2, 1]},
    {"pads": [1, 0, 0, 2]},
    {"strides": [2, 2], "dilations": [2, 1], "pads": [1, 2, 0, 1]},
    {"auto_pad": "SAME_UPPER", "strides": [2, 1]},
    {"auto_pad": "SAME_LOWER", "strides": [1, 2]},
    {"auto_pad": "VALID", "strides": [3, 1]},
]
for window in WINDOWS:
    op("Conv", (2, 2, 5, 4), (3, 2, 2, 3), (3,), **window)
    op("ConvTranspose", (2, 2, 3, 3), (2, 3, 2, 3), (3,), **window)
    for ceil_mode in (0,) if "auto_pad" in window else (0, 1):
        pool = {"kernel_shape": [2, 3], "ceil_mode": ceil_mode, **window}
        op("MaxPool", (1, 2, 5, 5), **pool)
        op("AveragePool", (1, 2, 5, 5), **pool)
        op("AveragePool", (2, 1, 5, 5), count_include_pad=1, **pool)
op("Conv", (1, 4, 4, 3), (6, 2, 2, 2), group=2, strides=[2, 1], pads=[1, 1, 0, 0])
op("Conv", (2, 3, 3, 3), (3, 1, 3, 3), (3,), group=3, pads=[1, 1, 1, 1])
op("Conv", (2, 2, 7), (2, 2, 3), strides=[3], dilations=[2], pads=[6, 1])
op("Conv", (1, 2, 3, 4, 3), (2, 2, 2, 1, 2), (2,), strides=[1, 2, 1], pads=[0, 0, 1, 1, 0, 0])
op("Conv", (1, 2, 4, 4), (3, 2, 1, 1), strides=[2, 2])
op("Conv", (0, 2, 3, 3), (2, 2, 2, 2), (2,))
op("ConvTranspose", (2, 4, 2, 3), (4, 3, 2, 2), (6,), group=2, strides=[2, 1])
op("ConvTranspose", (1, 2, 3), (2, 2, 3), strides=[3], output_padding=[2], pads=[1, 0])
op("ConvTranspose", (1, 2, 3), (2, 1, 2), dilations=[3], output_padding=[1])
op("ConvTranspose", (1, 1, 3, 3), (1, 2, 3, 3), strides=[2, 2], output_shape=[6, 5])
op("ConvTranspose", (1, 1, 3, 3), (1, 2, 3, 3), strides=[3, 2], output_shape=[10, 8])
op("ConvTranspose", (1, 1, 2, 2, 2), (1, 2, 2, 1, 2), strides=[2, 1, 1])
op("ConvTranspose", (0, 2, 3), (2, 2, 2), (2,))
for name in ("MaxPool", "AveragePool"):
    op(name, (2, 2, 7), kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1)
    op(name, (1, 1, 3, 4, 3), kernel_shape=[2, 2, 2], strides=[1, 2, 1])
    op(name, (0, 2, 4), kernel_shape=[2])
op("MaxPool", (2, 2, 4, 3), kernel_shape=[2, 2], outputs=2)
for name in ("GlobalAveragePool", "GlobalMaxPool"):
    for shape in ((2, 2, 3), (1, 2, 3, 2), (0, 2, 2)):
        op(name, shape)

for axis in (0, 1, -1):
    op("Softmax", (2, 3, 2), axis=axis)
    op("LogSoftmax", (2, 3, 2), axis=axis)
    for p in (1, 2):
        op("LpNormalization", (2, 3, 2), axis=axis, p=p)
    scale = (2, 3, 4)[axis:]
    op("LayerNormalization", (2, 3, 4), scale, scale, axis=axis, epsilon=0.125)
    op("RMSNormalization", (2, 3, 4), scale, axis=axis, epsilon=0.125)
op("Softmax", (0, 3))
op("LogSoftmax", (2, 0))
op("LayerNormalization", (2, 3, 4), (4,), axis=-2, outputs=3, first=1)
op("LayerNormalization", (0, 4), (4,), (4,))
op("RMSNormalization", (2, 3, 4), (4,), axis=1)
for shape in ((2, 4, 3), (1, 4, 2, 2), (0, 4, 2)):
    op("InstanceNormalization", shape, (4,), (4,), epsilon=0.125)
    op("GroupNormalization", shape, (4,), (4,), num_groups=2)
    op("BatchNormalization", shape, (4,), (4,), (4,), positive(4), epsilon=0.125)
op("GroupNormalization", (2, 6), (6,), (6,), num_groups=2)
op("BatchNormalization", (3, 2), (2,), (2,), (2,), positive(2))
for reduction in ("mean", "sum", "none"):
    loss = "NegativeLogLikelihoodLoss"
    op(loss, (3, 4), [3, 0, 3], reduction=reduction)
    op(loss, (3, 4), [3, -100, 1], [0.5, 1, 2, 3], reduction=reduction, ignore_index=-100)
    op(loss, (2, 3, 2), np.int32([[1, 2], [0, 1]]), reduction=reduction, ignore_index=1)
    op(loss, (2, 3, 2), [[1, 2], [0, 1]], [0.5, 1, 2], reduction=reduction)

for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"):
    values = positive(2, 3, 2) if kind == "LogSum" else (2, 3, 2)
    for axes, keepdims in ((None, 0), (None, 1), ([1], 0), ([-1, 0], 0), ([-2], 1), ([], 0)):
        op(f"Reduce{kind}", values, axes, keepdims=keepdims)
    op(f"Reduce{kind}", values, noop_with_empty_axes=1)
    op(f"Reduce{kind}", positive())
    op(f"Reduce{kind}", (0, 3), [1])
op("ReduceSum", (0, 3), [0])
op("ReduceProd", np.array([[2.0, 0, 3], [0, 0, 5], [1, 2, 3]]), [1])
for axis, exclusive, reverse in ((0, 0, 0), (-1, 1, 0), (1, 0, 1), (-2, 1, 1)):
    op("CumSum", (3, 4), axis, exclusive=exclusive, reverse=reverse)
for k, axis, largest in ((2, -1, 1), (3, 0, 0), (1, 1, 1), (0, 1, 1)):
    op("TopK", (3, 4), [k], axis=axis, largest=largest, outputs=2)
op("TopK", (3, 4), [2])

for axis in (0, 1, -1):
    for indices in (integers(3, 2, 3), integers(3), integers(3, 0), np.int32([1, 1, -1])):
        op("Gather", (3, 3, 3), indices, axis=axis)
    op("GatherElements", (3, 3, 3), integers(3, 2, 3, 2), axis=axis)
    op("ScatterElements", (3, 3, 3), integers(3, 2, 3, 2), (2, 3, 2), axis=axis, reduction="add")
    op("Compress", (3, 3, 3), [True, False, True], axis=axis)
    op("Split", (3, 3, 3), [1, 0, 2], axis=axis, outputs=3)
    op("Split", (3, 3, 3), axis=axis, num_outputs=2, outputs=2, first=1)
    op("Concat", (2, 1, 2), (2, 1, 2), (2, 1, 2), axis=axis)
    op("Flatten", (2, 3, 2), axis=axis)
op("GatherElements", (2, 3), integers(3, 2, 5), axis=1)
op("ScatterElements", (3, 3), [[2, -3], [0, 1]], (2, 2), axis=1)
op("Concat", (2, 1), (2, 0), (2, 3), axis=-1)
op("Compress", (2, 3), [False, True, True, False, True])
op("GatherND", (3, 3, 2), integers(3, 4, 2))
op("GatherND", (2, 3, 2), integers(3, 2, 4, 1), batch_dims=1)
op("ScatterND", (3, 2), [[2], [-3]], (2, 2))
op("ScatterND", (3, 2), [[[2, 1]], [[0, 0]]], (2, 1))
op("ScatterND", (3, 2), [[2], [-1], [0]], (3, 2), reduction="add")
op("Slice", (4, 5), [1], [3])
op("Slice", (4, 5), [1, 0], [99, -1], [-1, 0])
op("Slice", (4, 5), [-1, 0], [-99, 5], None, [-2, 3])
op("Slice", (4, 5), np.int32([1]), np.int32([3]))
op("Slice", (4, 5), [3], [1])
op("ebb.SetSlice", (4, 5), [1], [3], [0], [1], (2, 5))
op("ebb.SetSlice", (4, 5), [-1, 0], [-99, 5], [0, -1], [-2, 3], (2, 2))
op("ebb.SetSlice", (4, 5), [1], [3], [0], [1], (5,))
op("Transpose", (2, 3, 4))
op("Transpose", (2, 3, 4), perm=[1, 2, 0])
op("Expand", (3, 1), [2, 1, 4])
op("Expand", (), [2])
op("Expand", (1, 2), [0, 1])
op("Tile", (2, 3), [2, 3])
op("Tile", (2, 3), [0, 1])
for mode in ("constant", "reflect", "edge", "wrap"):
    op("Pad", (3, 4), [1, 2, 2, 0], mode=mode)
    op("Pad", (3, 4), [3, 1], None, [-1], mode=mode)
op("Pad", (3, 4), [1, -1, -1, 2], ())
op("Pad", (3, 4), [1, 1, 0, 0], 7.0)
op("Trilu", (2, 3, 4))
op("Trilu", (3, 4), -1, upper=0)
for mode in ("DCR", "CRD"):
    op("DepthToSpace", (1, 8, 1, 2), blocksize=2, mode=mode)
op("SpaceToDepth", (1, 2, 2, 4), blocksize=2)
op("ReverseSequence", (4, 3), [4, 1, 2])
op("ReverseSequence", (2, 4), [3, 2], batch_axis=0, time_axis=1)
op("Reshape", (2, 3, 2), [0, -1])
op("Squeeze", (1, 3, 1))
op("Squeeze", (1, 3, 1), [-1])
op("Unsqueeze", (2, 3), [0, -1])

# ---- Each function of the package that has a gradient ----

for name in """abs neg sign relu floor ceil round square exp sin cos atan sinh cosh tanh asinh erf
    sigmoid reciprocal clone flatten tril triu""".split():  # noqa: SIM905
    case(name, getattr(ebb, name), EVERYWHERE)
for name in ("sqrt", "rsqrt", "log", "tan", "asin", "acos", "atanh"):
    case(name, getattr(ebb, name), unit(2, 3))
case("acosh", ebb.acosh, Within(1.1, 4))
for name in ("add", "sub", "mul", "div", "pow", "maximum", "minimum"):
    function = getattr(ebb, name)
    case(name, function, positive(2, 1), Within(0.5, 2, (3,)))
    case(name, lambda x, f=function: f(x, 1.25) + f(1.25, x) + f(x, x), positive(2, 3))
for name in ("fmod", "remainder", "floor_divide"):
    case(name, getattr(ebb, name), (4, 2), np.array([0.7, -0.9]))
case("matmul", lambda x, y: x @ y @ x, (3, 2), (2, 3))
case("dot", ebb.dot, (2,), (2,))
case("mm", ebb.mm, (1, 2), (2, 1))
case("bmm", ebb.bmm, (2, 1, 2), (2, 2, 1))
case("where", lambda x, y: ebb.where(x > 0, x, y) + ebb.where(x > y, 2, y), (2, 3), (3,))
case("masked_fill", lambda x, y: x.masked_fill(MASK, y) + x.masked_fill(~MASK, 2), (2, 3), ())
case("clamp", lambda x: (x.clamp(-1, 2), x.clamp(min=0), x.clamp(max=0.5)), EVERYWHERE)
case("clamp", ebb.clamp, EVERYWHERE, Within(-2, 0, (4,)), Within(0, 2, (3, 1)))
for name in ("softmax", "log_softmax", "cumsum", "sort", "max", "min", "unbind", "flip"):
    for dim in (0, -1):
        case(name, lambda x, name=name, dim=dim: getattr(ebb, name)(x, dim), (3, 4))
for name in ("sum", "prod", "mean", "var", "std", "norm", "logsumexp", "amax", "amin"):
    for options in ({}, {"dim": -1}, {"dim": (0, 2), "keepdim": True}):
        case(name, partial(getattr(ebb, name), **options), (2, 2, 3))
case("norm", lambda x: [x.norm(p, 1) for p in (1, 3, math.inf)], (2, 3))
case("max", lambda x, y: (x.max(), x.min(), x.max(y), x.min(y)), (2, 3), (3,))
case("topk", lambda x: (*x.topk(2), *x.topk(1, 0, largest=False)), (3, 4))
case("reshape", lambda x: x.reshape(3, -1) * x.view(3, 2), (2, 3))
case("squeeze", lambda x: (x.squeeze(), x.squeeze(0), x.squeeze(1)), (1, 3, 1))
case("unsqueeze", lambda x: x.unsqueeze(-1) * x.unsqueeze(0), (3,))
case("permute", lambda x: (x.permute(2, 0, 1), x.T), (2, 3, 2))
case("transpose", lambda x: x.transpose(0, -2), (2, 3, 2))
case("expand", lambda x: x.expand(2, -1, 3), (2, 1))
case("repeat", lambda x: x.repeat(2, 1, 2), (2, 3))
case("cat", lambda x, y: ebb.cat([x, y, x], -1), (2, 1), (2, 2))
case("stack", lambda x, y: ebb.stack([x, y, x], -1), (2, 2), (2, 2))
case("split", lambda x: (*x.split(2, 1), x.split([1, 1])[1]), (2, 5))
case("chunk", lambda x: x.chunk(3, -1)[::2], (2, 5))
INDEX = [[2, 0], [1, 2]]


def index(x, values=INDEX):
    return x.new_tensor(values, dtype=ebb.int64)


case("gather", lambda x: x.gather(1, index(x)), (2, 3))
case("index_select", lambda x: x.index_select(1, index(x, [2, 2, 0])), (2, 3))
case("scatter", lambda x, y: (x.scatter(1, index(x), y), x.scatter(1, index(x), 5)), (2, 3), (3, 3))
case("scatter_add", lambda x, y: x.scatter_add(0, index(x, [[1, 1], [1, 0]]), y), (2, 3), (2, 2))


def in_place(x, y):
    z = x.clone()
    z *= y
    z *= z
    z += x
    z[0] /= y
    z[:, 1:] -= z[:, :-1]
    z[MASK] *= 3
    z[z > 1] = 0.5
    z.masked_fill_(~MASK[0], y[0]).sigmoid_().mul_(z).clamp_(max=0.5)
    constant = ebb.zeros_like(x)
    constant[1] = y
    return z + constant.exp_()


case("in_place", in_place, (2, 3), positive(3))
case("sparsemax", sparsemax.apply, Within(0, 1, (4, 6)))

for name in """leaky_relu relu6 hardtanh elu celu selu gelu silu mish softplus softsign logsigmoid
    hardsigmoid hardswish glu normalize""".split():  # noqa: SIM905
    case(name, getattr(F, name), EVERYWHERE * 1.7)
case("softplus", lambda x: F.softplus(x, 2.5), EVERYWHERE)
case("threshold", lambda x: F.threshold(x, 0.5, 3), EVERYWHERE)
case("prelu", F.prelu, (2, 3, 2), (3,))
case("prelu", F.prelu, (4,), (1,))
for shape in ((3,), (2, 3), (2, 2, 3), (0, 2, 3)):
    case("linear", F.linear, shape, (4, 3), (4,))
case("dropout", lambda x: ebb.manual_seed(1) or F.dropout(x, 0.25), (4, 5))
case("embedding", lambda x: F.embedding(index(x), x), (3, 2))
for mode in ("constant", "reflect", "replicate", "circular"):
    case("pad", lambda x, mode=mode: F.pad(x, (1, 2, 0, 1), mode), (1, 2, 3))


def ranked(name, rank, *inputs, **options):
    name = f"{name}{rank}d"
    case(name, lambda *tensors: getattr(F, name)(*tensors, **options), *inputs)


for rank in (1, 2, 3):
    image, kernel = (4, 3, 2)[:rank], (2, 2, 1)[:rank]
    ranked("conv", rank, (1, 2, *image), (2, 1, *kernel), (2,), stride=2, padding=1, groups=2)
    ranked("conv", rank, (1, *image), (2, 1, *kernel), padding="same")
    ranked(
        "conv_transpose", rank, (1, 1, *image), (1, 2, *kernel), (2,), stride=2, output_padding=1
    )
    for kind in ("max", "avg"):
        ranked(f"{kind}_pool", rank, (1, 2, *image), kernel_size=2, padding=1, ceil_mode=True)
        ranked(f"adaptive_{kind}_pool", rank, (2, *image), output_size=2)
case("layer_norm", lambda x, w, b: F.layer_norm(x, (2, 3), w, b), (2, 2, 3), (2, 3), (2, 3))
case("layer_norm", lambda x: F.layer_norm(x, 3), (2, 3))
case("rms_norm", lambda x, w: (F.rms_norm(x, 3, w), F.rms_norm(x, (2, 3))), (2, 3), (3,))
case("group_norm", lambda x, w, b: F.group_norm(x, 2, w, b), (2, 4, 2), (4,), (4,))
case("instance_norm", lambda x, w: F.instance_norm(x, weight=w), (2, 2, 4), (2,))
for shape in ((4, 3), (2, 3, 2, 2)):
    case("batch_norm", lambda x, w, b: F.batch_norm(x, None, None, w, b, True), shape, (3,), (3,))
    case("batch_norm", F.batch_norm, shape, (3,), positive(3), (3,))
for reduction in ("mean", "sum", "none"):

    def loss(name, *inputs, reduction=reduction, **options):
        function = getattr(F, name)
        case(name, lambda *tensors: function(*tensors, reduction=reduction, **options), *inputs)

    def of_classes(name, reduction=reduction, **options):
        def function(x):
            weight = x.new_tensor([0.5, 1, 2, 3])
            return getattr(F, name)(
                x, index(x, [2, -100, 0]), weight, reduction=reduction, **options
            )

        case(name, function, (3, 4))

    for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"):
        loss(name, (2, 3), (2, 3))
    loss("smooth_l1_loss", (2, 3), (2, 3), beta=2.0)
    loss("binary_cross_entropy", unit(2, 3), Within(0, 1), positive(3))
    loss("binary_cross_entropy_with_logits", (2, 3), unit(2, 3), positive(3))
    loss("kl_div", (2, 3), unit(2, 3))
    loss("kl_div", (2, 3), (2, 3), log_target=True)
    loss("cross_entropy", (2, 3, 2), unit(2, 3, 2), positive(3), label_smoothing=0.25)
    of_classes("nll_loss")
    of_classes("cross_entropy")
    of_classes("cross_entropy", label_smoothing=0.25)
case("cross_entropy", lambda x: F.cross_entropy(x, index(x, 1)), (3,))
case("kl_div", lambda x, y: F.kl_div(x, y, reduction="batchmean"), (2, 3), unit(2, 3))
case(
    "binary_cross_entropy_with_logits",
    lambda x, y, w: F.binary_cross_entropy_with_logits(x, y, pos_weight=w),
    np.array([0.0, -60, 60]),
    unit(3),
    positive(3),
)
