"""Comparisons that survive a drifting machine: each is of times from the same round."""

import math
from dataclasses import dataclass
from statistics import geometric_mean, median

from benchmark.results import EBB, Results, Series

CONFIDENCE = 0.9


@dataclass(frozen=True, order=True)
class Ratio:
    value: float
    low: float
    high: float


def paired(numerators: list[float], denominators: list[float]) -> Ratio:
    """The median of the rounds' ratios, with the sign test's interval for it.

    Under five rounds cannot give that much confidence, and the interval is then their whole range.
    """
    ratios = sorted(x / y for x, y in zip(numerators, denominators, strict=True))
    count, dropped = len(ratios), 0
    while sum(math.comb(count, k) for k in range(dropped + 2)) / 2**count <= (1 - CONFIDENCE) / 2:
        dropped += 1
    return Ratio(median(ratios), ratios[dropped], ratios[-1 - dropped])


def mean_ratio(ratios: list[Ratio]) -> Ratio:
    """Geometric. The parts' errors are independent, so they add in quadrature."""
    value = geometric_mean(x.value for x in ratios)
    below = math.hypot(*(math.log(x.value / x.low) for x in ratios)) / len(ratios)
    above = math.hypot(*(math.log(x.high / x.value) for x in ratios)) / len(ratios)
    return Ratio(value, value / math.exp(below), value * math.exp(above))


def latency_ms(results: Results, one: Series) -> float:
    """Ebb's median, times the paired ratio to Ebb, so that times and ratios tell one story."""
    ebb = results.beside(one, runtime=EBB) or one
    return median(ebb.ms) * paired(one.ms, ebb.ms).value


def start_ms(one: Series) -> list[float]:
    return [load + first for load, first in zip(one.load_ms, one.first_ms, strict=True)]
