"""A proven rule."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from anchorex_plugin.ir.conditions import Condition
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.table import Level, Table
from anchorex_plugin.reading import read_points


@dataclass(frozen=True, eq=False)
class References:
    """The rows that the user trusts, shared by all of an explainer's rules."""

    table: Table
    labels: np.ndarray
    """The user's own labels, as objects."""
    index: Any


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

    @property
    def k(self) -> int:
        return len(self.anchors)

    @property
    def optimal(self) -> bool:
        return bool(self.exists) and self.k == self.k_bound

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(condition.feature for condition in self.conditions)

    def covers(self, X: Any) -> np.ndarray:
        """Whether the rule covers each row. One outside the rule's domain is not covered."""
        points = read_points(X, self.domain)
        meets_all = self.domain.count_true(self.conditions, points) == len(self.conditions)
        return meets_all & self.domain.admits(points) & bool(self.exists)
