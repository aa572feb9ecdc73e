"""Short numbers for printing, rounded so that a printed rule is still true."""

from __future__ import annotations

import math
from dataclasses import replace
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np

from anchorex_plugin.ir.conditions import Interval

DIGITS = 4
_ALMOST_ZERO = 1e-30
"""Libraries put a split at zero just beside it: LightGBM at 1e-35, a float32 cast at 7e-46."""
_PLAIN_UNDER = 1e9
"""Below this, 123457 is as short as 123500."""


def round_inward(interval: Interval, held: np.ndarray) -> Interval:
    """An interval with short bounds that lies within this one and still holds the values `held`."""
    held = held[~np.isnan(held)]
    if interval.low > interval.high or not len(held):
        return interval
    low, high = _round_up(interval.low, held.min().item()), -_round_up(-interval.high, -held.max().item())
    return replace(interval, low=low + 0.0, high=high + 0.0)


def _round_up(bound: float, limit: float) -> float:
    """The first number from `bound` up that has few digits and does not pass `limit`."""
    if not math.isfinite(bound):
        return bound
    scale = abs(bound) if abs(bound) > _ALMOST_ZERO else min(abs(limit), 1.0) or 1.0
    coarsest = Decimal(scale).adjusted() - DIGITS + 1
    exact = Decimal(repr(float(bound)))
    for exponent in range(min(coarsest, 0) if scale < _PLAIN_UNDER else coarsest, exact.adjusted() - 17, -1):
        short = float(exact.quantize(Decimal(f"1e{exponent}"), ROUND_CEILING, Context(prec=40)))
        if short <= limit and math.isfinite(short):
            return short
    return bound
