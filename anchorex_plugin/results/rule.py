"""A proven rule."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import counted, name_text
from anchorex_plugin.export.predicate import predicate
from anchorex_plugin.export.printing import one_line, rule_text
from anchorex_plugin.export.query import Query
from anchorex_plugin.export.rounding import round_inward
from anchorex_plugin.export.sql import Sql
from anchorex_plugin.export.terms import literals
from anchorex_plugin.ir import conditions as ir
from anchorex_plugin.ir.conditions import Condition, Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.table import Level, Table
from anchorex_plugin.reading import read_points
from anchorex_plugin.results.evaluation import Evaluation, evaluate


@dataclass(frozen=True, eq=False, repr=False)
class References:
    """The rows that the user trusts, shared by all of an explainer's rules."""

    table: Table
    labels: np.ndarray
    """The user's own labels, as objects."""
    index: Any

    def __repr__(self) -> str:
        return f"<References: {counted(len(self.table), 'row')}>"


@dataclass(frozen=True)
class Stats:
    """What the search for one rule cost."""

    seconds: float = 0.0
    checker_calls: int = 0
    checker_nodes: int = 0
    search_nodes: int = 0
    near_ties: int = 0
    """How many boxes were turned down only because they hold a floating-point near-tie."""
    timed_out: bool = False


@dataclass(frozen=True)
class Evidence:
    """Why there is no rule.

    - "counterexample": `row` differs only in avoided features, and the model gives it `label`.
    - "reference": reference number `reference`, which is `row` with `label`, cannot be excluded without them.
    - "tie": the label hangs on rounding, at the explained row or, if `row` is set, at that one.
    - "timeout": neither a rule nor a counterexample was found in time.
    """

    kind: Literal["counterexample", "reference", "tie", "timeout"]
    row: dict[Hashable, Any] | None = None
    label: Level = None
    reference: int | None = None


@dataclass(frozen=True)
class Digest:
    """All that printing takes from the references, so that a saved rule can do without them."""

    n_references: int
    rounded: tuple[Condition, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """Every row that the rule covers gets `prediction` from the model."""

    prediction: Level
    conditions: tuple[Condition, ...]
    """One per constrained feature, the most important first. An infinite end of an interval is no bound."""
    domain: Domain
    """What the proof assumed."""
    point: np.ndarray
    """The explained row, as a point of the domain."""
    anchors: np.ndarray
    conflicts: np.ndarray
    n_same_label: int
    """How many references carry the predicted label."""
    k_bound: int
    minimal: bool
    exists: bool | None = True
    evidence: Evidence | None = None
    objective: Literal["anchored", "shortest"] = "anchored"
    shortest: bool = False
    """Proven to have the fewest features. Only `objective="shortest"` tries."""
    avoid: tuple[Hashable, ...] = ()
    stats: Stats = field(default_factory=Stats)
    references: References | None = None
    saved_digest: Digest | None = None
    """Stands in for `references` in a loaded rule."""

    @property
    def k(self) -> int:
        return len(self.anchors)

    @property
    def optimal(self) -> bool:
        return bool(self.exists) and self.k == self.k_bound

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(condition.feature for condition in self.conditions)

    @property
    def row(self) -> dict[Hashable, Any]:
        """The explained row by raw column, without those that the model ignores."""
        record, names = self.domain.record(self.domain.decode(self.point[None]), 0), self.domain.names
        return {names[j]: record[names[j]] for feature in self.domain.features for j in feature.columns}

    @property
    def term(self) -> tuple[ir.Literal, ...]:
        """The rule as a conjunction of literals over the model's Boolean conditions."""
        return tuple(literal for condition in self.conditions for literal in literals(condition, self.domain))

    @property
    def rounded(self) -> tuple[Condition, ...]:
        """The conditions as printed: rounded inward to short numbers that still hold the row and its anchors."""
        return self.digest.rounded

    @cached_property
    def digest(self) -> Digest:
        n_references = 0 if self.references is None else len(self.references.table)
        return self.saved_digest or Digest(n_references, tuple(map(self._round, self.conditions)))

    def _round(self, condition: Condition) -> Condition:
        i = self.domain.position[condition.feature]
        if not isinstance(condition, Interval) or self.domain.whole[i]:
            return condition
        held = self.point[[i]]
        if self.references is not None:
            values = self.references.table.numbers[:, self.domain.features[i].columns[0]]
            held = np.concatenate([held, values.take(self.anchors), values.take(self.conflicts)])
        return round_inward(condition, held)

    def covers(self, X: Any) -> np.ndarray:
        """Whether the rule covers each row. One outside the rule's domain is not covered."""
        points = read_points(X, self.domain)
        covered, meeting = np.zeros(len(points), bool), self.meeting(points)
        covered[meeting] = self.domain.admits(points[meeting])
        return covered

    def meeting(self, points: np.ndarray) -> np.ndarray:
        """The positions of the points that meet every condition, whether or not the domain admits them."""
        positions = np.arange(len(points) if self.exists else 0)
        for condition in self.conditions:
            values = points[positions, self.domain.position[condition.feature]]
            positions = positions[self.domain.holds(condition, values)]
        return positions

    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """The share of some rows that the rule covers and, given their true labels, how often it is right."""
        return evaluate(self.covers(X), self.prediction, y)

    def to_sql(self, columns: Sequence[Hashable] | None = None) -> str:
        """A WHERE condition for the rows that `covers` accepts. `columns` are the table's, if named otherwise."""
        return predicate(self, Sql(), columns)

    def to_query(self, columns: Sequence[Hashable] | None = None) -> str:
        """The same as `to_sql`, for `DataFrame.query`."""
        return predicate(self, Query(), columns)

    def _repr_html_(self) -> str:
        return render("rule.html", rule=self)

    def __str__(self) -> str:
        return rule_text(self)

    def __repr__(self) -> str:
        if not self.exists:
            return f"<Rule: {one_line(self)}>"
        premise = one_line(self) if len(self.conditions) <= 4 else counted(len(self.conditions), "condition")
        return f"<Rule: IF {premise} THEN {name_text(self.prediction)}; k={self.k}>"


def by_domain(rules: Sequence[Rule]) -> list[tuple[Domain, list[int]]]:
    """Each distinct domain, with the positions of the rules that assume it."""
    groups: dict[Domain, list[int]] = {}
    shared: dict[int, list[int]] = {}  # most rules share one object, and hashing a wide domain is slow
    for i, rule in enumerate(rules):
        if id(rule.domain) not in shared:
            shared[id(rule.domain)] = groups.setdefault(rule.domain, [])
        shared[id(rule.domain)].append(i)
    return list(groups.items())
