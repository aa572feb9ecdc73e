"""How a rule does on other data."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.export.phrases import counted, name_text
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Coverage, and agreement with true labels. Agreement with the model needs no measuring: it is proven."""

    prediction: Level
    n_rows: int
    n_covered: int
    n_correct: int | None
    """Covered rows whose true label is the prediction; None without labels."""

    @property
    def coverage(self) -> float:
        return self.n_covered / self.n_rows if self.n_rows else 0.0

    @property
    def accuracy(self) -> float | None:
        """The share of covered rows that truly have the predicted label; None without labels or covered rows."""
        return self.n_correct / self.n_covered if self.n_correct is not None and self.n_covered else None

    def __str__(self) -> str:
        covers = f"Covers {self.n_covered:,} of {counted(self.n_rows, 'row')} ({self.coverage:.1%})"
        if self.accuracy is None:
            return f"{covers}."
        return f"{covers}, with {self.n_correct:,} ({self.accuracy:.1%}) labelled {name_text(self.prediction)}."

    def __repr__(self) -> str:
        return f"<Evaluation: {self}>"


def evaluate(covered: np.ndarray, prediction: Level, y: Any) -> Evaluation:
    n_correct = None if y is None else int((_read_labels(y, len(covered), prediction)[covered] == prediction).sum())
    return Evaluation(prediction, len(covered), int(covered.sum()), n_correct)


def _read_labels(y: Any, n_rows: int, prediction: Level) -> np.ndarray:
    labels = np.asarray(y, object).ravel()
    if len(labels) != n_rows:
        raise InputError(f"Got {counted(len(labels), 'label')} for {counted(n_rows, 'row')}.")
    if pd.isna(labels).any():
        raise InputError("Some labels are missing. Leave those rows out.")
    # Text against numbers would silently score zero.
    for label in set(labels):
        if isinstance(label, Number | np.bool_) != isinstance(prediction, Number | np.bool_):
            raise InputError(f"The label {label!r} is of another type than the model's, such as {prediction!r}.")
    return labels
