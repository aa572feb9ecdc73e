"""Exact float64 forms of the comparisons that libraries make."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

FLOAT64_MAX = float(np.finfo(np.float64).max)
EXACT_INTEGERS = 2.0**53


def below(value: ArrayLike) -> np.ndarray:
    """The float64 just under `value`: `x < value` is `x <= below(value)`."""
    with np.errstate(over="ignore"):
        return np.nextafter(np.asarray(value, np.float64), -np.inf)


def above(value: ArrayLike) -> np.ndarray:
    """The float64 just over `value`."""
    return -below(-np.asarray(value, np.float64)) + 0.0


def inward(low: ArrayLike, high: ArrayLike, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last value of a float dtype in closed ranges. They cross where a range holds none."""
    low, high = np.asarray(low, np.float64), np.asarray(high, np.float64)
    with np.errstate(over="ignore"):
        first, last = low.astype(dtype), high.astype(dtype)
        first = np.where(first < low, np.nextafter(first, dtype.type(np.inf)), first)
        return first, np.where(last > high, np.nextafter(last, dtype.type(-np.inf)), last)


def through_float32(threshold: ArrayLike) -> np.ndarray:
    """The largest float64 `x` for which `float32(x) <= threshold`."""
    threshold = np.asarray(threshold, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        last = threshold.astype(np.float32)
        last = np.where(last > threshold, np.nextafter(last, np.float32(-np.inf)), last)
        # Rounding treats an infinity as the next power of two.
        ends = np.clip(np.array([last, np.nextafter(last, np.float32(np.inf))], np.float64), -(2.0**128), 2.0**128)
        middle = ends.mean(axis=0)
        cut = np.where(middle.astype(np.float32) <= last, middle, below(middle))
    return np.where(threshold == np.inf, np.inf, cut)


FLOAT32_LIMIT = float(through_float32(FLOAT64_MAX))
"""The largest float64 that stays finite as a float32."""


def to_rank(values: np.ndarray) -> np.ndarray:
    """Number the float64s in order, so that they can be bisected."""
    bits = np.ascontiguousarray(values, np.float64).view(np.int64)
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


def from_rank(ranks: np.ndarray) -> np.ndarray:
    """Undo `to_rank`."""
    return np.where(ranks < 0, np.iinfo(np.int64).min - ranks, ranks).view(np.float64)
