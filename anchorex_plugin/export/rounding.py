"""Short numbers for printing, rounded so that a printed rule is still true."""

from __future__ import annotations

import math
from dataclasses import replace
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np

from anchorex_plugin.ir.conditions import Condition, Interval

DIGITS = 4
_ALMOST_ZERO = 1e-30
"""Libraries put a split at zero just beside it: LightGBM at 1e-35, a float32 cast at 7e-46."""
_PLAIN_UNDER = 1e9
"""Below this, 123457 is as short as 123500."""


def decimals_of(column: np.ndarray) -> int | None:
    """The decimals to which a column's values are written, if they are few. A float32 counts as it prints."""
    values = column[np.isfinite(column)]
    if not len(values) or values.min() == values.max():
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = values.astype(np.float32)
        return next((n for n in range(DIGITS + 2) if (values.round(n).astype(np.float32) == narrow).all()), None)


def round_inward(interval: Interval, held: np.ndarray, decimals: int | None = None) -> Interval:
    """An interval within this one that still holds the values `held`. Its bounds are short, at best of `decimals`."""
    held = held[~np.isnan(held)]
    if interval.low > interval.high:
        return interval
    low = _round_up(interval.low, held.min(initial=interval.high).item(), decimals)
    high = -_round_up(-interval.high, -held.max(initial=low).item(), decimals)
    return replace(interval, low=low + 0.0, high=high + 0.0)


def holding(short: Condition, exact: Condition, value: float) -> Condition:
    """A rounded condition, with more digits where it would otherwise lose one more value."""
    if isinstance(short, Interval) and isinstance(exact, Interval):
        if exact.low <= value < short.low:
            return replace(short, low=_round_up(exact.low, value) + 0.0)
        if exact.high >= value > short.high:
            return replace(short, high=-_round_up(-exact.high, -value) + 0.0)
    return short


def round_outward(low: float, high: float) -> tuple[float, float]:
    """A short range that holds this one, and is wider by at most a fiftieth."""
    slack = (high - low) / 100 or abs(high) / 1e6
    return -_round_up(-low, slack - low) + 0.0, _round_up(high, high + slack) + 0.0


def _round_up(bound: float, limit: float, decimals: int | None = None) -> float:
    """The first number from `bound` up that has few digits and does not pass `limit`."""
    if not math.isfinite(bound):
        return bound
    scale = abs(bound) if abs(bound) > _ALMOST_ZERO else min(abs(limit), 1.0) or 1.0
    coarsest = Decimal(scale).adjusted() - DIGITS + 1
    exact = Decimal(repr(float(bound)))
    first = min(coarsest, 0) if scale < _PLAIN_UNDER else coarsest
    for exponent in range(first if decimals is None else max(first, -decimals), exact.adjusted() - 17, -1):
        short = float(exact.quantize(Decimal(f"1e{exponent}"), ROUND_CEILING, Context(prec=40)))
        if short <= limit and math.isfinite(short):
            return short
    return bound
