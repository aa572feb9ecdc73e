"""What a proven rule and a measured reason have in common: conditions that a row meets, and its prediction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import counted
from anchorex_plugin.export.predicate import predicate
from anchorex_plugin.export.query import Query
from anchorex_plugin.export.rounding import decimals_of
from anchorex_plugin.export.sql import Sql
from anchorex_plugin.ir.conditions import Condition
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.table import Level, Table
from anchorex_plugin.results.evaluation import Evaluation, evaluate
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.scores import ScoreField


@dataclass(frozen=True, eq=False, repr=False)
class References:
    """The rows that the user trusts, shared by all of an explainer's results."""

    table: Table
    labels: np.ndarray
    """As objects: for rules the user's own labels, and for reasons the model's."""
    index: Any
    predicted: bool = False
    """The labels are the model's own predictions."""

    _decimals: dict[int, int | None] = field(default_factory=dict, init=False)

    def decimals(self, column: int) -> int | None:
        """How many decimals a numeric column's values have, if few."""
        if column not in self._decimals:
            self._decimals[column] = decimals_of(self.table.numbers[:, column])
        return self._decimals[column]

    def __repr__(self) -> str:
        return f"<References: {counted(len(self.table), 'row')}>"


@dataclass(frozen=True, eq=False, repr=False)
class Conjunction(ABC):
    """Conditions that explain a row's prediction. This class promises nothing about other rows that meet them."""

    noun: ClassVar[str]

    prediction: Level
    conditions: tuple[Condition, ...]
    """One per constrained feature, the most important first. An infinite end of an interval is no bound."""
    domain: Domain
    point: np.ndarray
    """The explained row, as a point of the domain."""
    _: KW_ONLY
    exists: bool | None = True
    """Unless this is True, nothing is covered."""
    score: ScoreField = ScoreField()  # noqa: RUF009
    """The real model's value or probability for the explained row."""
    output: Output = field(default_factory=Output)
    references: References | None = None

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(condition.feature for condition in self.conditions)

    @property
    def row(self) -> dict[Hashable, Any]:
        """The explained row by raw column, without those that the model ignores."""
        record, names = self.domain.record(self.domain.decode(self.point[None]), 0), self.domain.names
        return {names[j]: record[names[j]] for feature in self.domain.features for j in feature.columns}

    @property
    def rounded(self) -> tuple[Condition, ...]:
        """The conditions as printed."""
        return self.conditions

    @property
    @abstractmethod
    def scope(self) -> Domain:
        """What a covered row must lie in, besides meeting the conditions."""

    @abstractmethod
    def covers(self, X: Any) -> np.ndarray:
        """Whether each row is covered."""

    def for_row(self, point: np.ndarray, score: Any) -> Self:
        """The same result for another row that asked the same question. It shares all else, cached values too."""
        twin = copy(self)
        vars(twin).update(point=point, score=score)
        return twin

    def meets(self, points: np.ndarray) -> np.ndarray:
        """Which points meet every condition, whether or not the domain admits them."""
        met, positions = np.zeros(len(points), bool), np.arange(len(points) if self.exists else 0)
        for condition in self.conditions:
            values = points[positions, self.domain.position[condition.feature]]
            positions = positions[self.domain.holds(condition, values)]
        met[positions] = True
        return met

    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """The share of some rows that is covered and, given their labels, how often the prediction is right."""
        return evaluate(self.covers(X), self.prediction, y, self.output)

    def to_sql(self, columns: Sequence[Hashable] | None = None) -> str:
        """A WHERE condition for the covered rows. `columns` are the table's, if named otherwise."""
        return predicate(self.conditions if self.exists else None, self.scope, Sql(), columns)

    def to_query(self, columns: Sequence[Hashable] | None = None) -> str:
        """The same as `to_sql`, for `DataFrame.query`."""
        return predicate(self.conditions if self.exists else None, self.scope, Query(), columns)

    def _repr_html_(self) -> str:
        return render("result.html", result=self)


def by_domain(results: Sequence[Conjunction]) -> list[tuple[Domain, list[int]]]:
    """Each distinct domain, with the positions of the results over it."""
    groups: dict[Domain, list[int]] = {}
    shared: dict[int, list[int]] = {}  # most results share one object, and hashing a wide domain is slow
    for i, result in enumerate(results):
        if id(result.domain) not in shared:
            shared[id(result.domain)] = groups.setdefault(result.domain, [])
        shared[id(result.domain)].append(i)
    return list(groups.items())
