"""The models that are timed, each with a fixed shape and a stream of smaller ones."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np

from models.builder import Shape
from models.files import fetch
from models.paddle_exports import ocr_model
from models.requests import REQUESTS, Inputs

PHONEMES = "ðə tˈaɪd wɛnt ˈaʊt ænd lˈɛft smˈɔːl bˈoʊts lˈaɪɪŋ ɔnðə sˈænd ʌntˈɪl ˈiːvnɪŋ. "


@dataclass(frozen=True)
class Workload:
    title: str
    model: Callable[[], Path]
    inputs: Callable[[Shape], Inputs]
    fixed_shape: Shape
    stream_sizes: dict[int, range]  # by axis; the other axes stay as in the fixed shape
    time_share: float  # of a run's minutes, relative to the others'
    paddle_model: Callable[[], Path] | None = None

    def stream(self) -> list[Shape]:
        """Every shape but the fixed one, once, in an order that is always the same."""
        axes = (self.stream_sizes.get(axis, [size]) for axis, size in enumerate(self.fixed_shape))
        shapes = [shape for shape in product(*axes) if shape != self.fixed_shape]
        random.Random(0).shuffle(shapes)
        return shapes


def sentence(shape: Shape) -> Inputs:
    """For Piper, with no noise, so that every runtime makes the same sound of the same length."""
    _, length = shape
    ids = json.loads(Path(f"{fetch('piper')}.json").read_bytes())["phoneme_id_map"]
    symbols = [*islice(cycle("_".join(f"^{PHONEMES}")), length - 1), "$"]
    return {
        "input": np.array([[ids[symbol][0] for symbol in symbols]], np.int64),
        "input_lengths": np.array([length], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def usual(
    title: str, name: str, sizes: dict[int, range], time_share: float, paddle_part: str = ""
) -> Workload:
    paddle = partial(ocr_model, f"ch_PP-OCRv4_{paddle_part}") if paddle_part else None
    inputs, shape = REQUESTS[name].inputs, REQUESTS[name].usual_shape
    return Workload(title, partial(fetch, name), inputs, shape, sizes, time_share, paddle)


def sides(least: int, most: int, step: int) -> dict[int, range]:
    return dict.fromkeys((2, 3), range(least, most + 1, step))


WORKLOADS = {
    "resnet50": usual("ResNet-50", "resnet50", sides(128, 224, 4), 7),
    "mobilenetv2": usual("MobileNetV2", "seeded-mobilenetv2", sides(128, 224, 4), 3),
    "ocr-detector": usual("OCR detector", "ocr-detector", sides(320, 960, 32), 11, "det"),
    "ocr-recogniser": usual("OCR recogniser", "ocr-recogniser", {3: range(96, 320)}, 5, "rec"),
    "minilm": usual("MiniLM", "minilm", {1: range(16, 128)}, 4),
    "piper": Workload("Piper", partial(fetch, "piper"), sentence, (1, 80), {1: range(20, 80)}, 11),
    "vocoder": usual("Vocoder", "seeded-vocoder", {2: range(50, 200)}, 7),
}
