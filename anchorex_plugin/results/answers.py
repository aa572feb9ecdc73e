"""The answers to `explainer.check` and `explainer.contrast`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import changes, changes_text, counted, name_text, names_text, row_text
from anchorex_plugin.ir.table import InputFormat, Level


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

    def __bool__(self) -> bool:
        """True only for a proof."""
        return bool(self.holds)

    def __str__(self) -> str:
        prediction = name_text(self.prediction)
        if self.holds:
            given = f" Given: {', or '.join(map(str, self.forms))} input." if self.forms else ""
            return f"HOLDS: the model predicts {prediction} for every input that the rule covers (proven).{given}"
        if self.holds is None:
            tie = "the rule covers an input whose label hangs on floating-point rounding"
            return f"UNDECIDED: {tie if self.undecided == 'tie' else 'the time limit was reached'}."
        row = self.counterexample or {}
        return f"FAILS: the model predicts {name_text(self.label)}, not {prediction}, for {row_text(row, most=40)}."

    def __repr__(self) -> str:
        return f"<Verdict {self}>"


@dataclass(frozen=True, repr=False)
class Contrast:
    """What would have to change for a row to get another label."""

    prediction: Level
    original: dict[Hashable, Any]
    exists: bool | None
    """False if no change outside `avoid` gives another label; None if that was not decided."""
    features: tuple[Hashable, ...] = ()
    row: dict[Hashable, Any] | None = None
    """The original with `features` changed, to which the real model gives `label`."""
    label: Level = None
    minimal: bool = False
    """Proven that no proper subset of `features` is enough."""
    avoid: tuple[Hashable, ...] = ()

    @property
    def changes(self) -> dict[Hashable, tuple[str, str]]:
        """The raw columns that change, with their old and new values as text."""
        return changes(self.original, self.row or {})

    def __str__(self) -> str:
        prediction = name_text(self.prediction)
        keeping = f" that keeps {names_text(self.avoid, most=12)}" if self.avoid else ""
        if self.exists is None:
            return f"Undecided whether a change{keeping} makes the model predict other than {prediction}."
        if not self.exists:
            return f"No change{keeping} makes the model predict other than {prediction} (proven)."
        change = f"Changing {changes_text(self.changes)} makes the model predict {name_text(self.label)}"
        if len(self.features) == 1:
            return f"{change}, not {prediction}."
        enough = "no subset of these features is enough" if self.minimal else "fewer of these features may be enough"
        return f"{change}, not {prediction}; {enough}."

    def __repr__(self) -> str:
        return f"<Contrast: {self}>"

    def _repr_html_(self) -> str:
        return render("contrast.html", contrast=self)


class Contrasts(tuple[Contrast, ...]):
    """One contrast per row."""

    def to_frame(self) -> pd.DataFrame:
        """One row per contrast, by position."""
        records = [
            (c.prediction, c.exists, c.label, c.features, len(c.features), changes_text(c.changes), c.minimal)
            for c in self
        ]
        columns = ["prediction", "exists", "label", "features", "n_features", "changes", "minimal"]
        # As objects, or an absent label would turn integer labels into floats.
        frame = pd.DataFrame(records, columns=columns, dtype=object)
        return frame.astype({"n_features": int, "minimal": bool})

    def __str__(self) -> str:
        return "\n".join(f"{i}: {contrast}" for i, contrast in enumerate(self))

    def __repr__(self) -> str:
        found = sum(bool(contrast.exists) for contrast in self)
        return f"<Contrasts: {counted(len(self), 'row')}, another label found for {found:,}>"

    def _repr_html_(self) -> str:
        return render("contrasts.html", contrasts=self)
