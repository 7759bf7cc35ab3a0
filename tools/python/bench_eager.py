"""The training step of examples/tabnet.py, in Ebb and in Paddle's eager mode.

Both start from the same weights and batch, and their first losses must agree. Each has a process
of its own, and they take turns. Build first, and run it with PYTHONPATH=build/python.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import ebb
from benchmark.machine import processor

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))
import tabnet  # noqa: E402

STEPS, COMPARED_STEPS = 20, 3
LEARNING_RATE = 1e-3

Step = Callable[[], float]


def ebb_step(model: tabnet.TabNet, images: ebb.Tensor, labels: ebb.Tensor) -> Step:
    optimizer = ebb.optim.AdamW(model.parameters(), LEARNING_RATE)
    return lambda: float(tabnet.train_step(model, optimizer, images, labels))


def paddle_sparsemax(paddle: Any) -> Any:
    def forward(ctx: Any, scores: Any) -> Any:
        best_first = paddle.sort(scores, -1, descending=True)
        counts = paddle.ones_like(scores).cumsum(-1)
        threshold = ((best_first.cumsum(-1) - 1) / counts).max(-1, keepdim=True)
        output = paddle.nn.functional.relu(scores - threshold)
        ctx.save_for_backward(output)
        return output

    def backward(ctx: Any, grad: Any) -> Any:
        (output,) = ctx.saved_tensor()
        dropped = output == 0
        grad = grad.masked_fill(dropped, 0)
        grad -= grad.sum(-1, keepdim=True) / (~dropped).astype(grad.dtype).sum(-1, keepdim=True)
        return grad.masked_fill_(dropped, 0)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    layer: Any = type(paddle.autograd.PyLayer)("sparsemax", (paddle.autograd.PyLayer,), methods)
    return layer.apply


def paddle_step(model: tabnet.TabNet, images: ebb.Tensor, labels: ebb.Tensor) -> Step:
    """The same model, from Paddle's own fused layers."""
    import paddle
    import paddle.nn.functional as F

    def parameter(source: ebb.Tensor) -> Any:
        values = np.ascontiguousarray(source.numpy().T)  # Paddle's weights are the other way round
        initializer = paddle.nn.initializer.Assign(values)
        return paddle.create_parameter(values.shape, "float32", default_initializer=initializer)

    twins = {source: parameter(source) for source in model.parameters()}

    def layer(source: tabnet.Layer) -> Callable[[Any], Any]:
        weight, gain, shift = twins[source.weight], twins[source.gain], twins[source.shift]
        mean, variance = paddle.zeros_like(gain), paddle.ones_like(gain)
        return lambda x: F.batch_norm(paddle.matmul(x, weight), mean, variance, gain, shift, True)

    layers = SimpleNamespace(
        **{
            name: list(map(layer, getattr(model, name)))
            for name in ("first", "second", "attention")
        }
    )
    sparsemax = paddle_sparsemax(paddle)
    x, y = paddle.to_tensor(images.numpy()), paddle.to_tensor(labels.numpy())
    optimizer = paddle.optimizer.AdamW(LEARNING_RATE, parameters=list(twins.values()))

    def transform(x: Any, step: int) -> Any:
        hidden = F.glu(layers.first[step](x))
        return ((hidden + F.glu(layers.second[step](hidden))) * math.sqrt(0.5)).chunk(2, -1)

    def step() -> float:
        optimizer.clear_grad(set_to_zero=False)
        _, context = transform(x, 0)
        prior, total = paddle.ones_like(x), paddle.zeros([len(x), tabnet.WIDTH])
        for number, attend in enumerate(layers.attention, 1):
            mask = sparsemax(attend(context) * prior)
            prior = prior * (tabnet.RELAXATION - mask)
            decision, context = transform(x * mask, number)
            total = total + F.relu(decision)
        loss = F.cross_entropy(paddle.matmul(total, twins[model.head]), y)
        loss.backward()
        optimizer.step()
        return float(loss)

    return step


def serve(name: str, batch: int, threads: int, pipe: Connection) -> None:
    """Sends the first losses, and then the seconds of a step each time that it is asked."""
    is_ebb = name == "Ebb"
    runtime = (
        ebb.Runtime(threads=threads, environment=True)
        if is_ebb
        else ebb.Runtime(backends=["ref"], threads=1)
    )
    ebb.manual_seed(0)
    images = ebb.rand(batch, tabnet.FEATURES, runtime=runtime)
    labels = ebb.randint(0, tabnet.CLASSES, batch, runtime=runtime)
    step = (ebb_step if is_ebb else paddle_step)(tabnet.TabNet(runtime), images, labels)
    pipe.send([step() for _ in range(COMPARED_STEPS)])
    while pipe.recv():
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        pipe.send((time.perf_counter() - start) / STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=tabnet.BATCH)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=31)
    arguments = parser.parse_args()

    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(arguments.threads)
    context = multiprocessing.get_context("spawn")
    pipes = {}
    for name in ("Ebb", "Paddle"):
        pipes[name], theirs = context.Pipe()
        context.Process(
            target=serve, args=(name, arguments.batch, arguments.threads, theirs), daemon=True
        ).start()
        theirs.close()
    losses = [pipe.recv() for pipe in pipes.values()]
    if not np.allclose(losses[0], losses[1], rtol=2e-3):
        sys.exit(f"the two are not the same model: their losses are {losses}")

    seconds: dict[str, list[float]] = {name: [] for name in pipes}
    for _ in range(arguments.rounds):
        for name, pipe in pipes.items():
            pipe.send(True)
            seconds[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    for child in multiprocessing.active_children():
        child.join()

    print(f"{processor()}, batch {arguments.batch}, threads {arguments.threads}\n")
    print("| In | Milliseconds a step |\n|---|---|")
    for name, rounds in seconds.items():
        print(f"| {name} | {1e3 * statistics.median(rounds):.2f} |")
    ratios = sorted(ours / theirs for ours, theirs in zip(*seconds.values(), strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"\nEbb's time over Paddle's: {statistics.median(ratios):.2f} (rounds: {spread})")


if __name__ == "__main__":
    main()
