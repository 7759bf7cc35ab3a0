"""Repeatable inputs of any size for the models that Ebb is compared on."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from models.builder import Shape
from models.files import fetch
from models.sequence import VOCABULARY

Inputs = dict[str, NDArray[Any]]

IMAGENET_MEAN = [0.485, 0.456, 0.406]
WORDS = "The tide went out at 6:45 and left 128 small boats lying on the sand until evening"


def image_batch(images: list[Image.Image], mean: list[float], deviation: list[float]) -> Inputs:
    pixels = (np.stack([np.asarray(image) for image in images]) / 255 - mean) / deviation
    return {"x": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}


def photographs(shape: Shape) -> Inputs:
    """The demo's photograph, turned a little further for each image of the batch."""
    batch, _, height, width = shape
    with Image.open(fetch("photo")) as photo:
        images = [photo.rotate(20 * index).resize((width, height)) for index in range(batch)]
    return image_batch(images, IMAGENET_MEAN, [0.229, 0.224, 0.225])


def scene(shape: Shape) -> Inputs:
    """The same photograph alone, from 0 to 1, for a detector that normalises it itself."""
    with Image.open(fetch("photo")) as photo:
        batch = image_batch([photo.resize((shape[2], shape[1]))], 3 * [0.0], 3 * [1.0])
    return {"image": batch["x"][0]}


def printed_text(shape: Shape) -> Inputs:
    """Lines of text, as many as fit. On noise a text detector's output is all but zero."""
    batch, _, height, width = shape
    line_height = min(height, 48)
    font = ImageFont.load_default(line_height * 0.6)
    words = cycle(WORDS.split())
    images = [Image.new("RGB", (width, height), "ivory") for _ in range(batch)]
    for image in images:
        for middle in range(line_height // 2, height, line_height):
            line = " ".join(islice(words, 1 + width // 64))
            ImageDraw.Draw(image).text((4, middle), line, "navy", font, anchor="lm")
    return image_batch(images, 3 * [0.5], 3 * [0.5])


def token_ids(shape: Shape) -> NDArray[np.int64]:
    first_word = 1000  # BERT's vocabulary starts with special and unused tokens
    return np.random.default_rng(0).integers(first_word, VOCABULARY, shape, np.int64)


def padded_sentences(shape: Shape) -> Inputs:
    """Pairs of sentences as BERT's tokenizer gives them, each row with more padding."""
    padding, start, separator = 0, 101, 102
    batch, length = shape
    rows, positions = np.arange(batch), np.arange(length)
    lengths = length - (rows + 1) * length // (2 * batch + 2)
    mask = positions < lengths[:, None]
    ids = np.where(mask, token_ids(shape), padding)
    ids[:, 0] = start
    ids[rows, lengths // 2] = ids[rows, lengths - 1] = separator
    second_sentence = mask & (positions > lengths[:, None] // 2)
    return {
        "input_ids": ids,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": second_sentence.astype(np.int64),
    }


def tokens(shape: Shape) -> Inputs:
    return {"ids": token_ids(shape)}


def spectrogram(shape: Shape) -> Inputs:
    return {"mel": np.random.default_rng(0).standard_normal(shape, np.float32)}


@dataclass(frozen=True)
class Requests:
    inputs: Callable[[Shape], Inputs]
    usual_shape: Shape


REQUESTS = {
    "resnet50": Requests(photographs, (1, 3, 224, 224)),
    "ocr-detector": Requests(printed_text, (1, 3, 960, 960)),
    "ocr-classifier": Requests(printed_text, (1, 3, 48, 192)),
    "ocr-recogniser": Requests(printed_text, (1, 3, 48, 320)),
    "minilm": Requests(padded_sentences, (1, 128)),
    "seeded-resnet50": Requests(photographs, (1, 3, 224, 224)),
    "seeded-mobilenetv2": Requests(photographs, (1, 3, 224, 224)),
    "seeded-encoder": Requests(tokens, (1, 128)),
    "seeded-vocoder": Requests(spectrogram, (1, 80, 200)),
}


def spell(shape: Shape) -> str:
    return "x".join(map(str, shape))


def input_flags(inputs: Inputs, folder: Path | str) -> list[str]:
    """Writes the arrays to `folder`, and returns the command's -i flags that name them."""
    flags = []
    for index, (name, array) in enumerate(inputs.items()):
        path = Path(folder, f"input_{index}.npy")
        np.save(path, np.asarray(array, order="C"))
        flags += ["-i", f"{name}={path}"]
    return flags
