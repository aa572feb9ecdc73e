"""What `explainer.compare` returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import changes, changes_text, counted, names_text
from anchorex_plugin.export.printing import label_text, one_line
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.conjunction import Conjunction

USUAL_TOP = 3
"""How many attributions people tend to quote."""

_FRAME_TYPES = {
    **dict.fromkeys(["prediction", "rule_features", "top_features"], "object"),
    "overlap": "float",
    **dict.fromkeys(["only_in_rule", "only_in_top"], "object"),
    "top_forces": "boolean",
    "counterexample": "object",
    **dict.fromkeys(["fewest", "fewest_at_least", "fewest_at_most"], "Int64"),
}


@dataclass(frozen=True, eq=False, repr=False)
class RowComparison:
    """One row's rule beside its attributions."""

    rule: Conjunction
    """Or its reason."""
    attributions: dict[Hashable, float]
    """By feature, the strongest support for the prediction first. A negative one speaks against it."""
    top: tuple[Hashable, ...]
    """As many of the first features as the rule has, or three if there is no rule."""
    verdict: Verdict
    """Whether keeping `top` at the row's values forces the prediction, whatever the other features hold."""
    fewest_at_least: int
    fewest_at_most: int | None
    """Proven bounds on `fewest`. They differ only after a timeout or a near-tie."""

    @property
    def shared(self) -> tuple[Hashable, ...]:
        return tuple(name for name in self.top if name in self.rule.features)

    @property
    def only_in_rule(self) -> tuple[Hashable, ...]:
        return tuple(name for name in self.rule.features if name not in self.top)

    @property
    def only_in_top(self) -> tuple[Hashable, ...]:
        return tuple(name for name in self.top if name not in self.rule.features)

    @property
    def overlap(self) -> float:
        """The share of the rule's features that are in `top`, or NaN if it has none."""
        return len(self.shared) / len(self.rule.features) if self.rule.features else np.nan

    @property
    def fewest(self) -> int | None:
        """How many of the first features it takes to force the prediction, or None if that was not decided."""
        return self.fewest_at_most if self.fewest_at_most == self.fewest_at_least else None

    def forced_by(self, n: int) -> bool | None:
        """Whether the first `n` features force the prediction, or None if that was not decided."""
        if self.fewest_at_most is not None and n >= self.fewest_at_most:
            return True
        return False if n < self.fewest_at_least else None

    @property
    def verdict_text(self) -> str:
        fixing, prediction = (
            f"Fixing the top {len(self.top)}",
            f"the prediction {label_text(self.rule.output, self.rule.prediction)}",
        )
        if self.verdict.holds:
            return f"{fixing} forces {prediction} (proven)."
        if self.verdict.holds is None:
            cause = "a floating-point near-tie" if self.verdict.undecided == "tie" else "the time limit"
            return f"{fixing} may or may not force {prediction}: {cause} left it undecided."
        changed = changes_text(changes(self.rule.row, self.verdict.counterexample or {}))
        other = label_text(self.rule.output, self.verdict.label)
        return f"{fixing} does not force {prediction}: changing {changed} gives {other}."

    @property
    def fewest_text(self) -> str:
        if self.fewest is not None:
            return str(self.fewest)
        return f"{self.fewest_at_least} " + ("or more" if self.fewest_at_most is None else f"to {self.fewest_at_most}")

    def __str__(self) -> str:
        lists = {
            "Top attributions": self.top,
            f"Only in the {self.rule.noun}": self.only_in_rule,
            "Only in the top": self.only_in_top,
        }
        lines = [
            f"{self.rule.noun.capitalize()}: {one_line(self.rule)}",
            *(f"{title}: {names_text(names, most=12)}" for title, names in lists.items() if names),
            self.verdict_text,
            f"Top features needed to force it: {self.fewest_text} of {len(self.attributions)}.",
        ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<RowComparison: {self.verdict_text}>"

    def _repr_html_(self) -> str:
        return render("comparison.html", headlines=[], rows=[self], index=[""])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Rules beside attributions, one `RowComparison` per explained row."""

    rows: tuple[RowComparison, ...]
    index: Sequence[Hashable]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[RowComparison]:
        return iter(self.rows)

    def __getitem__(self, position: int) -> RowComparison:
        return self.rows[position]

    @property
    def noun(self) -> str:
        return self[0].rule.noun if self.rows else "rule"

    def to_frame(self) -> pd.DataFrame:
        """One row per explained row, under their index. What was not decided is missing."""
        records = [
            (
                *(row.rule.prediction, row.rule.features, row.top, row.overlap, row.only_in_rule, row.only_in_top),
                *(row.verdict.holds, row.verdict.counterexample, row.fewest, row.fewest_at_least, row.fewest_at_most),
            )
            for row in self
        ]
        return pd.DataFrame(records, pd.Index(self.index), list(_FRAME_TYPES), object).astype(_FRAME_TYPES)

    def summary(self) -> pd.DataFrame:
        """For each number of top features, the rows whose prediction they force, do not force, or leave undecided."""
        sizes = pd.RangeIndex(1, max((len(row.attributions) for row in self), default=0) + 1, name="top")
        answers = ([row.forced_by(n) for row in self] for n in sizes)
        counts = [(found.count(True), found.count(False), found.count(None)) for found in answers]
        return pd.DataFrame(counts, sizes, ["forced", "not_forced", "undecided"])

    @property
    def headlines(self) -> list[str]:
        """The comparison over all rows, in a few sentences."""
        if not self.rows:
            return ["No rows were compared."]
        n = min(USUAL_TOP, len(self[0].attributions))
        lines = [f"Fixing the top {counted(n, 'attribution')} {_failures([row.forced_by(n) for row in self])}."]
        if ruled := [row for row in self if row.rule.features]:
            sizes, overlaps = [len(row.top) for row in ruled], [row.overlap for row in ruled]
            lines += [
                f"Fixing as many as the {self.noun} has features {_failures([row.verdict.holds for row in ruled])}.",
                f"The median {self.noun} has {np.median(sizes):g} features; on average {np.mean(overlaps):.0%} of a "
                f"{self.noun}'s features are among as many top attributions.",
            ]
        if decided := [row.fewest for row in self if row.fewest is not None]:
            among = f", over the {counted(len(decided), 'decided row')}" * (len(decided) < len(self))
            lines.append(f"It takes a median of {np.median(decided):g} top features to force a prediction{among}.")
        return lines

    def __str__(self) -> str:
        return "\n".join(self.headlines)

    def __repr__(self) -> str:
        return f"<Comparison: {self.headlines[0]}>"

    def _repr_html_(self) -> str:
        return render("comparison.html", headlines=self.headlines, rows=self.rows, index=self.index)


def _failures(answers: list[bool | None]) -> str:
    undecided = f" ({answers.count(None):,} undecided)" * (None in answers)
    return f"fails to force the prediction for {answers.count(False):,} of {counted(len(answers), 'row')}{undecided}"
