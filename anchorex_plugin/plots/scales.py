"""A feature's values and a condition on it, laid out from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchorex_plugin.export.phrases import counted, value_text
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from anchorex_plugin.plots.canvas import shorten

_MISSING_START, _GAP, _PAD = 0.91, 0.015, 0.03
_MOST_NAMED, _LETTERS_ACROSS = 8, 84


class Scale(NamedTuple):
    places: np.ndarray
    spread: np.ndarray
    """How far each mark may move sideways, so that those of one level do not hide each other."""
    tracks: list[tuple[float, float]]
    """Stretches, each a start and a width."""
    allowed: list[tuple[float, float]]
    ticks: list[tuple[float, str]]


def scale_for(condition: Condition, domain: Domain, values: np.ndarray) -> Scale:
    """`values` is the feature's column of some points, of which the last is the explained row."""
    may_miss = condition.feature in domain.missing
    width = _MISSING_START - _GAP if may_miss else 1.0
    if isinstance(condition, Interval):
        scale = _number_scale(condition, domain, values, width)
    else:
        scale = _level_scale(condition, domain, values, width)
    if not may_miss:
        return scale
    slot, middle, gaps = (_MISSING_START, 1 - _MISSING_START), (1 + _MISSING_START) / 2, np.isnan(values)
    return Scale(
        np.where(gaps, middle, scale.places),
        np.where(gaps, 0.35 * slot[1], scale.spread),
        [*scale.tracks, slot],
        scale.allowed + [slot] * condition.missing,
        [*scale.ticks, (middle, "missing")],
    )


def _number_scale(interval: Interval, domain: Domain, values: np.ndarray, width: float) -> Scale:
    feature = domain[interval.feature]
    if isinstance(feature, Number) and feature.kind == "bool":
        return _slots(["False", "True"], [interval.low <= x <= interval.high for x in (0, 1)], values, width)
    # A far bound would squeeze the references into a corner. It runs off the strip, and the label gives it.
    bounds = [bound for bound in (interval.low, interval.high) if np.isfinite(bound)]
    seen = values[np.isfinite(values)].tolist()
    ends = seen if len(set(seen)) > 1 else [*seen, *bounds] or [0.0]
    low, high = min(ends), max(ends)
    pad = _PAD if ends is seen else 0.3

    warp = _warp(np.array(ends))
    first, last = warp(low), warp(high)

    def place(x: np.ndarray | float) -> np.ndarray:
        share = (warp(x) - first) / (last - first) if first < last else np.sign(x - low) + 0.5
        return width * np.clip(pad + (1 - 2 * pad) * share, 0, 1)

    margin = 0.5 * domain.whole[domain.position[interval.feature]]
    start, stop = float(place(interval.low - margin)), float(place(interval.high + margin))
    ticks = [(float(place(bound)), value_text(bound)) for bound in bounds if low <= bound <= high]
    if len(ticks) == 2 and ticks[1][0] - ticks[0][0] < 0.1:
        ticks = [((start + stop) / 2, " to ".join(dict.fromkeys(text for _, text in ticks)))]
    # Only a value between the ends shows that a scale is not linear.
    inner = [] if warp is _linear else [float(f"{x:.1g}") for x in np.quantile(ends, [0.5, 0.9, 0.99, 0.1])]
    for end in low, high, *(x for x in inner if low < x < high):
        if all(abs(place(end) - x) > 0.12 for x, _ in ticks):
            ticks.append((float(place(end)), f"{end:.0f}" if 1e3 <= abs(end) < 1e7 else f"{end:.3g}"))
    spread = np.minimum(0.3 * np.nan_to_num(place(values + margin) - place(values - margin)), 0.7 * _PAD)
    allowed = [(start, stop - start)] * (interval.low <= interval.high)
    return Scale(place(values), spread, [(0, width)], allowed, ticks)


def _linear(x: np.ndarray | float) -> np.ndarray:
    return np.asarray(x) / 2  # so that no difference overflows


def _warp(values: np.ndarray) -> Callable[[np.ndarray | float], np.ndarray]:
    """Linear, unless that would crowd most values into a corner: then logarithmic away from the median."""
    halves = _linear(values)
    least, low, middle, high, most = np.quantile(halves, [0, 0.05, 0.5, 0.95, 1])
    if high - low >= (most - least) / 4:
        return _linear
    gaps = np.abs(halves - middle)
    unit = np.quantile(gaps[gaps > 0], 0.25)
    return lambda x: np.sign(_linear(x) - middle) * (np.log(np.abs(_linear(x) - middle) + unit) - np.log(unit))


def _level_scale(condition: Levels, domain: Domain, values: np.ndarray, width: float) -> Scale:
    """Allowed levels come first. Of many levels, the row's and the commonest are named, and the others pooled."""
    feature = domain[condition.feature]
    assert not isinstance(feature, Number)
    codes, wanted = np.arange(len(feature.levels)), set(condition.levels)
    is_allowed = np.array([level in wanted for level in feature.levels], bool)
    counts = np.bincount(values[values >= 0].astype(np.intp), minlength=len(codes))
    order = np.lexsort((-counts, codes != values[-1]))
    sides = [order[is_allowed[order]], order[~is_allowed[order]]]
    names: list[str] = []
    allowed, slot_of = [], np.zeros(len(codes))
    for side, other in zip(sides, sides[::-1], strict=True):
        room = max(_MOST_NAMED // 2, _MOST_NAMED - len(other))
        groups = np.split(side, range(1, min(room, len(side)))) if len(side) else []
        for group in groups:
            slot_of[group] = len(names)
            names.append(value_text(feature.levels[group[0]]) if len(group) == 1 else counted(len(group), "other"))
            allowed.append(bool(is_allowed[group[0]]))
    known = values >= 0
    return _slots(names, allowed, np.where(known, slot_of[np.where(known, values, 0).astype(np.intp)], np.nan), width)


def _slots(names: list[str], allowed: list[bool], slots: np.ndarray, width: float) -> Scale:
    step = width / len(names)
    tracks = [(i * step + 0.002, step - 0.004) for i in range(len(names))]
    ticks = [((i + 0.5) * step, shorten(name, int(_LETTERS_ACROSS * step))) for i, name in enumerate(names)]
    shaded = [track for track, is_allowed in zip(tracks, allowed, strict=True) if is_allowed]
    return Scale((slots + 0.5) * step, np.full(len(slots), 0.38 * step), tracks, shaded, ticks)
