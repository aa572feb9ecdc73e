"""The changes that a contrast may make: `only` and `allow`, read against a domain."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from pandas.api.types import is_hashable, is_list_like

from anchorex_plugin.engine.questions import features_named
from anchorex_plugin.export.phrases import value_text
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category, Feature, Number
from anchorex_plugin.ir.floats import inward
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.reading import plain, read_range

_DIRECTIONS = {"up": 1, "down": -1}


class Allowance:
    """A feature may always keep its value. `allow` limits the values that it may change to."""

    def __init__(self, grid: Grid, only: Any, allow: Any) -> None:
        if not (allow is None or isinstance(allow, Mapping)):
            raise InputError(f"allow must map features to 'up', 'down', a range or a set of levels, not {allow!r}.")
        domain = grid.domain
        self.features = np.repeat(np.arange(len(grid.n_cells)), grid.n_cells)
        self.lows, self.highs = np.concatenate([[], *grid.lows]), np.concatenate([[], *grid.highs])
        self.allowed = np.ones(len(self.features), bool)
        """These four go by cell, feature after feature. The ends are those of its allowed values."""
        self.directions = np.zeros(len(grid.n_cells))
        self.only: tuple[Hashable, ...] | None = None
        self.words: dict[Hashable, str] = {}
        if only is not None:
            features = _features(only, domain, "only")
            self.allowed = np.isin(self.features, features)
            self.only = tuple(domain.features[f].name for f in features)
        for key, wanted in (allow or {}).items():
            for f in _features([key], domain, "allow"):
                feature = domain.features[f]
                if feature.name != domain.name_for(plain(key)):
                    raise InputError(f"{key!r} is one column of {feature.name!r}, so allow levels of that instead.")
                if isinstance(feature, Number) and isinstance(wanted, str) and wanted in _DIRECTIONS:
                    self.directions[f], self.words[feature.name] = _DIRECTIONS[wanted], wanted
                else:
                    self._limit(self.features == f, _read_limit(feature, wanted), domain)
        if dtypes := domain.form.dtypes:
            for f in np.flatnonzero(~domain.whole).tolist():
                self._keep_to_dtype(self.features == f, np.dtype(dtypes[domain.features[f].columns[0]]))

    def _keep_to_dtype(self, own: np.ndarray, dtype: np.dtype) -> None:
        """A changed row has the dtypes of the explained one, in which a narrow cell may hold no value."""
        if dtype.kind == "f":
            self.lows[own], self.highs[own] = inward(self.lows[own], self.highs[own], dtype)
            self.allowed[own] &= ~(self.lows[own] > self.highs[own])

    def _limit(self, own: np.ndarray, limit: Condition, domain: Domain) -> None:
        if isinstance(limit, Interval):
            whole = domain.whole[domain.position[limit.feature]]
            self.lows[own] = np.maximum(self.lows[own], np.ceil(limit.low) if whole else limit.low)
            self.highs[own] = np.minimum(self.highs[own], np.floor(limit.high) if whole else limit.high)
            self.allowed[own] &= self.lows[own] <= self.highs[own]
        else:
            self.allowed[own] &= domain.holds(limit, self.lows[own])
        self.words[limit.feature] = _in_words(limit)

    def cells(self, point: np.ndarray) -> np.ndarray:
        """Which cells a row may move to. A missing value lies neither up nor down from anything."""
        if not self.directions.any():
            return self.allowed
        direction, value = self.directions[self.features], point[self.features]
        return self.allowed & np.select([direction > 0, direction < 0], [self.lows > value, self.highs < value], True)


def _features(names: Any, domain: Domain, option: str) -> tuple[int, ...]:
    known = {*domain.names, *domain.position}
    for name in names if is_list_like(names) else [names]:
        if not is_hashable(name) or domain.name_for(plain(name)) not in known:
            raise InputError(f"{option} names {name!r}, but the features are {list(domain.position)}.")
    return features_named(names, domain)


def _read_limit(feature: Feature, wanted: Any) -> Condition:
    name, values = feature.name, [plain(x) for x in (wanted if is_list_like(wanted) else [wanted])]
    if not isinstance(feature, Number):
        missing = [x for x in values if isinstance(feature, Category) and is_hashable(x) and feature.is_missing(x)]
        if unknown := [x for x in values if x not in missing and x not in feature.levels]:
            raise InputError(f"{name!r} has no level {unknown[0]!r} to allow. Its levels are {list(feature.levels)}.")
        return Levels(name, tuple(level for level in feature.levels if level in values), bool(missing))
    if feature.kind == "bool" and values and all(is_hashable(x) and x in {0, 1} for x in values):
        return Interval(name, float(min(values)), float(max(values)))
    if not is_list_like(wanted, allow_sets=False):
        raise InputError(f"{name!r} is a number, so allow it 'up', 'down' or a range (low, high), not {wanted!r}.")
    limit = read_range(name, values)
    if limit.low > limit.high:
        raise InputError(f"The range allowed for {name!r} is empty: {wanted!r}.")
    return limit


def _in_words(limit: Condition) -> str:
    if isinstance(limit, Levels):
        return " or ".join(map(value_text, [*limit.levels, *[np.nan] * limit.missing])) or "as it is"
    low, high = value_text(limit.low), value_text(limit.high)
    if limit.low == -np.inf:
        return "any number" if limit.high == np.inf else f"at most {high}"
    return f"at least {low}" if limit.high == np.inf else low if low == high else f"{low} to {high}"
