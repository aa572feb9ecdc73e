"""The few rules that together cover most of the explained rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import counted, name_text
from anchorex_plugin.export.printing import given_text, one_line, premises
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.covering import best_cover
from anchorex_plugin.results.rule import Rule, by_domain


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """At most `n` of an explanation's rules, the one that adds most first."""

    n: int
    rules: tuple[Rule, ...]
    positions: tuple[int, ...]
    """Where each rule is in the explanation."""
    added: tuple[int, ...]
    """How many explained rows each rule covers that none before it does."""
    n_rows: int
    optimal: bool
    """Proven that no `n` of the explanation's rules cover more rows."""

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, position: int) -> Rule:
        return self.rules[position]

    @property
    def added_coverage(self) -> tuple[float, ...]:
        return tuple(added / self.n_rows for added in self.added)

    @property
    def coverage(self) -> float:
        """The share of the explained rows that some rule of the summary covers."""
        return sum(self.added) / max(self.n_rows, 1)

    @property
    def left_over(self) -> float:
        return (self.n_rows - sum(self.added)) / max(self.n_rows, 1)

    @property
    def headline(self) -> str:
        covered, rivals = sum(self.added), f"choice of {counted(self.n, 'rule')} from this explanation"
        covers = f"{counted(len(self), 'rule')} cover{'s' * (len(self) == 1)} {covered:,}"
        best = f"No {rivals} covers more." if self.optimal else f"Another {rivals} may cover more."
        return (
            f"{covers} of {counted(self.n_rows, 'explained row')} ({self.coverage:.1%}), "
            f"leaving {self.n_rows - covered:,} ({self.left_over:.1%}). {best}"
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per rule, indexed by its position in the explanation."""
        columns = {
            "prediction": [rule.prediction for rule in self],
            "rule": [one_line(rule) for rule in self],
            "k": [rule.k for rule in self],
            "added": self.added,
            "added_coverage": self.added_coverage,
            "coverage": np.cumsum(self.added) / max(self.n_rows, 1),
        }
        return pd.DataFrame(columns, index=pd.Index(self.positions, name="position"))

    def __str__(self) -> str:
        blocks = [self.headline]
        for number, (rule, added) in enumerate(zip(self.rules, self.added, strict=True), start=1):
            lines = [
                f"Rule {number} adds {counted(added, 'row')} ({added / self.n_rows:.1%})",
                "IF   " + "\nAND  ".join(premises(rule)),
                f"THEN the model predicts {name_text(rule.prediction)}",
                given_text(rule.domain, rule.features),
            ]
            blocks.append("\n".join(filter(None, lines)))
        return "\n\n".join(blocks)

    def __repr__(self) -> str:
        return f"<Summary: {self.headline}>"

    def _repr_html_(self) -> str:
        return render("summary.html", summary=self)


def summarise(rules: Sequence[Rule], table: Table, n: int) -> Summary:
    if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"A summary needs a whole number of rules, 1 or more, not {n!r}.")
    # Of rules that cover the same rows, the shortest stands for all.
    candidates: dict[bytes, int] = {}
    for i, rows in sorted(_covered_rows(rules, table), key=lambda pair: (len(rules[pair[0]].conditions), pair[0])):
        candidates.setdefault(rows.tobytes(), i)
    covered, positions = [np.frombuffer(rows, np.int32) for rows in candidates], list(candidates.values())
    indices, starts = np.concatenate([np.empty(0, np.int32), *covered]), np.cumsum([0, *map(len, covered)])
    sets = sparse.csr_array((np.ones(len(indices), np.int8), indices, starts), shape=(len(covered), len(table)))
    chosen, added, optimal = best_cover(sets, n)
    picked = tuple(positions[i] for i in chosen)
    return Summary(int(n), tuple(rules[i] for i in picked), picked, tuple(added), len(table), optimal)


def _covered_rows(rules: Sequence[Rule], table: Table) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct rule's position, and the positions of the rows that it covers."""
    for domain, members in by_domain(rules):
        points = domain.encode(table)
        admitted = domain.admits(points)
        for i in {frozenset(rules[i].conditions): i for i in reversed(members) if rules[i].exists}.values():
            rows = rules[i].meeting(points)
            yield i, rows[admitted[rows]].astype(np.int32)
