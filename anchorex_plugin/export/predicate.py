"""The rows that a rule covers, domain included, as an expression in some query language."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category, Feature, Number, OneHot
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import find_columns, plain

Test = str | bool
"""An expression, or its value where that is the same for every row."""

_LONGEST_CHAIN = 16


class Dialect(Protocol):
    """How a language spells each test. Columns arrive quoted, and only `missing` and `gaps` pass a missing value."""

    AND: str
    OR: str

    def quote(self, names: Sequence[Hashable]) -> list[str]: ...
    def between(self, column: str, low: float, high: float) -> str: ...
    def whole(self, column: str) -> str: ...
    def among(self, column: str, levels: Sequence[Level]) -> str: ...
    def missing(self, column: str, numeric: bool = False) -> str: ...
    def total(self, columns: Sequence[str]) -> str: ...

    def gaps(self, column: str, wanted: set[str], known: set[str]) -> Test:
        """For a model that tells "nan", "None" and "<NA>" apart: whether the value is one of those wanted."""

    def finish(self, test: Test, any_column: str) -> str: ...


def chain(parts: Sequence[str], operator: str) -> str:
    """Join parts, nesting a long chain: parsers limit an expression's depth, and a flat chain is as deep as long."""
    while len(parts) > _LONGEST_CHAIN:
        parts = [chain(parts[i : i + _LONGEST_CHAIN], operator) for i in range(0, len(parts), _LONGEST_CHAIN)]
    return parts[0] if len(parts) == 1 else f"({operator.join(parts)})"


def predicate(
    stated: Sequence[Condition] | None, domain: Domain, dialect: Dialect, columns: Sequence[Hashable] | None
) -> str:
    """The stated conditions, then the rest of the domain. None covers no row."""
    writer = _Writer(domain, dialect, _column_names(domain, columns))
    conditions: dict[Hashable, Condition] = {condition.feature: condition for condition in stated or ()}
    for feature in domain.features:
        conditions.setdefault(feature.name, _anything(feature))
    tests = [test for condition in conditions.values() for test in writer.in_domain_and_meets(condition)]
    tests += [writer.any([writer.meets(condition) for condition in clause.conditions]) for clause in domain.clauses]
    return dialect.finish(writer.all([stated is not None, *tests]), next(iter(writer.columns.values())))


def _anything(feature: Feature) -> Condition:
    if isinstance(feature, Number):
        return Interval(feature.name, missing=True)
    return Levels(feature.name, feature.levels, missing=True)


def _column_names(domain: Domain, given: Sequence[Hashable] | None) -> dict[int, Hashable]:
    """The name to write for each raw column that the model reads, matched as `covers` matches a frame's."""
    used = [j for feature in domain.features for j in feature.columns] or [0]
    names = domain.names if given is None else tuple(map(plain, given))
    if given is None or not domain.named:
        if len(names) != len(domain.names):
            raise InputError(f"The model takes {len(domain.names)} columns, but {len(names)} names were given.")
        return {j: names[j] for j in used}
    found = find_columns(domain.names, names)
    return {j: domain.names[j] if (at := found[j]) is None else names[at] for j in used}


class _Writer:
    def __init__(self, domain: Domain, dialect: Dialect, names: dict[int, Hashable]) -> None:
        self.domain, self.dialect = domain, dialect
        self.columns = dict(zip(names, dialect.quote(list(names.values())), strict=True))

    def all(self, tests: Sequence[Test]) -> Test:
        parts = [test for test in tests if isinstance(test, str)]
        return False not in tests and (chain(parts, self.dialect.AND) if parts else True)

    def any(self, tests: Sequence[Test]) -> Test:
        parts = [test for test in tests if isinstance(test, str)]
        return True in tests or (chain(parts, self.dialect.OR) if parts else False)

    def in_domain_and_meets(self, condition: Condition) -> list[Test]:
        feature = self.domain[condition.feature]
        if not isinstance(feature, OneHot):
            return [self.meets(condition)]
        columns = [self.columns[j] for j in feature.columns]
        fewest_ones = len(feature.levels) <= len(columns)
        return [
            self.meets(condition),
            *(self.dialect.among(column, (0, 1)) for column in columns),
            self.dialect.between(self.dialect.total(columns), float(fewest_ones), 1.0),
        ]

    def meets(self, condition: Condition) -> Test:
        """The value has the feature's type and meets the condition. A one-hot group is taken to be well formed."""
        feature = self.domain[condition.feature]
        may_miss = condition.missing and feature.name in self.domain.missing
        if isinstance(condition, Interval):
            assert isinstance(feature, Number)
            return self._number(feature, condition, may_miss)
        if isinstance(feature, OneHot):
            return self._one_hot(feature, set(condition.levels))
        assert isinstance(feature, Category)
        return self._category(feature, set(condition.levels), may_miss)

    def _number(self, feature: Number, interval: Interval, may_miss: bool) -> Test:
        column = self.columns[feature.column]
        low, high = max(feature.low, interval.low), min(feature.high, interval.high)
        present: Test
        if feature.kind == "bool":
            values = [value for value in (0, 1) if low <= value <= high]
            present = bool(values) and self.dialect.among(column, values)
        elif may_miss and feature.kind == "real" and (low, high) == (-np.inf, np.inf):
            present = True
        else:
            whole = feature.kind == "real" or self.dialect.whole(column)
            present = bool(low <= high) and self.all([self.dialect.between(column, low, high), whole])
        return self.any([present, may_miss and self.dialect.missing(column, feature.kind != "bool")])

    def _category(self, feature: Category, wanted: set[Level], may_miss: bool) -> Test:
        column = self.columns[feature.column]
        gaps = [level for level in feature.levels if level is None or level is pd.NA]
        levels = [level for level in feature.levels if level in wanted and level is not None and level is not pd.NA]
        if feature.none_is_missing:
            numeric = bool(feature.levels) and all(type(level) in (int, float) for level in feature.levels)
            absent: Test = may_miss and self.dialect.missing(column, numeric and not set(feature.levels) <= {0, 1})
        else:
            known = {*map(str, gaps), *["nan"] * (feature.name in self.domain.missing)}
            passing = {*(str(gap) for gap in gaps if gap in wanted), *["nan"] * may_miss}
            absent = bool(passing) and self.dialect.gaps(column, passing, known)
        return self.any([bool(levels) and self.dialect.among(column, levels), absent])

    def _one_hot(self, feature: OneHot, wanted: set[Level]) -> Test:
        chosen = {self.columns[j]: level in wanted for j, level in zip(feature.columns, feature.levels, strict=False)}
        if wanted.issuperset(feature.levels[len(feature.columns) :]):
            return self.all([self.dialect.among(column, (0,)) for column, passes in chosen.items() if not passes])
        return self.any([self.dialect.among(column, (1,)) for column, passes in chosen.items() if passes])
