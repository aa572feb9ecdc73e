"""The domain theory: which rows a proof speaks of. It needs no model, so rules carry it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from anchorex_plugin.ir.conditions import Clause, Condition, Interval
from anchorex_plugin.ir.features import Category, Feature, Number, OneHot
from anchorex_plugin.ir.table import Coded, InputFormat, Quirks, Table


@dataclass(frozen=True)
class Domain:
    """Each feature takes one value of its type and range, and every clause holds."""

    names: tuple[Hashable, ...]
    """The raw columns. One that belongs to no feature is ignored by the model."""
    features: tuple[Feature, ...]
    missing: frozenset[Hashable] = frozenset()
    """The features that may be missing."""
    clauses: tuple[Clause, ...] = ()
    named: bool = True
    """False if the names are made up, so that a frame's columns are matched by position."""
    quirks: Quirks = field(default_factory=Quirks)
    form: InputFormat = field(default_factory=InputFormat)
    """The form of input that proofs hold for, where `quirks.form_matters`."""

    @cached_property
    def position(self) -> dict[Hashable, int]:
        """Each feature's position, by name."""
        return {feature.name: i for i, feature in enumerate(self.features)}

    def name_for(self, key: Any) -> Any:
        """Where the names are made up, a column's position stands for its name."""
        is_position = not self.named and type(key) is int and 0 <= key < len(self.names)
        return self.names[key] if is_position else key

    def __getitem__(self, name: Hashable) -> Feature:
        return self.features[self.position[name]]

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The raw columns that a table holds as numbers; the others are coded."""
        return sorted(j for feature in self.features if not isinstance(feature, Category) for j in feature.columns)

    @cached_property
    def limits(self) -> np.ndarray:
        """The lowest and the highest value of each feature in a point."""
        ends = [(f.low, f.high) if isinstance(f, Number) else (0, len(f.levels) - 1) for f in self.features]
        return np.array(ends, float).reshape(-1, 2).T

    @cached_property
    def whole(self) -> np.ndarray:
        """Which features hold only whole numbers in a point."""
        return np.array([not isinstance(f, Number) or f.kind != "real" for f in self.features], bool)

    @cached_property
    def may_miss(self) -> np.ndarray:
        return np.array([feature.name in self.missing for feature in self.features], bool)

    @cached_property
    def _first_columns(self) -> np.ndarray:
        return np.array([feature.columns[0] for feature in self.features], np.intp)

    @cached_property
    def _categories(self) -> dict[int, Category | OneHot]:
        return {i: feature for i, feature in enumerate(self.features) if not isinstance(feature, Number)}

    def encode(self, table: Table) -> np.ndarray:
        """The rows as points."""
        points = table.numbers[:, self._first_columns]
        for i, feature in self._categories.items():
            points[:, i] = feature.read(table)
        return points

    def decode(self, points: np.ndarray) -> Table:
        """The points as rows, with ignored columns missing."""
        numbers = np.full((len(points), len(self.names)), np.nan)
        numbers[:, self._first_columns] = points
        coded = {}
        for i, feature in self._categories.items():
            codes = np.nan_to_num(points[:, i], nan=len(feature.levels)).astype(np.intp)
            if isinstance(feature, OneHot):
                numbers[:, list(feature.columns)] = codes[:, None] == np.arange(len(feature.columns))
            else:
                coded[feature.column] = Coded(codes, (*feature.levels, np.nan))
        return Table(self.names, numbers, coded, self.form)

    def record(self, table: Table, row: int) -> dict[Hashable, Any]:
        """One row by column name, with integers and bools as such."""
        values = table.record(row)
        for feature in self.features:
            kind = feature.kind if isinstance(feature, Number) else "integer" if isinstance(feature, OneHot) else None
            for name in (self.names[j] for j in feature.columns if kind in ("integer", "bool")):
                if type(values[name]) is float and values[name].is_integer():
                    values[name] = bool(values[name]) if kind == "bool" else int(values[name])
        return values

    def fits(self, points: np.ndarray) -> np.ndarray:
        """Points by features: whether the value has the feature's type and range."""
        low, high = self.limits
        fits = (points >= low) & (points <= high) | np.isnan(points) & self.may_miss
        whole = points[:, self.whole]
        fits[:, self.whole] &= ~(np.floor(whole) < whole)
        return fits

    def holds(self, condition: Condition, values: np.ndarray) -> np.ndarray:
        """Test a condition on its feature's column of points."""
        if isinstance(condition, Interval):
            holds = (values >= condition.low) & (values <= condition.high)
        else:
            feature, wanted = self._categories[self.position[condition.feature]], set(condition.levels)
            holds = np.isin(values, [i for i, level in enumerate(feature.levels) if level in wanted])
        return holds | np.isnan(values) if condition.missing else holds

    def count_true(self, conditions: Iterable[Condition], points: np.ndarray) -> np.ndarray:
        """How many of the conditions each point meets."""
        met = (self.holds(condition, points[:, self.position[condition.feature]]) for condition in conditions)
        return sum(met, np.zeros(len(points), np.intp))

    def admits(self, points: np.ndarray) -> np.ndarray:
        """Which points lie in the domain."""
        admitted = np.asarray(self.fits(points).all(axis=1))
        for clause in self.clauses:
            admitted &= self.count_true(clause.conditions, points) > 0
        return admitted

    @cached_property
    def origin(self) -> np.ndarray:
        """A point of the right types, to fill the features that a probe does not vary."""
        return np.clip(0.0, *self.limits)
