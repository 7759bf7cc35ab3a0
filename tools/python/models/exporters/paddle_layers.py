"""Saves one of Paddle's own models with seeded weights.

    paddle_layers.py FOLDER resnet50|mobilenetv3|lstm pir|legacy|separate

`separate` is Paddle 1's folder, with a file for each weight, which only Paddle 2 can still write.
"""

import os
import sys
from pathlib import Path
from typing import Any

os.environ.update(FLAGS_enable_pir_api=str(sys.argv[3] == "pir"))  # read when it is imported

import paddle  # noqa: E402


class Tagger(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.lstm = paddle.nn.LSTM(24, 32, num_layers=2, direction="bidirect")
        self.head = paddle.nn.Linear(64, 10)

    def forward(self, x: Any) -> Any:
        steps, (hidden, cell) = self.lstm(x)
        return self.head(steps), hidden, cell


def calibrated(model: Any) -> Any:
    """Its batch norms get the statistics of noise, or else its results would fade to the biases."""
    for layer in model.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    model(paddle.randn([4, 3, 96, 96]))
    return model


MODELS = {
    "resnet50": lambda: calibrated(paddle.vision.models.resnet50()),
    "mobilenetv3": lambda: calibrated(paddle.vision.models.mobilenet_v3_small()),
    "lstm": Tagger,
}


def separate_weights(prefix: Path) -> None:
    paddle.enable_static()
    executor = paddle.static.Executor()
    program, _, _ = paddle.static.load_inference_model(str(prefix), executor)
    paddle.distributed.io.save_persistables(executor, str(prefix.parent), program)
    prefix.with_suffix(".pdmodel").rename(prefix.with_name("__model__"))
    for combined in prefix.parent.glob("*.pdiparams*"):
        combined.unlink()


def save(prefix: Path, name: str, form: str) -> None:
    paddle.seed(0)
    with paddle.no_grad():
        model = MODELS[name]()
    model.eval()
    shape = [None, None, 24] if name == "lstm" else [None, 3, None, None]
    paddle.jit.save(model, str(prefix), [paddle.static.InputSpec(shape, name="x")])
    if form == "separate":
        separate_weights(prefix)


if __name__ == "__main__":
    save(Path(sys.argv[1], "model"), sys.argv[2], sys.argv[3])
