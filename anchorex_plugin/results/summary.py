"""A few rules or reasons that stand for many."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import counted
from anchorex_plugin.export.printing import given_text, one_line, outcome, premises
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.conjunction import Conjunction, by_domain
from anchorex_plugin.results.covering import best_cover, best_list
from anchorex_plugin.results.evaluation import Evaluation, evaluate
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow, Result
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.rule import Rule

MOST_CANDIDATES = 2_000
MOST_REFERENCES = 30_000


@dataclass(frozen=True, eq=False, repr=False)
class Summary(ABC, Generic[Result]):
    """At most `n` of a batch's results, in order. A row takes the label of the first that covers it."""

    n: int
    results: tuple[Result, ...]
    positions: tuple[int, ...]
    """Where each result is in the batch."""
    added: tuple[int, ...]
    """How many rows each covers that none before it does, of the `n_rows` that they were chosen on."""
    n_rows: int

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    @property
    def added_coverage(self) -> tuple[float, ...]:
        return tuple(added / self.n_rows for added in self.added)

    @property
    def coverage(self) -> float:
        """The share that is covered of the rows that the summary was chosen on."""
        return sum(self.added) / max(self.n_rows, 1)

    @property
    def left_over(self) -> float:
        return (self.n_rows - sum(self.added)) / max(self.n_rows, 1)

    def covers(self, X: Any) -> np.ndarray:
        """Whether anything in the summary covers each row."""
        return ~pd.isna(self.predict(X))

    def predict(self, X: Any) -> np.ndarray:
        """For each row, the label of the first result that covers it, or None."""
        covered = [result.covers(X) for result in self]
        n_rows = len(covered[0]) if covered else _n_rows(X)
        first = np.argmax([*covered, np.ones(n_rows, bool)], axis=0)
        return np.fromiter([*(result.prediction for result in self), None], object)[first]

    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """The share of some rows that is covered and, given their labels, how often `predict` is right for those."""
        predicted = self.predict(X)
        return evaluate(~pd.isna(predicted), predicted, y, self[0].output if self.results else Output())

    @property
    @abstractmethod
    def headline(self) -> str: ...

    def _covering(self, noun: str, rows: str) -> str:
        covers = f"{counted(len(self), noun)} cover{'s' * (len(self) == 1)} {sum(self.added):,}"
        return f"{covers} of {counted(self.n_rows, rows)} ({self.coverage:.1%})"

    def _frame(self, noun: str, **figures: Any) -> pd.DataFrame:
        columns = {
            "prediction": [result.prediction for result in self],
            noun: [one_line(result) for result in self],
            **figures,
            "added": self.added,
            "added_coverage": self.added_coverage,
            "coverage": np.cumsum(self.added) / max(self.n_rows, 1),
        }
        return pd.DataFrame(columns, index=pd.Index(self.positions, name="position"))

    @abstractmethod
    def _conclusion(self, i: int) -> str: ...

    def __str__(self) -> str:
        blocks = [
            f"{result.noun.capitalize()} {i + 1} adds {counted(added, 'row')} ({added / self.n_rows:.1%})\n"
            + ("IF   " + "\nAND  ".join(premises(result)))
            + f"\nTHEN {self._conclusion(i)}"
            for i, (result, added) in enumerate(zip(self, self.added, strict=True))
        ]
        return "\n\n".join([self.headline, *blocks])

    def __repr__(self) -> str:
        return f"<Summary: {self.headline}>"

    def _repr_html_(self) -> str:
        return render("summary.html", summary=self)


@dataclass(frozen=True, eq=False, repr=False)
class RuleSummary(Summary[Rule]):
    """The rules that cover most of the explained rows, the one that adds most first."""

    optimal: bool
    """Proven that no `n` of the explanation's rules cover more rows."""

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.results

    @property
    def headline(self) -> str:
        rivals = f"choice of {counted(self.n, 'rule')} from this explanation"
        best = f"No {rivals} covers more." if self.optimal else f"Another {rivals} may cover more."
        left = f"leaving {self.n_rows - sum(self.added):,} ({self.left_over:.1%})"
        return f"{self._covering('rule', 'explained row')}, {left}. {best}"

    def to_frame(self) -> pd.DataFrame:
        """One row per rule, indexed by its position in the explanation."""
        return self._frame("rule", k=[rule.k for rule in self])

    def _conclusion(self, i: int) -> str:
        return f"the model predicts {outcome(self[i])}\n{given_text(self[i].domain, self[i].features)}".strip()


@dataclass(frozen=True, eq=False, repr=False)
class ReasonSummary(Summary[Reason]):
    """Reasons that stand in for the model, as a list to read from the top. Nothing about it is proven."""

    agreeing: tuple[int, ...]
    """Of the rows that each reason adds, how many the model gives its prediction."""
    on_references: bool
    """False if the reasons had lost their references, and the explained rows stood in."""

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return self.results

    @property
    def agreement(self) -> float:
        """The share of the covered rows that the model labels as the list does, or NaN if there are none."""
        return sum(self.agreeing) / sum(self.added) if self.added else np.nan

    @property
    def headline(self) -> str:
        covers = self._covering("reason", "reference" if self.on_references else "explained row")
        if not self.results:
            return f"{covers}."
        agrees = f"The first that covers a row gives the model's label for {self.agreement:.1%} of them"
        return f"{covers}. {agrees}. The list was chosen on these rows, and may do worse on others."

    def to_frame(self) -> pd.DataFrame:
        """One row per reason, indexed by its position in the batch."""
        return self._frame("reason", agreement=np.divide(self.agreeing, self.added))

    def _conclusion(self, i: int) -> str:
        return f"the model predicts {outcome(self[i])} for {self.agreeing[i]:,} of these {self.added[i]:,}"


def _n_rows(X: Any) -> int:
    """For a summary that is empty, and so has no domain to read rows with."""
    is_records = isinstance(X, list) and all(isinstance(row, Mapping) for row in X)
    return np.shape(X)[0] if is_records or np.ndim(X) == 2 else 1


def expect_count(value: Any, demand: str, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{demand}, {least} or more, not {value!r}.")


def summarise_rules(rules: PerRow[Rule], table: Table, n: int) -> RuleSummary:
    expect_count(n, "A summary needs a whole number of rules", least=1)
    candidates = _candidates(rules)
    found = {
        candidates[i]: np.flatnonzero(covered).astype(np.int32).tobytes()
        for i, covered in _covered([rules[row] for row in candidates], table, in_domain=True)
    }
    # Of rules that cover the same rows, the shortest stands for all.
    distinct: dict[bytes, int] = {}
    for row in candidates:
        distinct.setdefault(found[row], row)
    covered, positions = [np.frombuffer(rows, np.int32) for rows in distinct], list(distinct.values())
    indices, starts = np.concatenate([np.empty(0, np.int32), *covered]), np.cumsum([0, *map(len, covered)])
    sets = sparse.csr_array((np.ones(len(indices), np.int8), indices, starts), shape=(len(covered), len(table)))
    chosen, added, optimal = best_cover(sets, n)
    picked = tuple(positions[i] for i in chosen)
    return RuleSummary(int(n), tuple(rules[i] for i in picked), picked, tuple(added), len(table), optimal)


def summarise_reasons(reasons: PerRow[Reason], table: Table, n: int) -> ReasonSummary:
    expect_count(n, "A summary needs a whole number of reasons", least=1)
    if not len(reasons):
        return ReasonSummary(int(n), (), (), (), 0, (), False)
    if (references := reasons[0].references) is not None:
        table, labels = references.table, references.labels
    else:
        labels = np.fromiter((reason.prediction for reason in reasons.distinct), object)[reasons.which]
    rng = np.random.default_rng(0)
    sample, candidates = rng.permutation(len(table))[:MOST_REFERENCES], _candidates(reasons)
    candidates = [candidates[i] for i in np.sort(rng.permutation(len(candidates))[:MOST_CANDIDATES])]
    pool, (codes, classes) = [reasons[row] for row in candidates], pd.factorize(labels[sample])
    covered, agreeing = np.zeros((2, len(pool), -(-len(sample) // 64) * 8), np.uint8)
    code_of = {label: code for code, label in enumerate(classes)}
    for i, met in _covered(pool, table.take(sample), in_domain=False):
        for bits, rows in (covered, met), (agreeing, met & (codes == code_of.get(pool[i].prediction, -1))):
            bits[i, : -(-len(sample) // 8)] = np.packbits(rows)
    order, added, agreed = best_list(covered.view(np.uint64), agreeing.view(np.uint64), n, pool[0].goal)
    chosen, positions = tuple(pool[i] for i in order), tuple(candidates[i] for i in order)
    return ReasonSummary(int(n), chosen, positions, added, len(sample), agreed, references is not None)


def _candidates(results: PerRow[Result]) -> list[int]:
    """The first row with each distinct conjunction, the shortest first."""
    first: dict[Any, int] = {}
    rows = np.sort(results.first_rows).tolist()
    shared = [results.distinct[results.which[row]] for row in rows]
    for number, (_, members) in enumerate(by_domain(shared)):
        for i in members:
            if shared[i].exists:
                first.setdefault((number, shared[i].prediction, frozenset(shared[i].conditions)), rows[i])
    return [row for _, row in sorted((len(key[2]), row) for key, row in first.items())]


def _covered(results: Sequence[Conjunction], table: Table, in_domain: bool) -> Iterator[tuple[int, np.ndarray]]:
    """Each result's position, and which rows it covers."""
    for domain, members in by_domain(results):
        points = np.asfortranarray(domain.encode(table))
        admitted = domain.admits(points) if in_domain else True
        for i in members:
            yield i, results[i].meets(points) & admitted
