"""Learning what preprocessing does by running it, never by inverting its formulas."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.features import Category, Feature, Number
from anchorex_plugin.ir.floats import EXACT_INTEGERS, FLOAT32_LIMIT, FLOAT64_MAX, from_rank, to_rank
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.ir.table import InputFormat, Level, Table

_VALUES_PER_CALL = 1 << 22
_PARTS_AFTER_ERROR = 8
"""A step that rejects a value mostly does so in all of its columns, and halving would then take twice the calls."""
_MAGNITUDES = (np.inf, FLOAT64_MAX, FLOAT32_LIMIT, 1e30, 1e20, 1e10, 2.0**31 - 1, 6e4, 1e2)


class Prober:
    """Runs a source's transform on points of a domain."""

    def __init__(self, source: Source, domain: Domain) -> None:
        self.source, self.domain = source, domain
        feature_of_raw = np.full(len(source.inputs), -1)
        for i, feature in enumerate(domain.features):
            feature_of_raw[list(feature.columns)] = i
        self.feature_of = feature_of_raw if source.feeds is None else feature_of_raw[list(source.feeds)]
        """The feature behind each model column."""

    def run(self, table: Table) -> np.ndarray:
        """The model columns of some rows."""
        with quietly(self.source):
            transform = self.source.transform or Table.to_numpy
            return np.asarray(transform(table), np.float64)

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
        sentinels = to_rank(np.array([value for raw in self.source.inputs for value in raw.sentinels]))

        def under(ranks: np.ndarray, direction: int = 1) -> np.ndarray:
            return self.outputs(columns, from_rank(ranks + direction * np.isin(ranks, sentinels))) <= bounds

        start = under(low)
        high = np.where(start == under(high, -1), low, high)
        # For a column that passes through unchanged, the bound and the number after it settle the matter.
        guesses = iter((to_rank(bounds), to_rank(bounds) + 1))
        while (low + 1 < high).any():
            guess = next(guesses, low)
            middle = np.where((low < guess) & (guess < high), guess, (low >> 1) + (high >> 1) + (low & high & 1))
            same = under(middle) == start
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        return np.where(low < high, from_rank(low), np.inf)

    def accepts(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether the model takes each of these distinct features at its value."""
        return self.judge(features, values, *self.try_values(features, values))

    def judge(self, features: np.ndarray, values: np.ndarray, output: np.ndarray, ran: np.ndarray) -> np.ndarray:
        """`accepts`, from what `try_values` has returned."""
        # A number that comes out as NaN has overflowed on the way.
        numbers = features[~np.isnan(values) & ~self.domain.whole[features]]
        nan_is_bad = np.isin(self.feature_of, numbers) | (not self.source.accepts_missing)
        rejected = (np.abs(output) > self.source.limit) | np.isnan(output) & nan_is_bad
        return ran & ~np.isin(features, self.feature_of[rejected])

    def try_values(self, features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model columns with distinct features at these values, and which of the features raised no error."""
        output, ran = np.zeros(len(self.feature_of)), np.zeros(len(features), bool)
        pending = [np.arange(len(features))] if len(features) else []
        while pending:
            part, point = pending.pop(), self.domain.origin.copy()
            point[features[part]] = values[part]
            own = np.isin(self.feature_of, features[part])
            try:
                output[own], ran[part] = self.run(self.domain.decode(point[None]))[0, own], True
            except Exception:  # libraries reject a value with errors of any type
                pending += np.array_split(part, min(len(part), _PARTS_AFTER_ERROR)) if len(part) > 1 else []
        return output, ran


def widest_domain(source: Source, names: Sequence[Hashable] | None = None, form: InputFormat | None = None) -> Domain:
    """All that the model accepts, with the levels that it knows."""
    domain = declared_domain(source, names, form)
    prober, features = Prober(source, domain), list(domain.features)
    # A Boolean input is a proposition, and so never missing.
    nullable = np.array([i for i, f in enumerate(features) if source.inputs[f.columns[0]].kind != "bool"], np.intp)
    gaps = np.full(len(nullable), np.nan)
    output, ran = prober.try_values(nullable, gaps)
    missing = nullable[prober.judge(nullable, gaps, output, ran)].tolist()
    magnitudes, alike = _accepted_magnitudes(prober).tolist(), _treating_none_as_nan(prober, nullable[ran].tolist())
    for i, feature in enumerate(features):
        if isinstance(feature, Number):
            features[i] = replace(feature, low=max(feature.low, -magnitudes[i]), high=min(feature.high, magnitudes[i]))
        elif isinstance(feature, Category):
            features[i] = replace(feature, none_is_missing=i in alike)
    return replace(domain, features=tuple(features), missing=frozenset(features[i].name for i in missing))


def declared_domain(source: Source, names: Sequence[Hashable] | None = None, form: InputFormat | None = None) -> Domain:
    """The types and levels that the source declares, before probing for ranges and missing values."""
    form = form if form and source.quirks.form_matters else InputFormat()
    known = source.names if names is None else tuple(names)
    names = known or tuple(f"x{j}" for j in range(len(source.inputs)))
    features = [_typed_feature(names[j], j, raw, form) for j, raw in enumerate(source.inputs) if raw.kind != "ignored"]
    domain = Domain(names, tuple(features), named=known is not None, quirks=source.quirks, form=form)
    try:
        Prober(source, domain).run(domain.decode(domain.origin[None]))
    except Exception as error:
        raise UnsupportedModelError(f"The model's preprocessing rejects {form} input: {error}") from error
    return domain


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


def _accepted_magnitudes(prober: Prober) -> np.ndarray:
    features = prober.domain.features
    magnitudes = np.full(len(features), prober.source.limit)
    if prober.source.transform is None:
        return magnitudes
    pending = np.array([i for i, feature in enumerate(features) if isinstance(feature, Number)], np.intp)
    for magnitude in _MAGNITUDES:
        if not len(pending):
            break
        magnitudes[pending] = magnitude
        low, high = np.clip(prober.domain.limits[:, pending], -magnitude, magnitude)
        accepted = prober.accepts(pending, low)
        accepted[accepted] = prober.accepts(pending[accepted], high[accepted])
        pending = pending[~accepted]
    if len(pending):
        raise UnsupportedModelError(f"The preprocessing of {features[pending[0]].name!r} overflows on small numbers.")
    return magnitudes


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
