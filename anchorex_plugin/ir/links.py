"""The way from a sum of leaves to the score that a user sees, with the library's rounding on that way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from anchorex_plugin.ir.floats import from_rank, to_rank

Precision = type[np.floating]

_LIBRARY_ULPS = 8
"""How far a library's `exp`, with the few operations around it, may be from numpy's."""


@dataclass(frozen=True)
class Step:
    """A monotone function of float64 arrays. The library's result is within `relative * |y| + absolute` of its `y`."""

    function: Callable[[np.ndarray], np.ndarray]
    rising: bool = True
    relative: float = 0.0
    absolute: float = 0.0
    limits: tuple[float, float] = (-np.inf, np.inf)
    """No result lies outside these."""

    def bounds(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = map(self.function, (low, high) if self.rising else (high, low))
        low = low * (1 - np.sign(low) * self.relative) - self.absolute
        high = high * (1 + np.sign(high) * self.relative) + self.absolute
        return np.clip(low, *self.limits), np.clip(high, *self.limits)


@dataclass(frozen=True)
class Link:
    """Steps from the *margin*, which is the last class's base plus its leaves, to the score."""

    steps: tuple[Step, ...] = ()
    is_probability: bool = False

    @property
    def rising(self) -> bool:
        return sum(not step.rising for step in self.steps) % 2 == 0

    def then(self, *steps: Step) -> Link:
        return Link((*self.steps, *steps), self.is_probability)

    def bounds(self, low: ArrayLike, high: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest score that the library can make of margins from `low` to `high`."""
        ends = np.asarray(low, np.float64), np.asarray(high, np.float64)
        with np.errstate(all="ignore"):
            for step in self.steps:
                ends = step.bounds(*ends)
        return ends

    def crossings(self, cutoffs: ArrayLike, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """For each cut-off, the first margin whose score may be past it, and the first whose score surely is.

        A score is past a cut-off from that value up or, if the link falls, below it. Margins run up to `reach` in size.
        """
        levels = np.asarray(cutoffs, np.float64)

        def first_past(end: int) -> np.ndarray:
            low, high = (to_rank(np.full(len(levels), limit)) for limit in (-reach, reach))
            while (low < high).any():
                middle = (low >> 1) + (high >> 1) + (low & high & 1)
                past = (self.bounds(from_rank(middle), from_rank(middle))[end] >= levels) == self.rising
                low, high = np.where(past, low, np.minimum(middle + 1, high)), np.where(past, middle, high)
            return from_rank(high)

        return first_past(int(self.rising)), first_past(int(not self.rising))


def rounded(
    function: Callable[[np.ndarray], np.ndarray], precision: Precision, low: float = -np.inf, high: float = np.inf
) -> Step:
    """A rising function that the library works out to a few units in the last place, with results in a range."""
    info = np.finfo(precision)
    overflowing = partial(_overflowing, function, float(info.max))
    return Step(overflowing, True, _LIBRARY_ULPS * float(info.eps), float(info.tiny), (low, high))


def exponential(precision: Precision) -> Step:
    return rounded(np.exp, precision, 0.0)


def sigmoid(precision: Precision) -> Step:
    return rounded(_sigmoid, precision, 0.0, 1.0)


def times(factor: float, precision: Precision = np.float64) -> Step:
    return _arithmetic(partial(np.multiply, factor), factor >= 0, precision)


def plus(term: float, precision: Precision = np.float64) -> Step:
    return _arithmetic(partial(np.add, term), True, precision)


def over(divisor: float, precision: Precision = np.float64) -> Step:
    return _arithmetic(partial(_divide, divisor), divisor > 0, precision)


def _arithmetic(function: Callable[[np.ndarray], np.ndarray], rising: bool, precision: Precision) -> Step:
    """In float64 this is the library's own operation, bit for bit."""
    info = np.finfo(precision)
    if precision is np.float64:
        return Step(function, rising)
    return Step(function, rising, 2 * float(info.eps), float(info.tiny))


def _divide(divisor: float, values: np.ndarray) -> np.ndarray:
    return values / divisor


def _sigmoid(margins: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-margins))


def _overflowing(function: Callable[[np.ndarray], np.ndarray], largest: float, values: np.ndarray) -> np.ndarray:
    results = function(values)
    return np.where(np.abs(results) > largest, np.copysign(np.inf, results), results)
