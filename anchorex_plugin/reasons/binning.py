"""Features as bins, cut at round numbers, and sets of bins as conditions."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.features import Category, Feature, Number, OneHot

MOST_BINS = 256
_QUANTILES = 64
_SMALL_SPAN = 100
"""Whole numbers that span no more, such as ages, get a cut each."""
_MOST_DIGITS = 15


@dataclass(frozen=True)
class NumberBins:
    """Odd bins hold the cuts themselves and even ones the values between, so both `>=` and `<=` can end at a cut.

    The last bin is for missing values.
    """

    feature: Number
    cuts: np.ndarray
    digits: np.ndarray
    """How many digits each cut has after its first. A final 5 counts as half."""

    @property
    def n_bins(self) -> int:
        return 2 * len(self.cuts) + 2

    def locate(self, values: np.ndarray) -> np.ndarray:
        bins = np.searchsorted(self.cuts, values, "left") + np.searchsorted(self.cuts, values, "right")
        return np.where(np.isnan(values), self.n_bins - 1, bins).astype(np.uint8)

    def condition(self, chosen: np.ndarray, _: Feature) -> Interval:
        inside, missing = np.flatnonzero(chosen[:-1]), bool(chosen[-1])
        if not len(inside):
            return Interval(self.feature.name, np.inf, -np.inf, missing)
        low = self.cuts[inside[0] // 2] if inside[0] % 2 else -np.inf
        high = self.cuts[inside[-1] // 2] if inside[-1] % 2 else np.inf
        return Interval(self.feature.name, float(low), float(high), missing)


@dataclass(frozen=True)
class LevelBins:
    """A bin for each frequent level, then one for all other levels, then one for missing values."""

    feature: Category | OneHot
    codes: np.ndarray

    @property
    def n_bins(self) -> int:
        return len(self.codes) + 2

    def locate(self, values: np.ndarray) -> np.ndarray:
        bins = np.where(np.isin(values, self.codes), np.searchsorted(self.codes, values), self.n_bins - 2)
        return np.where(np.isnan(values), self.n_bins - 1, bins).astype(np.uint8)

    def condition(self, chosen: np.ndarray, feature: Feature) -> Levels:
        """`feature` is the explained row's, which may have a level that no reference has."""
        assert not isinstance(feature, Number)
        binned = {self.feature.levels[int(code)]: chosen[b] for b, code in enumerate(self.codes)}
        return Levels(feature.name, tuple(x for x in feature.levels if binned.get(x, chosen[-2])), bool(chosen[-1]))


Bins = NumberBins | LevelBins


def make_bins(feature: Feature, values: np.ndarray, classes: np.ndarray) -> Bins:
    known = np.isfinite(values)
    distinct, inverse, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if not isinstance(feature, Number):
        return LevelBins(feature, np.sort(distinct[np.argsort(-counts, kind="stable")[: MOST_BINS - 2]]))
    if (distinct == np.floor(distinct)).all() and (distinct[-1:] <= distinct[:1] + _SMALL_SPAN).all():
        ranges = distinct, distinct
    else:
        # Cuts lie thick where rows do, where a rare class's rows do, and in a long tail.
        balanced = np.bincount(inverse, 1 / np.bincount(classes)[classes[known]])
        ranges = _ranges(distinct, (counts / counts.sum() + balanced / balanced.sum() + 1 / len(counts)) / 3)
    digits = dict(sorted(map(_roundest, ranges[0].tolist(), ranges[1].tolist())))
    return NumberBins(feature, np.array(list(digits)), np.array(list(digits.values())))


def _ranges(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Closed ranges that each need a cut: between quantiles, and on both sides of a value that many rows share."""
    middles = values[1:] / 2 + values[:-1] / 2
    below, above = np.r_[values[0], middles], np.r_[middles, values[-1]]
    starts = np.unique(np.r_[0, np.searchsorted(np.cumsum(shares), np.arange(1, _QUANTILES) / _QUANTILES)])
    heavy = np.flatnonzero(shares > 3 / _QUANTILES)
    after = np.minimum(heavy + 1, len(values) - 1)
    lows = np.r_[below[starts], below[heavy], values[heavy], below[after]]
    return lows, np.r_[above[np.r_[starts[1:], len(values)] - 1], values[heavy], above[heavy], values[after]]


def _roundest(low: float, high: float) -> tuple[float, float]:
    """The number in a closed range with the fewest digits, and how many it has after its first."""
    if low <= 0 <= high:
        return 0.0, 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for half_digits in range(2 * _MOST_DIGITS):
        exponent, unit = top - (half_digits + 1) // 2, 5 if half_digits % 2 else 1
        if step := unit * 10.0**exponent:
            cut = float(f"{unit * round((low / 2 + high / 2) / step)}e{exponent}")
            if low <= cut <= high:
                return cut, half_digits / 2
    return low, _MOST_DIGITS
