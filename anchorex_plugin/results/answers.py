"""The answers to `explainer.check`, `explainer.bounds` and `explainer.contrast`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import (
    changes,
    changes_text,
    counted,
    move_text,
    name_text,
    names_text,
    row_text,
    value_text,
)
from anchorex_plugin.export.printing import given_text, label_text
from anchorex_plugin.export.rounding import round_outward
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.table import InputFormat, Level
from anchorex_plugin.results.output import Output

_MOST_SHOWN = 16
_MOVES = {"up": "rise", "down": "fall"}


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a rule forces its prediction."""

    holds: bool | None
    prediction: Level
    counterexample: dict[Hashable, Any] | None = None
    """A row that the rule covers and to which the real model gives `label`."""
    label: Level = None
    undecided: Literal["timeout", "tie"] | None = None
    forms: tuple[InputFormat, ...] = ()
    """Where the model's preprocessing follows its input's dtypes or sparsity: the forms of input that were checked."""
    domain: Domain | None = None
    """What the check assumed."""
    n_rows: int | None = None
    n_covered: int | None = None
    n_violations: int | None = None
    """With `data`: its rows, those that the rule covers, and those of them that the model labels otherwise."""
    overshoot: float | None = None
    """For a rule that fails, the most by which a covered input's score can pass the line between the classes."""
    of_reason: bool = False
    """A reason was checked: `holds` is about its proof, and the counts are about its own conditions."""
    features: tuple[Hashable, ...] = ()
    """Those that the rule is about."""
    output: Output = field(default_factory=Output)
    borrowed: tuple[Hashable, ...] = ()
    """Ignored columns, filled in with some real value. That may name a person, so they do not print."""

    def __bool__(self) -> bool:
        """True only for a proof."""
        return bool(self.holds)

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.headline, *self.figures, given_text(self.domain, forms=self.forms)]))

    @property
    def given(self) -> str:
        """All that the check assumed, which its text may cut short."""
        return given_text(self.domain, forms=self.forms, whole=True)

    @property
    def figures(self) -> list[str]:
        """Sentences on how far the score can stray, and on the real rows."""
        lines = []
        if self.overshoot is not None:
            strays = "leaves its band" if self.output.cutoffs[1:] else "passes the line"
            most = value_text(round_outward(0, self.overshoot)[1])
            lines.append(f"The {self.output.score_name} {strays} by at most {most}.")
        if self.n_covered is not None:
            rows = "of the rows" if self.n_rows is None else f"of the {counted(self.n_rows, 'row')}"
            subject = "The reason itself" if self.of_reason else "It"
            broken = f"{self.n_violations:,}" if self.n_violations else "none"
            otherwise = f", and the model labels {broken} of them otherwise" * bool(self.n_covered)
            lines.append(f"{subject} covers {self.n_covered:,} {rows}{otherwise}.")
        return lines

    @property
    def headline(self) -> str:
        return "The reason's proof " * self.of_reason + self._outcome

    @property
    def _outcome(self) -> str:
        prediction = label_text(self.output, self.prediction)
        if self.holds:
            return f"HOLDS: the model predicts {prediction} for every input that the rule covers (proven)."
        if self.holds is None:
            tie = "the rule covers an input whose label hangs on floating-point rounding"
            return f"UNDECIDED: {tie if self.undecided == 'tie' else 'the time limit was reached'}."
        row = {name: value for name, value in (self.counterexample or {}).items() if name not in self.borrowed}
        most = max(_MOST_SHOWN, len(self.features) + 1)
        if cut := len(row) > most:
            row = {name: row[name] for name in (*self.features, *row) if name in row}
        shown = row_text(row, most) + " (see `.counterexample`)" * cut
        return f"FAILS: the model predicts {label_text(self.output, self.label)}, not {prediction}, for {shown}."

    def __repr__(self) -> str:
        return f"<Verdict {self}>"


@dataclass(frozen=True, repr=False)
class Bounds:
    """Proven bounds on the score, over everything that a rule, a reason or a segment covers."""

    low: float
    high: float
    low_row: dict[Hashable, Any] | None
    high_row: dict[Hashable, Any] | None
    """The most extreme rows found."""
    exact: bool
    """Those rows reach the bounds, up to rounding."""
    domain: Domain | None = None
    """What the proof assumed."""
    score_name: str = "score"
    forms: tuple[InputFormat, ...] = ()
    reached: tuple[float, float] | None = None
    """The real model's scores for `low_row` and `high_row`."""

    @property
    def given(self) -> str:
        """All that the proof assumed, which its text may cut short."""
        return given_text(self.domain, forms=self.forms, whole=True)

    @property
    def headline(self) -> str:
        low, high = map(value_text, round_outward(self.low, self.high))
        return f"The {self.score_name} is from {low} to {high} for every covered input (proven)."

    def __str__(self) -> str:
        reached = "Both ends are reached: see `.low_row` and `.high_row`."
        given = given_text(self.domain, forms=self.forms)
        found = "" if self.reached is None else ": the rows found score from {:.6g} to {:.6g}".format(*self.reached)
        lines = [self.headline, reached if self.exact else f"The true range may be narrower{found}.", given]
        return "\n".join(filter(None, lines))

    def __repr__(self) -> str:
        return f"<Bounds: {self.headline}>"


@dataclass(frozen=True, repr=False)
class Contrast:
    """What would have to change for a row to get another label."""

    prediction: Level
    original: dict[Hashable, Any]
    exists: bool | None
    """False if no allowed change gives another label, or the label `to`; None if that was not decided."""
    features: tuple[Hashable, ...] = ()
    row: dict[Hashable, Any] | None = None
    """The original with `features` changed, to which the real model gives `label`."""
    label: Level = None
    minimal: bool = False
    """Proven that no fewer features are enough or, in a file of format 1, no subset of them."""
    avoid: tuple[Hashable, ...] = ()
    distance: float | None = None
    """The sum of the moves, each over its column's standard deviation, with 1 for a level or a missing value."""
    optimal: bool = False
    """Proven to change the fewest features and, among such changes, to have the least distance."""
    to: Level = None
    only: tuple[Hashable, ...] | None = None
    allow: Mapping[Hashable, str] = field(default_factory=dict)
    """How some features were allowed to change, in words such as "up"."""
    output: Output = field(default_factory=Output, compare=False)

    @property
    def changes(self) -> dict[Hashable, tuple[str, str]]:
        """The raw columns that change, with their old and new values as text."""
        row = self.row or {}
        changed = changes(self.original, row)
        return {name: (old, move_text(self.original[name], row[name])) for name, (old, _) in changed.items()}

    def __str__(self) -> str:
        return self.sentence(f"Changing {changes_text(self.changes)}")

    def sentence(self, subject: str) -> str:
        """What the change does, with `subject` standing for it, or else that there is none."""
        prediction, label, to = (label_text(self.output, own) for own in (self.prediction, self.label, self.to))
        wanted = f"other than {prediction}" if self.to is None else to
        if self.exists is None:
            return f"Undecided whether a change makes the model predict {wanted}{self._limits}."
        if not self.exists:
            return f"No change makes the model predict {wanted}{self._limits} (proven)."
        if self.label == self.prediction:
            return f"The model already predicts {prediction}."
        change = f"{subject} makes the model predict {label}"
        if self.optimal:
            return f"{change}, not {prediction}; no smaller change does{self._limits}."
        if len(self.features) == 1:
            return f"{change}, not {prediction}."
        enough = "no subset of these features is enough" if self.minimal else "fewer features may be enough"
        return f"{change}, not {prediction}; {enough}."

    @property
    def _limits(self) -> str:
        limits = [
            *(
                []
                if self.only is None
                else [f"only {names_text(self.only, most=12)} may change" if self.only else "nothing may change"]
            ),
            *[f"{names_text(self.avoid, most=12)} must stay"] * bool(self.avoid),
            *(
                f"{name_text(name)} may only {_MOVES.get(words, f'become {words}')}"
                for name, words in self.allow.items()
            ),
        ]
        return f", if {'; '.join(limits)}" * bool(limits)

    def __repr__(self) -> str:
        return f"<Contrast: {self}>"

    def _repr_html_(self) -> str:
        return render("contrast.html", contrast=self)


class Contrasts(tuple[Contrast, ...]):
    """One contrast per row."""

    def to_frame(self) -> pd.DataFrame:
        """One row per contrast, by position."""
        records = [
            (
                *(c.prediction, c.exists, c.label, c.features, len(c.features), changes_text(c.changes)),
                *(c.minimal, c.distance, c.optimal),
            )
            for c in self
        ]
        columns = [
            "prediction",
            "exists",
            "label",
            "features",
            "n_features",
            "changes",
            "minimal",
            "distance",
            "optimal",
        ]
        # As objects, or an absent label would turn integer labels into floats.
        frame = pd.DataFrame(records, columns=columns, dtype=object)
        return frame.astype({"n_features": int, "minimal": bool, "distance": float, "optimal": bool})

    def __str__(self) -> str:
        return "\n".join(f"{i}: {contrast}" for i, contrast in enumerate(self))

    @property
    def overview(self) -> str:
        """How many rows can get another label, in one line."""
        kinds = {True: "another label found", False: "proven impossible", None: "undecided"}
        outcomes = ["no change needed" if c.exists and c.label == c.prediction else kinds[c.exists] for c in self]
        shown = (text for text in (*kinds.values(), "no change needed") if text == kinds[True] or text in outcomes)
        return ", ".join([counted(len(self), "row"), *(f"{text} for {outcomes.count(text):,}" for text in shown)])

    def __repr__(self) -> str:
        return f"<Contrasts: {self.overview}>"

    def _repr_html_(self) -> str:
        return render("contrasts.html", contrasts=self)
