"""How far a contrast moves a row, and the nearest value of a cell."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from anchorex_plugin.export.rounding import round_inward
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.floats import FLOAT64_MAX
from anchorex_plugin.ir.grid import Grid

_FARTHEST = 1e300
"""In standard deviations, so that no sum overflows."""
_NEGLIGIBLE, _MOST_FOR_FLOAT32 = 1e-9, 1e-4
"""In standard deviations: what a value may overshoot in order to be short, and in order to survive a cast."""


class Distance:
    """A number counts for its move over its scale. A level, a truth value or a change to or from missing counts 1.

    A scale is the standard deviation in the references. Where they have none, it is that of the cuts, or else 1.
    """

    def __init__(self, grid: Grid, references: np.ndarray) -> None:
        self.grid, features = grid, grid.domain.features
        self.measured = np.array([isinstance(x, Number) and x.kind != "bool" for x in features], bool)
        self.scales, self.middles = np.ones(len(features)), np.zeros(len(features))
        """A missing number is filled in as near to its middle as will do."""
        for f in np.flatnonzero(self.measured):
            for values in grid.highs[f][: grid.n_ordered[f] - 1], references[:, f]:
                if len(values := values[np.isfinite(values)]):
                    self.middles[f] = np.quantile(values, 0.5, method="lower")
                    if values.min() < values.max():
                        largest = np.abs(values).max()  # squares would overflow
                        self.scales[f] = (values / largest).std() * largest or 1
        self.middles = np.where(grid.domain.whole, np.floor(self.middles), self.middles)

    def of(self, features: np.ndarray, values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """From each value to a range of its feature."""
        with np.errstate(all="ignore"):
            moves = np.minimum(np.abs(np.clip(values, lows, highs) - values) / self.scales[features], _FARTHEST)
        return np.where(self.measured[features] & ~np.isnan(moves), moves, 1)

    def nearest(self, f: int, value: float, low: float, high: float) -> float:
        """The value from `low` to `high` that is nearest to another, with no more digits than that takes."""
        value = self.middles[f].item() if np.isnan(value) else value
        if not (value < low or value > high):
            return np.nan if np.isnan(low) else value
        if self.grid.domain.whole[f]:
            return min(max(value, low), high)
        scale = self.scales.item(f)
        return (-_first_value(-high, -low, scale) if value > high else _first_value(low, high, scale)) + 0.0


@lru_cache(1 << 14)
def _first_value(low: float, high: float, scale: float) -> float:
    """At the low end of a range: by choice a short number, and one that a cast to float32 leaves in the range."""
    high = min(high, FLOAT64_MAX)
    if 0 < low < _NEGLIGIBLE * scale:  # a split at zero
        return min(max(float(f"1e{np.log10(_NEGLIGIBLE * scale):.0f}"), low), high)
    near = round_inward(Interval(None, low, high), np.array([min(low + _NEGLIGIBLE * scale, high)])).low
    with np.errstate(over="ignore"):
        single, limit = np.float32(low), min(low + _MOST_FOR_FLOAT32 * scale, high)
        first = single if float(single) >= low else np.nextafter(single, np.float32(np.inf))
        values = near, float(str(first)), float(first)
        safe = [x for x in values if low <= x <= limit and low <= float(np.float32(x)) <= high]
    return min(safe, key=lambda x: (float(f"{x:.6g}") != x, x), default=near)
