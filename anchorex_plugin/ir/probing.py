"""Learning what preprocessing does by running it, never by inverting its formulas."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.features import Category, Feature, Number
from anchorex_plugin.ir.floats import EXACT_INTEGERS, FLOAT32_LIMIT, FLOAT64_MAX, above, below, from_rank, to_rank
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.intermediates import Binned, Bounded, Intermediate
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.ir.table import InputFormat, Level, Table

_VALUES_PER_CALL = 1 << 22
_CHEAP_ROWS = 512
"""A transform takes little longer for this many rows than for one."""
_PARTS_AFTER_ERROR = 8
"""A step that rejects a value mostly does so in all of its columns, and halving would then take twice the calls."""
_MAGNITUDES = (np.inf, FLOAT64_MAX, FLOAT32_LIMIT, 1e30, 1e20, 1e10, 2.0**31 - 1, 1e7, 6e4, 1e3, 1e2, 30, 10, 1, 0.1)


class Prober:
    """Runs a source's transform on points of a domain."""

    def __init__(self, source: Source, domain: Domain) -> None:
        self.source, self.domain, self._caller = source, domain, source
        feature_of_raw = np.full(len(source.inputs), -1)
        for i, feature in enumerate(domain.features):
            feature_of_raw[list(feature.columns)] = i
        self.feature_of = feature_of_raw if source.feeds is None else feature_of_raw[list(source.feeds)]
        """The feature behind each model column."""
        self.is_number = np.array([*(isinstance(f, Number) for f in domain.features), False])[self.feature_of]
        self.binned = {c for step in source.intermediates if isinstance(step, Binned) for c in step.model_columns}
        """The model columns that are constant within bins, and need not be monotone."""
        self._sentinels = [value for raw in source.inputs for value in raw.sentinels]

    def inside(self, step: Intermediate) -> Prober:
        """A prober whose model columns are values inside the transform."""
        part = replace(self.source, transform=step.run, feeds=step.feeds, intermediates=(), limit=np.inf)
        prober = Prober(replace(part, accepts_missing=True), self.domain)
        prober._caller = self._caller
        return prober

    def run(self, table: Table) -> np.ndarray:
        """The model columns of some rows."""
        with quietly(self._caller):
            transform = self.source.transform or Table.to_numpy
            return np.asarray(transform(table), np.float64)

    def off_sentinels(self, values: ArrayLike, way: int) -> np.ndarray:
        """The values, with the float below or above in place of each sentinel."""
        return from_rank(to_rank(np.asarray(values)) + way * np.isin(values, self._sentinels))

    def outputs(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What `columns[i]` holds when its feature is `values[i]`. Probes of different features share rows."""
        features = self.feature_of[columns]
        rows = _ranks_within(features, values)
        result = np.empty(len(columns))
        step = max(1, _VALUES_PER_CALL // max(len(self.feature_of), len(self.domain.names)))
        for start in range(0, rows.max(initial=-1) + 1, step):
            part = np.flatnonzero((rows >= start) & (rows < start + step))
            points = np.tile(self.domain.origin, (rows[part].max() - start + 1, 1))
            points[rows[part] - start, features[part]] = values[part]
            result[part] = self.run(self.domain.decode(points))[rows[part] - start, columns[part]]
        return result

    def invert(self, columns: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """For each monotone column, the last raw number before its value crosses the bound, if it does."""
        if self.source.transform is None:
            return bounds
        low, high = (to_rank(end[self.feature_of[columns]]) for end in self.domain.limits)

        def under(at: np.ndarray, ranks: np.ndarray, way: int = 1) -> np.ndarray:
            values = self.off_sentinels(from_rank(ranks.ravel()), way)
            return self.outputs(np.resize(columns[at], ranks.size), values).reshape(ranks.shape) <= bounds[at]

        every = np.arange(len(columns))
        start = under(every, low)
        high = np.where(start == under(every, high, -1), low, high)
        # For a column that passes through unchanged, the bound and the number after it settle the matter.
        tried = np.clip(to_rank(bounds) + np.arange(2)[:, None], low, np.maximum(low, high - 1))[:, low + 1 < high]
        while len(at := np.flatnonzero(low + 1 < high)):
            n_same = np.logical_and.accumulate(under(at, tried) == start[at]).sum(axis=0)
            ranks, own = np.vstack([low[at], tried, high[at]]), np.arange(len(at))
            low[at], high[at] = ranks[n_same, own], ranks[n_same + 1, own]
            at = at[low[at] + 1 < high[at]]
            parts = min(64, 2 + _CHEAP_ROWS // np.bincount(self.feature_of[columns[at]], minlength=1).max(initial=1))
            width = (high[at] - low[at]).view(np.uint64)  # it may not fit an int64
            steps = np.arange(1, parts, dtype=np.uint64)[:, None] * np.maximum(width // np.uint64(parts), 1)
            tried = low[at] + np.minimum(steps, width - 1).view(np.int64)
        return np.where(low < high, from_rank(low), np.inf)

    def accepts(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether the model takes each of these distinct features at its value."""
        return self.judge(features, values, *self.try_values(features, values))

    def judge(self, features: np.ndarray, values: np.ndarray, output: np.ndarray, ran: np.ndarray) -> np.ndarray:
        """`accepts`, from what `try_values` has returned."""
        # A number that comes out as NaN has overflowed on the way.
        numbers = features[~np.isnan(values) & ~self.domain.whole[features]]
        nan_is_bad = np.isin(self.feature_of, numbers)
        nan_is_bad[list(self.binned)] = False
        nan_is_bad |= not self.source.accepts_missing
        rejected = (np.abs(output) > self.source.limit) | np.isnan(output) & nan_is_bad
        return ran & ~np.isin(features, self.feature_of[rejected])

    def try_values(self, features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model columns with distinct features at these values, and which of the features raised no error."""
        output, ran = np.zeros(len(self.feature_of)), np.zeros(len(features), bool)
        pending = [np.arange(len(features))] if len(features) else []
        groups = self._groups(features, values)
        while pending:
            part, point = pending.pop(), self.domain.origin.copy()
            point[features[part]] = values[part]
            own = np.isin(self.feature_of, features[part])
            try:
                output[own], ran[part] = self.run(self.domain.decode(point[None]))[0, own], True
            except Exception:  # libraries reject a value with errors of any type
                if len(kinds := np.unique(groups[part])) > 1:
                    shares = np.array_split(kinds, min(len(kinds), _PARTS_AFTER_ERROR))
                    pending += [part[np.isin(groups[part], share)] for share in shares]
        return output, ran

    def _groups(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Numbers that are equal for features whose values one error rules out together."""
        groups = [self.source.inputs[self.domain.features[f].columns[0]].group for f in features]
        # Whether a finite number overflows depends on its column.
        alone = (np.abs(values) < FLOAT32_LIMIT) & ~self.domain.whole[features]
        alone |= np.array([group is None for group in groups], bool)
        return np.where(alone, -1 - features, [group or 0 for group in groups])


def widest_domain(source: Source, names: Sequence[Hashable] | None = None, form: InputFormat | None = None) -> Domain:
    """All that the model accepts, with the levels that it knows."""
    domain = declared_domain(source, names, form)
    prober, inputs = Prober(source, domain), [source.inputs[feature.columns[0]] for feature in domain.features]
    # A Boolean input is a proposition, and so never missing.
    nullable = np.flatnonzero([raw.kind != "bool" and not raw.complete for raw in inputs])
    gaps = np.full(len(nullable), np.nan)
    output, ran = prober.try_values(nullable, gaps)
    missing = nullable[prober.judge(nullable, gaps, output, ran)].tolist()
    features, alike = _within_magnitudes(prober), _treating_none_as_nan(prober, nullable[ran].tolist())
    for i, feature in enumerate(features):
        if isinstance(feature, Category):
            features[i] = replace(
                feature, none_is_missing=i in alike or (inputs[i].complete and None not in feature.levels)
            )
    return replace(domain, features=tuple(features), missing=frozenset(features[i].name for i in missing))


def declared_domain(source: Source, names: Sequence[Hashable] | None = None, form: InputFormat | None = None) -> Domain:
    """The types, levels and ranges that the source declares, before probing for overflow and missing values."""
    domain = bounded_domain(source, names, form)
    _expect_running(Prober(source, domain))
    return domain


def bounded_domain(source: Source, names: Sequence[Hashable] | None = None, form: InputFormat | None = None) -> Domain:
    """As `declared_domain`, for a source that may still lack its transform."""
    form = form if form and source.quirks.form_matters else InputFormat()
    known = source.names if names is None else tuple(names)
    names = known or tuple(f"x{j}" for j in range(len(source.inputs)))
    features = [_typed_feature(names[j], j, raw, form) for j, raw in enumerate(source.inputs) if raw.kind != "ignored"]
    domain = Domain(names, tuple(features), named=known is not None, quirks=source.quirks, form=form)
    for step in source.intermediates:
        _expect_running(prober := Prober(source, domain).inside(step))
        domain = _within_bounds(prober, step) if isinstance(step, Bounded) else domain
    return domain


def _expect_running(prober: Prober) -> None:
    domain = prober.domain
    try:
        prober.run(domain.decode(domain.origin[None]))
    except UnsupportedModelError:
        raise
    except Exception as error:
        raise UnsupportedModelError(f"The model's preprocessing rejects {domain.form} input: {error}") from error


def rejected_bin(which: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"The model rejects a bin {which}, probably one that no training row fell into, and a rule cannot leave a hole "
        "in a range. Let the encoder after the bins take unknown values, or use fewer bins."
    )


def with_range(feature: Number, low: float, high: float) -> Number:
    """The feature with only its values from `low` to `high`."""
    if feature.kind != "real":
        low, high = max(np.ceil(low), -EXACT_INTEGERS), min(np.floor(high), EXACT_INTEGERS)
    return replace(feature, low=max(feature.low, float(low)), high=min(feature.high, float(high)))


def with_level(domain: Domain, i: int, *levels: Level) -> Domain:
    """The domain in which category `i` has more levels."""
    feature = domain.features[i]
    assert isinstance(feature, Category)
    wider = replace(feature, levels=(*feature.levels, *levels))
    return replace(domain, features=(*domain.features[:i], wider, *domain.features[i + 1 :]))


def accepts_levels(source: Source, domain: Domain, i: int, levels: Sequence[Level]) -> bool:
    """Whether the model takes levels of category `i` that it does not know."""
    wider = with_level(domain, i, *levels)
    points = np.tile(wider.origin, (len(levels), 1))
    points[:, i] = wider.limits[1, i] - np.arange(len(levels))
    try:
        with quietly(source):
            source.predict(wider.decode(points))
    except Exception:  # as in `Prober.try_values`
        return False
    return not source.inputs[domain.features[i].columns[0]].closed


def _typed_feature(name: Hashable, column: int, raw: Input, form: InputFormat) -> Feature:
    if raw.kind == "category":
        return Category(name, column, raw.levels)
    dtype = np.dtype(form.dtypes[column] if form.dtypes else float)
    if raw.kind == "bool" or dtype.kind == "b":
        return Number(name, column, "bool", 0.0, 1.0)
    if dtype.kind in "iu":
        info = np.iinfo(dtype.name)
        return Number(name, column, "integer", max(float(info.min), -EXACT_INTEGERS), min(info.max, EXACT_INTEGERS))
    if raw.kind == "integer":
        return Number(name, column, "integer", -EXACT_INTEGERS, EXACT_INTEGERS)
    return Number(name, column)


def _within_magnitudes(prober: Prober) -> list[Feature]:
    """The domain's features, without the numbers that are rejected or overflow."""
    domain = prober.domain
    ends = np.clip(domain.limits, -prober.source.limit, prober.source.limit)
    for side in (0, 1) if prober.source.transform else ():
        pending = np.flatnonzero([isinstance(feature, Number) for feature in domain.features])
        for magnitude in _MAGNITUDES:
            if not len(pending):
                break
            ends[side, pending] = np.clip(magnitude if side else -magnitude, *domain.limits[:, pending])
            pending = pending[~prober.accepts(pending, ends[side, pending])]
        if len(pending):
            name = domain.features[pending[0]].name
            if pending[0] in prober.feature_of[list(prober.binned)]:
                raise rejected_bin(f"of {name!r}")
            raise UnsupportedModelError(f"The preprocessing of {name!r} overflows on small numbers.")
    return [with_range(f, *own) if isinstance(f, Number) else f for f, own in zip(domain.features, ends.T, strict=True)]


def _within_bounds(prober: Prober, step: Bounded) -> Domain:
    """The domain of the numbers that reach a step inside its range."""
    features = _within_magnitudes(prober)
    prober = Prober(prober.source, replace(prober.domain, features=tuple(features)))
    columns = np.flatnonzero(prober.is_number)
    own, low, high = prober.feature_of[columns], np.array(step.low)[columns], np.array(step.high)[columns]
    cuts = prober.invert(np.tile(columns, 2), np.append(below(low), high)).reshape(2, -1)
    # The numbers in range are a run, which starts and ends at a limit or beside a cut.
    ends = np.clip(np.vstack([prober.domain.limits[:, own], cuts, above(cuts)]), *prober.domain.limits[:, own])
    values = prober.outputs(np.tile(columns, 6), prober.off_sentinels(ends.ravel(), 1)).reshape(ends.shape)
    for f, candidates, inside in zip(own, ends.T, ((values >= low) & (values <= high)).T, strict=True):
        feature = features[f]
        assert isinstance(feature, Number)
        features[f] = with_range(feature, candidates[inside].min(), candidates[inside].max())
    return replace(prober.domain, features=tuple(features))


def _treating_none_as_nan(prober: Prober, features: list[int]) -> set[int]:
    domain = prober.domain
    asked = [i for i in features if isinstance(f := domain.features[i], Category) and None not in f.levels]
    wider = Prober(prober.source, reduce(lambda so_far, i: with_level(so_far, i, None), asked, domain))
    categories = np.array(asked, np.intp)
    for_nan, nan_ran = wider.try_values(categories, np.full(len(asked), np.nan))
    for_none, none_ran = wider.try_values(categories, wider.domain.limits[1, categories])
    differs = (for_nan != for_none) & ~(np.isnan(for_nan) & np.isnan(for_none))
    return set(np.setdiff1d(categories[nan_ran & none_ran], wider.feature_of[differs]).tolist())


def _ranks_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Number the distinct values of each group from 0."""
    first, number = distinct_rows((groups, to_rank(values)))
    return number - np.searchsorted(groups[first], groups)
