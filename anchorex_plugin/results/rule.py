"""A proven rule."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from anchorex_plugin.export.phrases import counted, name_text
from anchorex_plugin.export.printing import given_text, one_line, rule_text
from anchorex_plugin.export.rounding import holding, round_inward
from anchorex_plugin.export.terms import literals
from anchorex_plugin.ir import conditions as ir
from anchorex_plugin.ir.conditions import Condition, Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.stats import Stats as Stats
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import read_points
from anchorex_plugin.results.conjunction import Conjunction
from anchorex_plugin.results.conjunction import References as References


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
    """Short bounds that hold the anchors and the conflicts, though maybe not the explained row."""


@dataclass(frozen=True, eq=False, repr=False)
class Rule(Conjunction):
    """Every row that the rule covers gets `prediction` from the model. `domain` is what the proof assumed."""

    noun = "rule"

    anchors: np.ndarray
    conflicts: np.ndarray
    n_same_label: int
    """How many references carry the predicted label."""
    k_bound: int
    minimal: bool
    evidence: Evidence | None = None
    objective: Literal["anchored", "shortest"] = "anchored"
    shortest: bool = False
    """Proven to have the fewest features. Only `objective="shortest"` tries."""
    avoid: tuple[Hashable, ...] = ()
    unneeded: tuple[Hashable, ...] = ()
    """Features whose conditions only keep out references with another label. The proof stands without them all."""
    in_reason: bool = False
    """The rule is a reason's proof, so `k_bound` and `minimal` are about the rules inside that reason."""
    stats: Stats = field(default_factory=Stats)
    saved_digest: Digest | None = None
    """Stands in for `references` in a loaded rule."""

    @property
    def k(self) -> int:
        return len(self.anchors)

    @property
    def optimal(self) -> bool:
        return bool(self.exists) and self.k == self.k_bound

    @property
    def n_references(self) -> int:
        if self.saved_digest is not None:
            return self.saved_digest.n_references
        return 0 if self.references is None else len(self.references.table)

    @property
    def scope(self) -> Domain:
        return self.domain

    @property
    def given(self) -> str:
        """All that the proof assumed, which a printed rule may cut short."""
        return given_text(self.domain, whole=True)

    @property
    def term(self) -> tuple[ir.Literal, ...]:
        """The rule as a conjunction of literals over the model's Boolean conditions."""
        return tuple(literal for condition in self.conditions for literal in literals(condition, self.domain))

    @property
    def rounded(self) -> tuple[Condition, ...]:
        """The conditions as printed: rounded inward to short numbers that still hold the row and its anchors."""
        return tuple(
            holding(short, exact, self.point.item(self.domain.position[exact.feature]))
            for short, exact in zip(self.digest.rounded, self.conditions, strict=True)
        )

    @cached_property
    def digest(self) -> Digest:
        return self.saved_digest or Digest(self.n_references, tuple(map(self._round, self.conditions)))

    def _round(self, condition: Condition) -> Condition:
        i = self.domain.position[condition.feature]
        if not isinstance(condition, Interval) or self.domain.whole[i]:
            return condition
        if self.references is None:
            return round_inward(condition, np.empty(0))
        (column,) = self.domain.features[i].columns
        held = self.references.table.numbers[np.concatenate([self.anchors, self.conflicts]), column]
        return round_inward(condition, held, self.references.decimals(column))

    def for_row(self, point: np.ndarray, score: Any) -> Self:
        twin = super().for_row(point, score)
        vars(twin)["digest"] = self.digest  # it takes a pass over the anchors, so make it once
        return twin

    def covers(self, X: Any) -> np.ndarray:
        """Whether the rule covers each row. One outside the rule's domain is not covered."""
        points = read_points(X, self.domain)
        covered = self.meets(points)
        covered[covered] = self.domain.admits(points[covered])
        return covered

    def __str__(self) -> str:
        return rule_text(self)

    def __repr__(self) -> str:
        if not self.exists:
            return f"<Rule: {one_line(self)}>"
        premise = one_line(self) if len(self.conditions) <= 4 else counted(len(self.conditions), "condition")
        return f"<Rule: IF {premise} THEN {name_text(self.prediction)}; k={self.k}>"
