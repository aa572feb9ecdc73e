"""A short, measured reason."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from anchorex_plugin.export.phrases import name_text
from anchorex_plugin.export.printing import one_line
from anchorex_plugin.export.reason_text import reason_text
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from anchorex_plugin.reading import read_rows
from anchorex_plugin.results.conjunction import Conjunction
from anchorex_plugin.results.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Reason(Conjunction):
    """A few conditions under which the model mostly predicts `prediction`. Only its `proof` is proven."""

    noun = "reason"

    n_judged: int
    """How many it covers of the references that the search never saw."""
    n_agreeing: int
    """How many of those the model gives `prediction`."""
    precision_bound: float
    """A one-sided 95% lower bound on the precision, for new rows like the references."""
    coverage: float
    """The share of the references with this prediction that it covers."""
    goal: float
    """The precision that was asked for."""
    base_rate: float
    """The share of all references with this prediction."""
    avoid: tuple[Hashable, ...] = ()
    proof: Rule | None = None
    """A proven rule inside the reason."""

    @property
    def precision(self) -> float:
        """The share of the judged references that agree, or NaN if there are none."""
        return self.n_agreeing / self.n_judged if self.n_judged else np.nan

    @property
    def scope(self) -> Domain:
        """A reason assumes nothing: its own features may hold any value, and the others are not looked at."""
        own = (self.domain[name] for name in self.features)
        features = tuple(Number(f.name, f.column) if isinstance(f, Number) and f.kind != "bool" else f for f in own)
        return replace(self.domain, features=features, missing=frozenset(self.features), clauses=())

    def covers(self, X: Any) -> np.ndarray:
        """Whether each row meets the conditions. The model may give such a row another label."""
        return self.meets(self.domain.encode(read_rows(X, self.domain).table))

    def for_row(self, point: np.ndarray, score: Any) -> Self:
        twin = super().for_row(point, score)
        if self.proof is not None:
            same = self.proof.domain is self.domain
            own = point if same else self.proof.domain.encode(self.domain.decode(point[None]))[0]
            vars(twin)["proof"] = self.proof.for_row(own, score)
        return twin

    def __str__(self) -> str:
        return reason_text(self)

    def __repr__(self) -> str:
        agreement = f"{self.n_agreeing:,} of {self.n_judged:,} agree"
        return f"<Reason: {name_text(self.prediction)} because {one_line(self)}; {agreement}>"
