"""Sparsemax as a custom function, in a small TabNet that learns scikit-learn's digits.

Sparsemax is from Martins and Astudillo (2016), and TabNet from Arik and Pfister (2021).
"""

import argparse
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ebb
import ebb.functional as F
from ebb import Tensor

FEATURES, CLASSES = 64, 10
WIDTH = 32  # of a step's decision, and of what it passes to the next step's attention
STEPS = 3
RELAXATION = 1.5  # how freely later steps may look at a feature again; 1 is the strictest
BATCH, EPOCHS, LEARNING_RATE = 128, 30, 0.02

Examples = tuple[NDArray[np.float32], NDArray[np.int64]]


class sparsemax(ebb.Function):
    """Each row's nearest point among the probabilities. Unlike softmax it has exact zeros."""

    @staticmethod
    def forward(ctx: ebb.FunctionContext, scores: Tensor) -> Tensor:
        # The threshold that leaves a sum of 1 is the largest of those that the best k would need.
        best_first = scores.sort(-1, descending=True).values
        counts = ebb.ones_like(scores).cumsum(-1)
        threshold = ((best_first.cumsum(-1) - 1) / counts).amax(-1, keepdim=True)
        output = (scores - threshold).relu()
        ctx.save_for_backward(output)
        return output

    @staticmethod
    def backward(ctx: ebb.FunctionContext, grad: Tensor) -> Tensor:
        (output,) = ctx.saved_tensors
        dropped = output == 0
        grad[dropped] = 0
        grad -= grad.sum(-1, keepdim=True) / (~dropped).sum(-1, keepdim=True)
        grad[dropped] = 0
        return grad


def weights(outputs: int, inputs: int, runtime: ebb.Runtime | None) -> Tensor:
    return (ebb.randn(outputs, inputs, runtime=runtime) / math.sqrt(inputs)).requires_grad_()


class Layer:
    """A linear map, then batch normalisation."""

    def __init__(self, weight: Tensor, gain: float = 1.0) -> None:
        size = len(weight)
        self.weight = weight
        self.gain = weight.new_full(size, gain, requires_grad=True)
        self.shift = weight.new_full(size, 0, requires_grad=True)
        self.mean, self.variance = weight.new_zeros(size), weight.new_ones(size)

    def __call__(self, x: Tensor, training: bool) -> Tensor:
        mapped = F.linear(x, self.weight)
        return F.batch_norm(mapped, self.mean, self.variance, self.gain, self.shift, training)


class TabNet:
    """Each step chooses some features with sparsemax, and adds its decision on those alone."""

    def __init__(self, runtime: ebb.Runtime | None = None) -> None:
        shared = weights(4 * WIDTH, FEATURES, runtime)
        self.first = [Layer(shared) for _ in range(STEPS + 1)]
        self.second = [Layer(weights(4 * WIDTH, 2 * WIDTH, runtime)) for _ in range(STEPS + 1)]
        # A low gain starts the masks wide, so that every feature gets a gradient.
        self.attention = [Layer(weights(FEATURES, WIDTH, runtime), 0.01) for _ in range(STEPS)]
        self.head = weights(CLASSES, WIDTH, runtime)

    def parameters(self) -> list[Tensor]:
        layers = [*self.first, *self.second, *self.attention]
        tensors = [tensor for layer in layers for tensor in (layer.weight, layer.gain, layer.shift)]
        return [*dict.fromkeys(tensors), self.head]

    def transform(self, x: Tensor, step: int, training: bool) -> tuple[Tensor, ...]:
        hidden = F.glu(self.first[step](x, training))
        hidden = (hidden + F.glu(self.second[step](hidden, training))) * math.sqrt(0.5)
        return hidden.chunk(2, -1)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        _, context = self.transform(x, 0, training)
        prior, total = ebb.ones_like(x), x.new_zeros(len(x), WIDTH)
        for step, attend in enumerate(self.attention, 1):
            mask = sparsemax.apply(attend(context, training) * prior)
            prior = prior * (RELAXATION - mask)
            decision, context = self.transform(x * mask, step, training)
            total = total + decision.relu()
        return F.linear(total, self.head)


def train_step(model: TabNet, optimizer: ebb.optim.Optimizer, x: Tensor, labels: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x, training=True), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


def train(examples: Examples, epochs: int) -> TabNet:
    images, labels = map(ebb.tensor, examples)
    model = TabNet()
    optimizer = ebb.optim.AdamW(model.parameters())
    for epoch in range(epochs):
        optimizer.lr = LEARNING_RATE * (1 + math.cos(math.pi * epoch / epochs)) / 2
        order = ebb.randperm(len(images))
        for batch in order[: len(order) // BATCH * BATCH].split(BATCH):
            train_step(model, optimizer, images[batch], labels[batch])
    return model


@ebb.no_grad
def accuracy(model: TabNet, examples: Examples) -> float:
    images, labels = map(ebb.tensor, examples)
    return float((model(images).argmax(1) == labels).mean())


def split(examples: Any) -> tuple[Examples, Examples]:
    """Four fifths and one fifth, always the same ones."""
    from sklearn.model_selection import train_test_split

    parts = train_test_split(*examples, test_size=0.2, stratify=examples[1], random_state=0)
    return (parts[0], parts[2]), (parts[1], parts[3])


def digits() -> Examples:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return (images / 16).astype(np.float32), labels.astype(np.int64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument(
        "--validate", action="store_true", help="score on a fifth of the training set, for tuning"
    )
    arguments = parser.parse_args()

    training, scored = split(digits())
    if arguments.validate:
        training, scored = split(training)
    ebb.manual_seed(arguments.seed)
    model = train(training, arguments.epochs)
    name = "validation" if arguments.validate else "held-out"
    print(f"{name} accuracy: {accuracy(model, scored):.1%} of {len(scored[1])} digits")


if __name__ == "__main__":
    main()
