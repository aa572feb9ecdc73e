"""A regressor's default cut-offs."""

from __future__ import annotations

from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from anchorex_plugin.ir.floats import below

_SHARE_MOVED = 0.02


def rounded_quartiles(scores: np.ndarray) -> tuple[float, ...]:
    """Short numbers near the quartiles of some scores. Where many scores are equal there are fewer than three."""
    ordered = np.sort(np.asarray(scores, np.float64))
    # A score at a cut-off is in the upper band, so a cut-off at the lowest one would leave a band empty.
    least = ordered[min(ordered.searchsorted(ordered[0], "right"), len(ordered) - 1)]
    quartiles = np.maximum(np.quantile(ordered, [0.25, 0.5, 0.75]), least)
    short = (_shorten(float(quartile), ordered) for quartile in quartiles)
    return tuple(sorted({int(ordered.searchsorted(cutoff)): cutoff for cutoff in short}.values()))


def _shorten(cutoff: float, ordered: np.ndarray) -> float:
    """The fewest digits, from two up, that move hardly any score to another band, and are no score themselves.

    The band of a score at a cut-off can hang on rounding, and then it has no rule.
    """
    n_below = int(ordered.searchsorted(cutoff))
    # Just under zero there is no short number.
    under = repr(float(below(cutoff) if cutoff or not n_below else ordered[n_below - 1] / 2))
    for digits in range(2, 10):
        for rounding in ROUND_HALF_EVEN, ROUND_FLOOR:
            short = float(Context(digits, rounding).create_decimal(under))
            n_moved, is_score = (
                abs(ordered.searchsorted(short) - n_below),
                np.isclose(ordered, short, 1e-10, 1e-300).any(),
            )
            if n_moved <= _SHARE_MOVED * min(len(ordered), 4 * n_below) and not is_score:
                return short
    return cutoff
