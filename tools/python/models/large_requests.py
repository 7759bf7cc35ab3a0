"""Requests that are far larger than the limits under which they are to run."""

from dataclasses import dataclass

from models.builder import Shape
from models.requests import REQUESTS, Inputs, spell

MIB = 1 << 20
ALLOWANCE_MIB = {"simd": 16, "onednn": 48}  # for code, stacks and a library's own memory


@dataclass(frozen=True)
class LargeRequest:
    model: str
    shape: Shape
    limit_mib: int
    backend: str = "simd"

    def inputs(self) -> Inputs:
        return REQUESTS[self.model].inputs(self.shape)

    def __str__(self) -> str:
        name = self.model.removeprefix("seeded-")
        return f"{name} {spell(self.shape)} on {self.backend} under {self.limit_mib}M"


LARGE_REQUESTS = [
    LargeRequest("seeded-vocoder", (1, 80, 6000), 32),
    LargeRequest("seeded-vocoder", (1, 80, 60000), 96),
    LargeRequest("seeded-mobilenetv2", (1, 3, 1280, 1280), 48),
    LargeRequest("seeded-resnet50", (1, 3, 1280, 1280), 192),
    LargeRequest("seeded-resnet50", (64, 3, 224, 224), 160),
    LargeRequest("seeded-encoder", (1, 2048), 112),
    LargeRequest("ocr-detector", (1, 3, 3520, 2496), 384),
    LargeRequest("ocr-detector", (1, 3, 3520, 2496), 256),
    LargeRequest("seeded-vocoder", (1, 80, 6000), 32, "onednn"),
    LargeRequest("seeded-mobilenetv2", (1, 3, 1280, 1280), 48, "onednn"),
]
