"""The domains that a model accepts, from the widest to one that fits a container and the references."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import UNKNOWN, Category, Number
from anchorex_plugin.ir.floats import EXACT_INTEGERS
from anchorex_plugin.ir.probing import accepts_levels, widest_domain, with_level
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import InputFormat, Level, Table
from anchorex_plugin.results.rule import References

_MOST_REMEMBERED = 48
_building = threading.RLock()


class Shape(NamedTuple):
    """What a container says about its columns."""

    names: tuple[Hashable, ...] | None
    form: InputFormat = InputFormat()
    kinds: tuple[tuple[int, str], ...] = ()
    categories: tuple[tuple[int, tuple[Level, ...]], ...] = ()


class Domains:
    """Probes the model for domains, and remembers the recent ones along with whatever is built on them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._remembered: OrderedDict[Hashable, Any] = OrderedDict()

    def remember(self, key: Hashable, build: Callable[[], Any]) -> Any:
        with _building:
            if key not in self._remembered:
                self._remembered[key] = build()
            self._remembered.move_to_end(key)
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
            return self._remembered[key]

    def widest(self, names: tuple[Hashable, ...] | None, form: InputFormat) -> Domain:
        return self.remember(("widest", names, form), lambda: widest_domain(self.source, names, form))

    def typed(self, shape: Shape) -> Domain:
        """The widest domain, narrowed by the columns' dtypes."""

        def build() -> Domain:
            domain, kinds, categories = self.widest(shape.names, shape.form), dict(shape.kinds), dict(shape.categories)
            features = list(domain.features)
            for i, feature in enumerate(features):
                if self.source.inputs[feature.columns[0]].kind == "bool":
                    continue
                if isinstance(feature, Number) and feature.column in categories:
                    features[i] = Category(feature.name, feature.column, _as_numbers(categories[feature.column]))
                elif isinstance(feature, Number) and feature.column in kinds and feature.kind != "bool":
                    low, high = (0.0, 1.0) if kinds[feature.column] == "bool" else (-EXACT_INTEGERS, EXACT_INTEGERS)
                    ends = {
                        "low": max(low, float(np.ceil(feature.low))),
                        "high": min(high, float(np.floor(feature.high))),
                    }
                    features[i] = replace(feature, kind=kinds[feature.column], **ends)  # type: ignore[arg-type]
            return replace(domain, features=tuple(features))

        return self.remember(("typed", shape), build)

    def known(self, shape: Shape, references: References | None) -> Domain:
        """The typed domain with the levels of the references, which must be the same in every call."""

        def build() -> Domain:
            domain = self.typed(shape)
            if references is not None:
                table = references.table
                for f in np.flatnonzero(_unknown(domain, domain.encode(table)).any(axis=0)).tolist():
                    domain = self.with_levels(domain, f, levels_at(table, domain, f, slice(None)))
            return domain

        return self.remember(("known", shape), build)

    def with_levels(self, domain: Domain, f: int, levels: Sequence[Level]) -> Domain:
        """Add the levels that the model takes. The others are reported when their row is admitted."""
        levels = [level for level in levels if level is not pd.NA]
        if not accepts_levels(self.source, domain, f, levels):
            taken = takewhile(lambda level: accepts_levels(self.source, domain, f, [level]), levels)
            levels = list(taken)
        return with_level(domain, f, *levels)


def _unknown(domain: Domain, points: np.ndarray) -> np.ndarray:
    return (points == UNKNOWN) & [isinstance(feature, Category) for feature in domain.features]


def levels_at(table: Table, domain: Domain, f: int, rows: Any) -> list[Level]:
    """The levels that some rows hold in a category and the domain lacks."""
    feature = domain.features[f]
    assert isinstance(feature, Category)
    codes, values = table.coded[feature.column]
    known, held = set(feature.levels), (values[code] for code in pd.unique(codes[rows]))
    return [value for value in held if not feature.is_missing(value) and value not in known]


def _as_numbers(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    return tuple(level for level in levels if isinstance(level, int | float) and np.isfinite(level))
