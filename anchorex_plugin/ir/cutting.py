"""Finding the raw numbers at which splits and bins change sides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.floats import above, below
from anchorex_plugin.ir.intermediates import Binned, Intermediate, Rounded
from anchorex_plugin.ir.probing import Prober, widest_domain, with_range
from anchorex_plugin.ir.source import Source

_ROUNDING = 8
"""Two results of a `Rounded` step that differ by this many epsilons are in their true order."""
_MOST_TRIED = 1 << 12
_TRIED_PER_FEATURE = 1 << 17
_TRIED_IN_ALL = 1 << 21
_TRIED_IF_NEEDED = 1 << 23
"""In all, where cuts are too near to each other to stay undecided, or floats so coarse that real rows would be."""


class Cuts(NamedTuple):
    """Numbers up to `last` are on one side, and those from `first` on the other. Any between may go either way."""

    feature: np.ndarray
    cut: np.ndarray
    last: np.ndarray
    first: np.ndarray


def find_cuts(source: Source, domain: Domain, bounds: Mapping[int, np.ndarray]) -> Cuts:
    """Where each model column of a number crosses its bounds, and where bins end."""
    rounded = [step for step in reversed(source.intermediates) if isinstance(step, Rounded)]
    # A cut just outside a range that the user gave can still leave numbers inside it undecided.
    narrowed = rounded and any(isinstance(feature, Number) and feature.declared for feature in domain.features)
    prober = Prober(source, _without_ranges(source, domain) if narrowed else domain)
    searches = [(prober, {c: own for c, own in bounds.items() if c not in prober.binned})]
    for step in source.intermediates:
        if isinstance(step, Binned):
            searches.append((prober.inside(step), {c: np.arange(n - 1) + 0.5 for c, n in enumerate(step.n_bins)}))
    steps = [(prober.inside(Intermediate(step.inputs, step.feeds)), prober.inside(step)) for step in rounded]
    found = [_cuts(own, wanted, steps) for own, wanted in searches]
    return Cuts(*map(np.concatenate, zip(*found, strict=True)))


def undecided_ranges(cuts: Cuts, domain: Domain, f: int, all_cuts: np.ndarray) -> np.ndarray:
    """The rows `last, first` of a feature's cuts that leave numbers undecided.

    Such a number acts as one of the two cells beside it, provided that nothing else changes among them.
    """
    feature = domain.features[f]
    if not isinstance(feature, Number):
        return np.empty((0, 2))
    own = (above(cuts.last) < cuts.first) & (cuts.last < feature.high) & (cuts.first > feature.low)
    ends = np.column_stack([cuts.last[own], cuts.first[own]])
    ends = ends[_next(ends[:, 0], domain, f, 1) < ends[:, 1]]
    # From the last value on one side to the first on the other, there must be only the range's own start and cut.
    values = np.column_stack([_next(above(ends[:, 0]), domain, f, -1), _next(below(ends[:, 1]), domain, f, 1)])
    others = np.sort(np.concatenate([all_cuts, ends[:, 0], [below(feature.low), feature.high]]))
    if len(crowded := ends[np.diff(others.searchsorted(values))[:, 0] > 2]):
        raise UnsupportedModelError(
            f"The preprocessing of {feature.name!r} rounds too coarsely to tell two cuts near {crowded[0, 0]:g} apart. "
            "If the rows are float32, pass float64."
        )
    return ends


def _without_ranges(source: Source, domain: Domain) -> Domain:
    widest = {feature.name: feature for feature in widest_domain(source, domain.names, domain.form).features}
    features = list(domain.features)
    for i, feature in enumerate(features):
        if isinstance(feature, Number) and feature.declared and isinstance(wide := widest[feature.name], Number):
            features[i] = with_range(replace(feature, low=-np.inf, high=np.inf), wide.low, wide.high)
    return replace(domain, features=tuple(features))


def _cuts(prober: Prober, wanted: Mapping[int, np.ndarray], rounded: list[tuple[Prober, Prober]]) -> Cuts:
    wanted = {c: own for c, own in wanted.items() if prober.is_number[c]}
    columns = np.repeat(np.array(list(wanted), np.intp), [len(own) for own in wanted.values()])
    bounds = np.concatenate([[], *wanted.values()])
    cut = prober.invert(columns, bounds)
    columns, bounds, cut = (part[cut < np.inf] for part in (columns, bounds, cut))
    feature = prober.feature_of[columns]
    sides = []
    for start, way in (cut, -1), (above(cut), 1):
        end = start.copy()
        for before, step in rounded:
            _clear_rounding(before, step, feature, end, way)
        end = np.where(_jumps(prober, columns, bounds, start, end), start, end)
        sides.append(_tighten(prober, columns, bounds, start, end, way))
    return Cuts(feature, cut, *sides)


def _jumps(prober: Prober, columns: np.ndarray, bounds: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether the column lands much further from the bound than rounding can move it, as after a repeated quantile."""
    jumps = start != end
    columns, start, end = columns[jumps], start[jumps], end[jumps]
    near, far = np.split(prober.outputs(np.tile(columns, 2), np.append(start, end)), 2)
    # A later step can round the difference away. Then one over a longer stretch stands in for it.
    for longer in 2**6, 2**12, 2**18:
        further = np.clip(start + longer * (end - start), *prober.domain.limits[:, prober.feature_of[columns]])
        far[near == far] = prober.outputs(columns[near == far], further[near == far])
    jumps[jumps] = (near != far) & (np.abs(near - bounds[jumps]) > _ROUNDING * np.abs(near - far))
    return jumps


def _clear_rounding(before: Prober, step: Prober, feature: np.ndarray, values: np.ndarray, way: int) -> None:
    """Move the values down or up until the step's rounding cannot take any number beyond them back across."""
    domain = step.domain
    epsilon = max(np.finfo(dtype).eps for dtype in (*(domain.form.dtypes or ()), "float64") if "float" in dtype)
    numbers = np.flatnonzero(step.is_number)
    at, own = np.nonzero(feature[:, None] == step.feature_of[numbers])
    if not len(at):
        return
    columns, limit = numbers[own], domain.limits[int(way > 0), feature[at]]
    here, extreme = np.split(step.outputs(np.tile(columns, 2), step.off_sentinels([*values[at], *limit], way)), 2)
    distance = np.minimum(_ROUNDING * float(epsilon) * np.abs(here), np.abs(extreme - here))
    goal = here + np.where(extreme > here, distance, -distance)
    moving = distance > 0
    crossing = step.invert(columns[moving], np.where(extreme > here, below(goal), goal)[moving])
    moved = np.where(crossing < np.inf, above(crossing) if way > 0 else crossing, limit[moving])
    at, columns = at[moving], columns[moving]
    # Numbers that reach the step as one value cannot go different ways.
    passed = np.append(step.off_sentinels(values[at], way), step.off_sentinels(np.nextafter(moved, values[at]), -way))
    differ = np.not_equal(*np.split(before.outputs(np.tile(columns, 2), passed), 2))
    (np.maximum if way > 0 else np.minimum).at(values, at[differ], moved[differ])


def _tighten(
    prober: Prober, columns: np.ndarray, bounds: np.ndarray, start: np.ndarray, end: np.ndarray, way: int
) -> np.ndarray:
    """Where all values from `start` to `end` can be tried, move `end` up to the furthest one on the wrong side."""
    end, is_open, domain = end.copy(), start != end, prober.domain
    features = np.unique(prober.feature_of[columns[is_open]])
    owners, values = [], []
    for f in features.tolist():
        own = np.flatnonzero((prober.feature_of[columns] == f) & is_open)
        first = _next(np.nextafter(start[own], -way * np.inf), domain, f, way)
        beyond = _next(end[own], domain, f, way)
        # Floats are closest together at the end that is nearer to zero.
        step = np.minimum(*(np.abs(_next(side, domain, f, -way) - side) for side in (first, beyond)))
        with np.errstate(all="ignore"):
            count = np.maximum(np.ceil(way * (end[own] - first) / step), 0)
        count[(np.sign(first) * np.sign(end[own]) < 0) & (count > 0) & ~domain.whole[f]] = np.inf
        cuts, reach = np.sort(start[prober.feature_of[columns] == f]), 3 * np.abs(end[own] - start[own])
        crowded = cuts.searchsorted(start[own] + reach, "right") - cuts.searchsorted(start[own] - reach) > 1
        usual = min(_TRIED_PER_FEATURE, _TRIED_IN_ALL // len(features))
        budget = np.where(crowded | (step > 4 * np.spacing(np.abs(first))), _TRIED_IF_NEEDED // len(features), usual)
        order = np.lexsort((count, ~crowded))
        order = order[count[order] <= _MOST_TRIED]
        order = order[np.cumsum(count[order]) <= budget[order]]
        end[own[order]] = start[own[order]]
        each = np.repeat(order, count[order].astype(np.intp))
        nth = np.arange(len(each)) - np.repeat(np.cumsum(count[order]) - count[order], count[order].astype(np.intp))
        owners.append(own[each])
        values.append(first[each] + way * nth * step[each])
    if owners:
        at, tried = np.concatenate(owners), np.concatenate(values)
        asked = np.append(at, np.arange(len(start)))
        under = prober.outputs(columns[asked], prober.off_sentinels(np.append(tried, start), way)) <= bounds[asked]
        strays = np.flatnonzero(under[: len(at)] != under[len(at) :][at])
        for f in np.unique(feature := prober.feature_of[columns[at[strays]]]).tolist():
            own = strays[feature == f]
            (np.maximum if way > 0 else np.minimum).at(end, at[own], _next(tried[own], domain, f, way))
    return end


def _next(values: np.ndarray, domain: Domain, f: int, way: int) -> np.ndarray:
    """The nearest numbers below or above the values that feature `f` can hold."""
    if domain.whole[f]:
        return way * (np.floor(way * values) + 1)
    dtype = np.dtype(domain.form.dtypes[domain.features[f].columns[0]] if domain.form.dtypes else float)
    with np.errstate(over="ignore"):
        near = values.astype(dtype)
        return np.where(way * near > way * values, near, np.nextafter(near, dtype.type(way * np.inf))).astype(float)
