"""Learning what preprocessing does by running it, never by inverting its formulas."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.features import Category, Feature, Number
from anchorex_plugin.ir.floats import EXACT_INTEGERS, FLOAT32_LIMIT, FLOAT64_MAX, from_rank, to_rank
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.ir.table import Form, Level, Table

_VALUES_PER_CALL = 1 << 22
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
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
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
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            same = under(middle) == start
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        return np.where(low < high, from_rank(low), np.inf)

    def accepts(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether the model takes each of these distinct features at its value. Halves the set on an error."""
        point = self.domain.origin.copy()
        point[features] = values
        try:
            output = self.run(self.domain.decode(point[None]))[0]
        except Exception:  # libraries reject a value with errors of any type
            if len(features) <= 1:
                return np.zeros(len(features), bool)
            halves = zip(np.array_split(features, 2), np.array_split(values, 2), strict=True)
            return np.concatenate([self.accepts(*half) for half in halves])
        # A number that comes out as NaN has overflowed on the way.
        numbers = [i for i, value in zip(features, values, strict=True) if value == value and not self.domain.whole[i]]
        nan_is_bad = np.isin(self.feature_of, numbers) | (not self.source.accepts_missing)
        rejected = (np.abs(output) > self.source.limit) | np.isnan(output) & nan_is_bad
        return ~np.isin(features, self.feature_of[rejected])


def widest_domain(source: Source, names: Sequence[Hashable] | None = None, form: Form | None = None) -> Domain:
    """All that the model accepts, with the levels that it knows."""
    form = form if form and source.quirks.form_matters else Form()
    known = source.names if names is None else tuple(names)
    names = known or tuple(f"x{j}" for j in range(len(source.inputs)))
    features = [_typed_feature(names[j], j, raw, form) for j, raw in enumerate(source.inputs) if raw.kind != "ignored"]
    domain = Domain(names, tuple(features), named=known is not None, quirks=source.quirks, form=form)
    prober = Prober(source, domain)
    try:
        prober.run(domain.decode(domain.origin[None]))
    except Exception as error:
        raise UnsupportedModelError(f"The model's preprocessing rejects {form} input: {error}") from error

    # A Boolean input is a proposition, and so never missing.
    nullable = np.array([i for i, f in enumerate(features) if source.inputs[f.columns[0]].kind != "bool"], np.intp)
    missing = frozenset(features[i].name for i in nullable[prober.accepts(nullable, np.full(len(nullable), np.nan))])
    magnitudes = _accepted_magnitudes(prober).tolist()
    for i, feature in enumerate(features):
        if isinstance(feature, Number):
            features[i] = replace(feature, low=max(feature.low, -magnitudes[i]), high=min(feature.high, magnitudes[i]))
        elif isinstance(feature, Category):
            alike = None not in feature.levels and _none_acts_as_nan(source, domain, i)
            features[i] = replace(feature, none_is_missing=alike)
    return replace(domain, features=tuple(features), missing=missing)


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
        with warnings.catch_warnings(action="ignore"):
            source.predict(wider.decode(points))
    except Exception:  # as in `Prober.accepts`
        return False
    return not source.inputs[domain.features[i].columns[0]].closed


def _typed_feature(name: Hashable, column: int, raw: Input, form: Form) -> Feature:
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
        pending = pending[~(prober.accepts(pending, low) & prober.accepts(pending, high))]
    if len(pending):
        raise UnsupportedModelError(f"The preprocessing of {features[pending[0]].name!r} overflows on small numbers.")
    return magnitudes


def _none_acts_as_nan(source: Source, domain: Domain, i: int) -> bool:
    wider = with_level(domain, i, None)
    prober, outputs = Prober(source, wider), []
    for value in np.nan, wider.limits[1, i]:
        point = wider.origin.copy()
        point[i] = value
        try:
            outputs.append(prober.run(wider.decode(point[None])))
        except Exception:  # as in `Prober.accepts`
            return False
    return np.array_equal(outputs[0], outputs[1], equal_nan=True)


def _ranks_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Number the distinct values of each group from 0."""
    first, number = distinct_rows((groups, to_rank(values)))
    return number - np.searchsorted(groups[first], groups)
